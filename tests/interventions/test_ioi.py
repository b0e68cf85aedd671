"""A slice of TransformerLens's saved results, from the example's table and config."""

import runpy
from pathlib import Path

from in_process import build
from probegrid import api
from probegrid.config.files import read_config

EXAMPLE = Path(__file__).parents[2] / "examples/ioi_transformer_lens"


def test_the_saved_values_of_one_block_are_matched(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script, folder = runpy.run_path(f"{EXAMPLE}.py"), shared / "data/ioi"
    script["pairs"](folder).to_csv("ioi_prompts.csv", index=False)
    config = read_config(Path(f"{EXAMPLE}.yaml"))
    study = config["studies"][0] | {"regions": ["P14"], "layers": [11]}
    build(config | {"studies": [study]}, "results/scores.tsv")
    both = script["compared"](folder, api.load_scores()).query("region == 'P14' and layer == 11")
    assert len(both) == 2 * (3 + 2 * 12)
    assert both["theirs"].abs().max() > 0.4
    assert (both["gap"] <= both["method"].map(script["LIMITS"])).all()
