"""Files in the layouts of public sets of stimuli, unedited, and what each must give."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
import yaml

from in_process import build, planned
from probegrid import api
from probegrid.cli.check import check_config
from probegrid.errors import UserError
from probegrid.stages.stimuli import preview


@pytest.fixture
def fault(tmp_path, monkeypatch):
    """Gives a fault's config, with some keys added, or with `None` removed."""

    def config(name, **keys):
        shutil.copytree(Path(__file__).parent / name, tmp_path / name, dirs_exist_ok=True)
        monkeypatch.chdir(tmp_path / name)
        given = yaml.safe_load(Path("study.yaml").read_text())
        study = {k: v for k, v in (given["studies"][0] | keys).items() if v is not None}
        models = [{"source": given["models"][0], "name": "m"}]
        return {"models": models, "engine": "general", "studies": [study]}

    return config


def stimuli(config):
    return preview(planned(config).runs[0].origin.job)


def texts(config):
    (suite,) = stimuli(config).parts()
    return [[sentence.text for sentence in item.sentences.values()] for item in suite.items]


def bits(config, region="sentence"):
    config["studies"][0]["word_boundary"] = False
    build(config, "results/s/m/surprisals.tsv.gz")
    return api.load_surprisals("s", "m").query("region == @region").surprisal.to_numpy()


def pasted(config):
    """The `columns` line of the config's refusal."""
    with pytest.raises(UserError, match="Its first row has") as refusal:
        planned(config)
    return yaml.safe_load(str(refusal.value).splitlines()[1])


def test_a_row_of_data_is_never_the_header(fault):
    advice = pasted(fault("data_row_taken_as_header"))
    assert advice["columns"] == {
        "context": "context_aff",
        "good": "target_aff",
        "bad": "target_neg",
    }
    found = texts(fault("data_row_taken_as_header", **advice))
    assert len(found) == 6
    assert found[2] == [f"Sleep before an exam is really {word}" for word in ("good", "bad")]


def test_a_label_of_1_is_good_only_if_the_study_says_so(fault):
    name = "label_column_only_in_long_files"
    advice = pasted(fault(name))
    with pytest.raises(UserError, match=r"row 2: the label '1' says neither.*`good_label: 1`"):
        planned(fault(name, **advice))
    found = texts(fault(name, **advice, good_label=1))
    assert len(found) == 6
    assert found[0] == [f"Every otter is a kind of {kind}." for kind in ("mammal", "bird")]
    assert texts(fault(name, **advice, good_label=0)) == [pair[::-1] for pair in found]


def test_continuations_are_scored_after_their_context(fault, capsys):
    name = "prefix_and_continuation_columns"
    planned(fault(name))
    assert "does not read the column prefix" in capsys.readouterr().err
    config = fault(name, **pasted(fault(name, columns=None)))
    assert texts(config)[0] == [f"The gardener watered the {w}" for w in ("roses", "invoices")]
    build(config, "results/s/m/behaviour.tsv")
    (formula,) = set(pd.read_csv("results/s/m/predictions.tsv", sep="\t").formula)
    assert formula == "(continuation;%good%) < (continuation;%bad%)"
    otter = [f"The otter by the boat {verb}" for verb in ("waits", "wait")]
    forms = {"context": "prefix", "sentence": "form", "label": "class"}
    assert texts(fault(name, suites="forms.tab", columns=forms))[0] == otter
    assert texts(fault(name, suites="verbs.txt", columns={"sentence": 2, "bad": 5}))[0] == otter


def test_labelled_sentences_may_have_any_header_or_none(fault):
    name, size = "probing_column_names", {"train": 8, "dev": 0, "test": 4}
    assert pasted(fault(name))["columns"] == {"sentence": "statement", "label": "label"}
    facts = stimuli(fault(name, columns={"sentence": "statement"}, size=size)).sentences
    assert (len(facts), list(facts[0].annotations)) == (12, ["animal", "kind", "correct_kind"])
    judged = stimuli(
        fault(name, table="judged.tsv", columns={"sentence": 4, "label": 2}, size=size)
    )
    assert len(judged.sentences) == 12
    assert {s.marks[0].label for s in judged.sentences if "otters waits" in s.text} == {"0"}


def test_bare_sentences_keep_their_other_columns(fault):
    assert len(bits(fault("condition_in_the_id"))) == 9
    assert api.load_surprisals("s", "m").sentid[1] == "baker.guest.1.female.txt"
    assert api.load_words("s", "m").sentid.nunique() == 9


