import pytest

from probegrid.config.files import read_config
from probegrid.errors import UserError
from probegrid.studies.defaults import complete_config

PAIRS = "name: s, kind: pairs, table: t.csv, target: V"


def config(study=PAIRS, top="", models="a/b"):
    return f"models: [{models}]\nstudies: [{{{study}}}]\n{top}\n"


def pairs(more):
    return config(f"{PAIRS}, {more}")


def named(name):
    return config(PAIRS.replace("name: s", f"name: {name}"))


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
        return complete_config(read_config(tmp_path / "c.yaml"), "c.yaml")

    return load


REFUSALS = [
    ("", "holds no settings"),
    ("- a", "holds no settings"),
    ("models:\n\t- a", "line 2: this is not YAML"),
    (config(top="seed: 2020-13-45"), "this is not YAML"),
    (config(top="seed: 1\nseed: 2"), "line 4: `seed` is given twice"),
    (config(top="seed: 010"), "line 3: YAML would read 010 in another base"),
    (config(top="seed: 1:30"), "YAML would read 1:30 in another base"),
    ("models: [a/b]", "`studies` is missing"),
    ("model: [a/b]", "`model` is no key here. Did you mean `models`?"),
    (config(top="zzz: 1"), "`zzz` is no key here. Choose from models, studies"),
    (config(top="1: 1"), "`1` is no key here"),
    (config(top="precision: float3"), "precision: 'float3' is not allowed. Did you mean `float32`"),
    (config(top="device: gpu"), "'gpu' is not allowed. Use auto, cpu, cuda, cuda:N or mps"),
    (config(top="seed: 1.0"), "seed: 1.0 should be a whole number"),
    (config(top="seed: true"), "seed: True should be a whole number"),
    (config(top="seed: -1"), "seed: -1 is less than the minimum of 0"),
    (config(top="tolerance: .nan"), "tolerance: nan should be a number"),
    (config(top="corpora: nowhere"), "`corpora` is nowhere, which is no folder"),
    (config(top="figures: {colormap: zzz}"), "'zzz', which Matplotlib does not have"),
    (pairs("linear: {C: .inf}"), "studies[0].linear.C: inf should be a number"),
    (pairs("size: {test: 1}"), "studies[0].size.test: 1 is less than the minimum of 2"),
    (pairs("size: 100"), "100 should be keys with values"),
    (pairs("start_token: 0"), "it is 0. Use true, false, or a token in quotes"),
    (pairs("layers: 3"), "3 should be a list"),
    (pairs("layers: [1, 1]"), "non-unique"),
    (pairs("answers: {a: [null]}"), "answers.a[0]: YAML read this as None, not as text"),
    (pairs("answers: {a: [true]}"), "YAML read this as True, not as text"),
    (pairs("answers: {a: [no]}"), "YAML read this as False, not as text"),
    (pairs("answers: {a: [7]}"), "YAML read this as 7, not as text"),
    (pairs("answers: {a: [007]}"), "put quotation marks around a word"),
    (pairs("answers: {yes: [is]}"), "YAML read this as True, not as text"),
    (pairs("probes: [linaer]"), "`probes`: this kind has no 'linaer'. Did you mean `linear`?"),
    (pairs("metrics: [nmi]"), "`metrics`: this kind has no 'nmi'"),
    (pairs("interventions: [zzz]"), "has no 'zzz'. Choose from interchange, reflection"),
    (pairs("pooling: mean"), "`pooling` means nothing for `kind: pairs`"),
    (pairs("template: subject_number"), "it has `template` and `table`. Give exactly one"),
    (config("name: s, kind: pairs"), "study s: it has no stimuli"),
    (config("name: s, kind: pair"), "'pair' is no kind. Did you mean `pairs`?"),
    (config("name: s, kind: pairs, table: t.csv"), "add `target`"),
    (config(PAIRS.replace("t.csv", "~$t.xlsx")), "'~$t.xlsx' is no usable path"),
    (config(models='"a\\0b"'), "is no usable path"),
    *((named(n), "Use a folder name") for n in ("a/b", "..", "../s", "_logs", "a b", '"s\\n"')),
    (named("2023"), "YAML read this as 2023, not as text"),
    (named("Reference"), "that name is taken"),
    (config(f"{PAIRS}}}, {{{PAIRS.replace('name: s', 'name: S')}"), "that name is taken"),
    (config(models="{source: a/b, name: ../b}"), "models[0].name: '../b' is not allowed"),
    (config(models="./my model"), "'my model' cannot name a folder. Give it a `name`"),
    (config(models="/"), "'' cannot name a folder"),
    (config(models="a/b, c/B"), "the model name B is taken"),
    (config(models="a/b, a/b"), "the model name b is taken"),
    (config(models="a/b, a/b-untrained"), "the model name b-untrained is taken"),
    (config(models="a/stimuli.tsv"), "the model name stimuli.tsv is taken"),
    (config(models="{source: a/b, revision: 1234567}"), "YAML read this as 1234567"),
]


@pytest.mark.parametrize(("text", "message"), REFUSALS)
def test_each_fault_has_its_message(load, text, message):
    with pytest.raises(UserError) as refused:
        load(text)
    assert message in str(refused.value)
    assert "\n" not in str(refused.value)


def test_models_and_studies_are_enough(load):
    complete = load(config("name: s, kind: pairs, template: subject_number"))
    assert [(model.source, model.name) for model in complete.studies[0].models] == [("a/b", "b")]
    assert (complete.seed, complete.device, complete.precision) == (0, "auto", "float32")
    expected = {
        "size": {"train": 4000, "dev": 1000, "test": 1000},
        "target": "VERB",
        "answers": "english_verb_number",
        "probes": ["linear"],
        "metrics": ["accuracy", "v_information", "codelength"],
        "interventions": ["interchange", "reflection"],
    }
    assert complete.studies[0].model_dump(include=set(expected)) == expected


def test_a_study_can_name_a_shared_model_or_bring_its_own(load):
    text = config(f"{PAIRS}, models: [mine, c/d]", models="{source: a/b, name: mine}, e/unused")
    assert {own.name: own.source for own in load(text).studies[0].models} == {
        "mine": "a/b",
        "d": "c/d",
    }


def test_quoted_words_stay_words(load):
    (study,) = load(pairs("answers: {'yes': ['null', 'true', '007']}")).studies
    assert study.answers == {"yes": ["null", "true", "007"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_config_is_read_however_it_was_saved(load, encoding, end):
    text = pairs("answers: {fem: [née], masc: [né]}").replace("\n", end)
    assert load(text, encoding).studies[0].answers == {"fem": ["née"], "masc": ["né"]}
