"""After a run of ioi.yaml, print the heads that each path finds, and count the published ones."""

from pathlib import Path

import yaml

from probegrid import api

# A path finds a head if its interval excludes 0 and it has this share of a full swap's effect.
LEAST = 0.02


def main() -> None:
    """Prints each path's heads, with a star for those of Wang et al. (2023)."""
    config = yaml.safe_load(Path(__file__).with_name("ioi.yaml").read_text(encoding="utf-8"))
    published = set(config["studies"][0]["circuits"][-1]["heads"])
    rows = api.load_scores().query("metric == 'restored' and subset == 'all'")
    rows = rows[rows["method"].str.startswith("path:") & (rows["value"].abs() >= LEAST)]
    rows = rows.query("low > 0 or high < 0").sort_values("value", key=abs, ascending=False)
    for path, own in rows.groupby(["method", "region"]):
        named = zip(own["head"], own["value"], strict=True)
        print(*path, ", ".join(f"{h}{'*' * (h in published)} {value:.2f}" for h, value in named))
    found = set(rows["head"])
    print(f"{len(found & published)} of {len(published)}; missed:", *sorted(published - found))
    print(f"{len(found - published)} others:", *sorted(found - published))


if __name__ == "__main__":
    main()