def test_fillers_are_counted_or_left_out(fault):
    config = fault("experiment_list_with_fillers")
    assert [loss.item for loss in stimuli(config).dropped] == ["items:901"]
    assert texts(config)[1] == [f"The baker by the ovens {verb} asleep." for verb in ("is", "are")]
    chosen = fault("experiment_list_with_fillers", where={"TYPE": "item"}, predictions=[])
    assert (texts(chosen), stimuli(chosen).dropped) == (texts(config), ())


def test_a_column_that_is_not_read_may_occur_twice(fault):
    config = fault("unused_duplicate_column")
    assert np.shape(texts(config)) == (3, 2)
    Path("config.yaml").write_text(yaml.safe_dump(config))
    said = "no role, kept as annotations: disambPosition, column_5, Ans, Ans_2."
    assert said in "\n".join(check_config(Path("config.yaml")))


def test_the_number_of_attractors_may_be_unknown(fault):
    config = fault("gold_file_variants", size={"train": 8, "dev": 0, "test": 4})
    found = stimuli(config).sentences
    assert [sentence.annotations for sentence in found] == [{"attractors": "unknown"}] * 12
    rows = (line.split("\t") for line in Path("set.gold").read_text().splitlines())
    generated = (
        f"p\t0\t0\t{at}\tV\tm\t{a}\t{b}\tl\t1\tN\tThe x by the y\n" for at, a, b, _ in rows
    )
    Path("set.gold").write_text("".join(generated))
    assert stimuli(config).sentences == found


@pytest.mark.parametrize(
    ("suite", "right", "wrong"),
    [
        ("agreement.json", " are", " is"),
        ("nested.json", " are", " is"),
        ("names.csv", " Mary", " John"),
    ],
)
def test_a_prompts_answers_are_scored_after_it(fault, suite, right, wrong):
    name = "prompt_and_answer_columns"
    keys = pasted(fault(name, suite=suite, columns=None)) | {"suite": suite, "interventions": []}
    if suite == "names.csv":
        with pytest.raises(UserError, match="`token_ids: true`"):
            planned(fault(name, **keys))
        keys["token_ids"] = True
    plan = build(fault(name, **keys), "results/s/m/items.tsv.gz")
    assert plan.runs[0].regions == ["BEFORE", "CUE", "AFTER", "END", "TARGET"]
    assert "extract" not in {job.name for job in plan.jobs.values()}
    first = api.load_items("s", "m").iloc[0]
    tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    with torch.no_grad():
        shares = (
            model(**tokenizer("<|endoftext|>" + first.text, return_tensors="pt"))
            .logits[0, -1]
            .softmax(0)
        )
    expected = shares[tokenizer(right + wrong).input_ids].tolist()
    assert [first.p_correct, first.p_error] == pytest.approx(expected, rel=1e-3)


def test_a_line_break_stays_one(fault):
    name = "line_break_becomes_space"
    np.testing.assert_allclose(bits(fault(name)), [73.386, 72.068, 60.943, 64.670], atol=0.002)
    assert texts(fault(name, suites="design.csv"))[0][0] == "Who rang?\nThe porter did."


def test_exact_text_keeps_its_leading_space(fault):
    name = "leading_space_stripped"
    assert texts(fault(name))[0][0] == "Lima, a large town in"
    config = fault(name, spacing="exact")
    assert texts(config)[0][0] == " Lima, a large town in"
    Path("items.csv").write_text('clean,corrupted\n" Lima is big.",Lima is big.\n')
    np.testing.assert_allclose(bits(config), [43.66, 39.92], atol=0.01)


def test_a_reply_is_scored_in_the_chat_template(fault):
    found = bits(fault("no_chat_in_behaviour"), "ANSWER")
    np.testing.assert_allclose(found, [15.83, 29.39, 14.92, 21.28], atol=0.01)


def test_a_text_longer_than_the_window_is_scored(fault):
    found = bits(fault("text_longer_than_the_window"), "VERB")
    assert len(found) == 6
    assert 0 < found[4] < found[5]


def test_a_word_in_each_row_is_a_text(fault):
    with pytest.raises(UserError, match="`kind: reading`"):
        planned(fault("word_per_row_text"))
    keys = {"kind": "reading", "table": "story.tok", "suites": None, "predictions": None}
    build(fault("word_per_row_text", **keys), "results/s/m/words.tsv.gz")
    words = api.load_words("s", "m")
    assert (len(words), words.word[1], words.surprisal.min() > 0) == (11, "heron", True)
