"""Small dictionaries, trained here and saved by their libraries, against their outputs."""

import os
from contextlib import chdir
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch

os.environ["SPARSIFY_DISABLE_TRITON"] = "1"  # Its kernels are for GPUs.

import sae_lens
import sparsify
from sae_lens.saes.sae import SAEMetadata

from in_process import Model, align, build, table_of
from probegrid.discovery.banks import Banks
from probegrid.discovery.dictionaries import check_fit, load_dictionaries
from probegrid.discovery.ranking import rank
from probegrid.engines.gradients import log_odds
from probegrid.errors import UserError
from probegrid.tokens.answers import answer_key
from tiny_models import WIDTH, save_tiny_model

NOUNS, ADVERBS = ["cat", "dog", "cow", "pig"], ["often", "never", "still"]
PAIRS = [(f"sg: the|{n}|{a}|is", f"pl: the|{n}s|{a}|are") for n, a in product(NOUNS, ADVERBS)]
SIZES = {"d_in": WIDTH, "d_sae": 64}


def lens(kind, hook, out=None, centred=False, **settings):
    about = {"model_from_pretrained_kwargs": {"center_writing_weights": centred}}
    about = SAEMetadata(hook_name=f"blocks.1.{hook}", hook_name_out=out, **about)
    settings |= {"d_out": WIDTH, "apply_b_dec_to_input": False} if out else {}
    cfg = getattr(sae_lens, f"{kind}Config")(**SIZES, metadata=about, **settings)
    return getattr(sae_lens, kind)(cfg)


def coder(**settings):
    return sparsify.SparseCoder(WIDTH, sparsify.SparseCoderConfig(num_latents=64, k=12, **settings))


def centre(x):
    return x - x.mean(-1, keepdim=True)


def standard(x):
    return torch.nn.functional.layer_norm(x, [WIDTH])


