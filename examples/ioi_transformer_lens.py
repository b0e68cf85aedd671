"""Set our patching of GPT-2 beside the values saved in TransformerLens's demo notebooks.

`table FOLDER` writes ioi_prompts.csv, for ioi_transformer_lens.yaml. After that run,
`compare FOLDER` prints the largest differences. docs/circuits.md says what the folder holds.
"""

import argparse
import re
from pathlib import Path

import pandas as pd

from probegrid import api

COMPONENTS = {"resid_pre": "residual", "attn_out": "attention", "mlp_out": "mlp"}
COMPONENTS |= {"z": "head", "q": "query", "pattern": "pattern"}
LIMITS = {"interchange": 0.005, "attribution": 0.01}
CELL = ["method", "component", "layer", "head", "region"]


def pairs(folder: Path) -> pd.DataFrame:
    """Returns a column for each token. Every second prompt is the one before it, turned round."""
    rows = []
    for index, prompt in enumerate(
        pd.read_csv(folder / "prompts.tsv", sep="\t").to_dict("records")
    ):
        words = re.findall(r"\w+|,", prompt["clean"])
        label = "first" if prompt["right_answer"] == words[1] else "second"
        cells = {f"P{position}": word for position, word in enumerate(words, 1)}
        row = {"pair": index // 2, "label": label, "split": "test"}
        rows.append(row | cells | {"ANSWER": prompt["right_answer"]})
    return pd.DataFrame(rows)


def reference(folder: Path) -> pd.DataFrame:
    """Returns each saved value as `theirs`, under our names for its cell."""
    names = ("blocks", "heads_by_position", "heads_all_positions")
    tables = (pd.read_csv(folder / f"{name}.tsv", sep="\t") for name in names)
    saved = pd.concat(table.rename(columns={"part": "component"}) for table in tables)
    saved["component"] = saved["component"].map(COMPONENTS)
    saved["layer"] = saved["block"] + (saved["component"] != "residual")
    heads = zip(saved["block"], saved["head"], strict=True)
    saved["head"] = ["" if pd.isna(head) else f"L{block}H{head:.0f}" for block, head in heads]
    saved["region"] = ["everywhere" if pd.isna(at) else f"P{at:.0f}" for at in saved["position"]]
    saved = saved.rename(columns={"exact": "interchange"})
    return saved.melt(CELL[1:], list(LIMITS), "method", "theirs")


def compared(folder: Path, scores: pd.DataFrame) -> pd.DataFrame:
    """Returns each saved value with ours and the `gap`, which is NaN where we have none."""
    ours = scores.query("metric == 'restored' and subset == 'all'")[[*CELL, "value"]]
    both = reference(folder).merge(ours, "left", CELL, validate="one_to_one")
    # The start token is in no region. It is the same in both prompts, and sees nothing else.
    both.loc[both["region"] == "P0", "value"] = 0
    return both.assign(gap=(both["value"] - both["theirs"]).abs())


def main() -> None:
    """Writes the table or prints the comparison, and fails if a value is missing or too far off."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["table", "compare"])
    parser.add_argument("folder", type=Path)
    given = parser.parse_args()
    if given.step == "table":
        pairs(given.folder).to_csv("ioi_prompts.csv", index=False)
        return
    both = compared(given.folder, api.load_scores())
    print(both.groupby(["method", "component"])["gap"].agg(["size", "count", "max"]).to_string())
    if not (both["gap"] <= both["method"].map(LIMITS)).all():
        raise SystemExit(f"Some values are missing, or further off than {LIMITS}.")


if __name__ == "__main__":
    main()
