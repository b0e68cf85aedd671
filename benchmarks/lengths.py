"""A sweep over sentences of many lengths, as a spreadsheet has them, with and without joining."""

import argparse
import timeit
from functools import partial

import torch

from benchmarks.reporting import at_most, print_table, print_targets
from benchmarks.workspace import Workspace, template_study
from probegrid.engines.choice import Choice
from probegrid.engines.treatments import Patch
from probegrid.methods.interchange import interchange
from probegrid.sites import Site
from probegrid.stages.models import CheckEngine
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.trials import Prompt, Trial

_PAIRS, _LENGTHS = 24, range(5, 13)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="openai-community/gpt2", help="a causal one")
    workspace = Workspace(parser.parse_args().model, template_study("sweep", 16, 256))
    engine = Choice.load(workspace.build(CheckEngine.plan(workspace.run))["choice"]).start(
        device="cpu"
    )
    torch.manual_seed(0)
    trials = [_trial(item, _LENGTHS[item % len(_LENGTHS)]) for item in range(_PAIRS)]
    key = AnswerKey([[[5]], [[6]]], {item: [0, 1] for item in range(_PAIRS)})
    patches = [(Patch(Site(region, 1), interchange),) for region in trials[0].own.regions]
    sweep = torch.inference_mode()(partial(engine.treated, trials, key, patches))
    seconds, found = {}, []
    for name, joins in (("a batch for each length", False), ("joined", True)):
        engine.joins = joins
        found.append(sweep()[0])
        seconds[name] = min(timeit.repeat(sweep, number=1, repeat=3))
    title = f"{_PAIRS} pairs of {len(_LENGTHS)} lengths, in {len(patches)} cells"
    print_table(title, ("Products", "Seconds"), seconds.items())
    apart = float((found[0] - found[1]).abs().max())
    print_targets([at_most("largest difference, in log p", apart, 1e-4, "")])


def _trial(item: int, length: int) -> Trial:
    """Random tokens, which cost what any others do."""
    regions = {"FIRST": [1], "MIDDLE": [length // 2], "LAST": [length - 1]}
    twins = torch.randint(1000, 2000, (2, length)).tolist()
    return Trial(
        item, *(Prompt(n, "", "", ids, [], [], regions, None) for n, ids in enumerate(twins))
    )


if __name__ == "__main__":
    main()