# By folder: the dictionary, the module whose input or output it reads, and how it sees that.
KINDS = {
    "centred": (lambda: lens("StandardSAE", "hook_resid_pre", centred=True), "h.0", centre),
    "no_bias": (
        lambda: lens("StandardSAE", "hook_mlp_out", apply_b_dec_to_input=False),
        "h.1.mlp",
        None,
    ),
    "rescaled": (
        lambda: lens("TopKSAE", "hook_resid_post", k=12, normalize_activations="layer_norm"),
        "h.1",
        None,
    ),
    "transcoder": (
        lambda: lens("SkipTranscoder", "ln2.hook_normalized", "blocks.1.hook_mlp_out"),
        "<h.1.ln_2",
        standard,
    ),
    "h.0": (coder, "h.0", None),
    "h.1.mlp": (lambda: coder(transcode=True, skip_connection=True), "<h.1.mlp", None),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    words = ["the", "is", "are", *NOUNS, *(noun + "s" for noun in NOUNS), *ADVERBS]
    return Model(save_tiny_model(tmp_path_factory.mktemp("sae") / "gpt2", "gpt2", words=words))


@pytest.fixture(scope="module")
def study(model):
    tokenised = align(table_of("_the SUBJ ADV VERB", *PAIRS), model.tokenizer)
    trials = tokenised.trials["test"]
    return trials, answer_key("pair", trials, tokenised.items.labels, model.tokenizer)


class Hooked:
    """The model with one dictionary beside it, used only through that library's own calls."""

    def __init__(self, model, name):
        make, place, view = KINDS[name]
        torch.manual_seed(0)
        self.sae, self.model, self.view = make(), model.loaded, view or (lambda x: x)
        self.transcodes, body = place.startswith("<"), self.model.transformer
        self.reads = body.get_submodule(place.lstrip("<"))
        self.writes = body.h[1].mlp if self.transcodes else self.reads
        self.is_sparsify = isinstance(self.sae, sparsify.SparseCoder)

    @torch.no_grad()
    def run(self, ids, added=0):
        """The last logits, what the dictionary reads and what it should give."""
        seen = {}

        def read(_, args, output):
            seen["read"] = self.view(args[0] if self.transcodes else output).flatten(0, 1)

        def write(_, args, output):
            seen["wanted"] = output.flatten(0, 1) if self.transcodes else seen["read"]
            return output + added

        with self.reads.register_forward_hook(read), self.writes.register_forward_hook(write):
            return self.model(torch.tensor(ids)).logits[:, -1], seen["read"], seen["wanted"]

    def reconstruct(self, x):
        return self.sae(x).sae_out if self.is_sparsify else self.sae(x)

    def train(self, ids):
        _, x, y = self.run(ids)
        optimiser = torch.optim.Adam(self.sae.parameters(), 0.02)
        for _ in range(120):
            optimiser.zero_grad()
            (self.reconstruct(x) - y).square().mean().backward()
            optimiser.step()
        self.sae.requires_grad_(False)

    def change(self, own, twin, feature):
        """What is added when one feature takes the twin's values."""
        if self.is_sparsify:
            decoded = []
            for x in (twin, own):
                values, indices, _ = self.sae.encode(x)
                decoded.append(self.sae.decode(values * (indices == feature), indices))
            return decoded[0] - decoded[1]
        theirs, ours = self.sae.encode(twin), self.sae.encode(own)
        plain = self.sae.decode(ours)
        ours = self.sae.encode(own)
        ours[:, feature] = theirs[:, feature]
        return self.sae.decode(ours) - plain


@pytest.fixture(scope="module")
def trained(model, study):
    made, ids = {}, [side.context() for trial in study[0] for side in (trial.own, trial.twin)]
    for name in KINDS:
        hooked, folder = Hooked(model, name), model.checkpoint.folder().with_name(name)
        hooked.train(ids)
        hooked.sae.save_to_disk(folder) if hooked.is_sparsify else hooked.sae.save_model(folder)
        made[name] = hooked, folder
    return made


@pytest.mark.parametrize("name", KINDS)
def test_a_feature_equals_a_hook_that_calls_the_library(model, study, trained, name):
    (hooked, folder), (trials, key) = trained[name], study
    trial, engines = trials[0], model.engines()
    ids = [side.context() for trial in trials for side in (trial.own, trial.twin)]
    _, x, y = (each.unflatten(0, (len(ids), -1))[:, 1:].flatten(0, 1) for each in hooked.run(ids))
    unexplained = (hooked.reconstruct(x) - y).square().sum() / (y - y.mean(0)).square().sum()
    own, twin = (hooked.run([side.context()])[1] for side in (trial.own, trial.twin))
    right, wrong = (key.sets[choice][0][0] for choice in key.choices[trial.item])

    def odds(added):
        (logits,) = hooked.run([trial.own.context()], added)[0]
        return float(logits[wrong] - logits[right])

    for engine in [engines["tuned"]] if hooked.transcodes else engines.values():
        dictionaries = load_dictionaries([folder], engine)
        assert check_fit(dictionaries, engine, trials) == pytest.approx(
            [float(unexplained)], abs=1e-4
        )
        space = Banks(engine, key, "feature", dictionaries)
        ranking = rank(space, [trial], np.zeros(1), log_odds, 1)
        best = ranking.order[0]
        change = hooked.change(own, twin, best)
        found = float(log_odds(space.outcomes([trial], [np.arange(64) != best])))
        assert abs(found - odds(0)) > 1e-3
        assert found == pytest.approx(odds(change), abs=1e-4)
        slope = (odds(0.05 * change) - odds(-0.05 * change)) / 0.1
        assert ranking.scores[best] == pytest.approx(slope, rel=0.02)


def test_a_dictionary_that_does_not_fit_is_refused(model, study, trained, tmp_path):
    engine, sae = model.engines()["tuned"], trained["h.0"][0].sae
    for name, message in (("h.1.attn", "of the states' variance"), ("h.5", "the model has 2")):
        sae.save_to_disk(tmp_path / name)
        with pytest.raises(UserError, match=message):
            check_fit(load_dictionaries([tmp_path / name], engine), engine, study[0])
    lens("StandardSAE", "hook_resid_mid").save_model(tmp_path / "mid")
    with pytest.raises(UserError, match=r"blocks\.1\.hook_resid_mid, is no site"):
        load_dictionaries([tmp_path / "mid"], engine)


def test_a_search_takes_several_dictionaries(model, trained):
    rows = [[n, *t.replace(": ", "|").split("|")] for n, pair in enumerate(PAIRS) for t in pair]
    search = {"over": "features", "dictionaries": ["centred", "h.1.mlp"], "exact": 3}
    study = {"name": "s", "kind": "pairs", "table": "pairs.csv", "target": "VERB", "probes": []}
    study |= {"interventions": [], "discover": [search], "folds": 2}
    with chdir(model.checkpoint.folder().parent):
        columns = ["pair", "label", "_the", "SUBJ", "ADV", "VERB"]
        pd.DataFrame(rows, columns=columns).to_csv("pairs.csv", index=False)
        files = [f"results/s/gpt2/discovery/features/{name}.tsv" for name in ("units", "values")]
        build({"models": ["./gpt2"], "studies": [study]}, *files)
        units, values = (pd.read_csv(file, sep="\t") for file in files)
    assert set(units["unit"]) == {f"{site}F{n}" for site in ("RES1", "TC1") for n in range(64)}
    assert set(values["unit"]) == set(units["unit"][:8])
