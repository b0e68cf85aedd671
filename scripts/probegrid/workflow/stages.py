"""Each stage's outputs. The rules and the plan both take their paths from here."""

from collections.abc import Mapping
from dataclasses import dataclass

RESULTS = "results"
_MODEL = RESULTS + "/_models/{model}"
_STUDY = RESULTS + "/{study}"
_RUN = _STUDY + "/{model}"
_CELL = _RUN + "/cells/{method}/{region}/{layer}"
_LOGS = RESULTS + "/_logs"
CACHE = _RUN + "/activations/layer_{layer}.h5"


@dataclass(frozen=True, eq=False)
class Stage:
    """`name` is its module under `probegrid.jobs`, and `wildcards` are in order, with slashes."""

    name: str
    wildcards: str
    outputs: Mapping[str, str]

    @property
    def files(self) -> list[str]:
        return list(self.outputs.values())

    @property
    def names(self) -> list[str]:
        return self.wildcards.split("/") if self.wildcards else []

    @property
    def log(self) -> str:
        return "/".join([_LOGS, *(f"{{{name}}}" for name in self.names), f"{self.name}.log"])


_OF_RUN, _OF_CELL = "study/model", "study/model/method/region/layer"

DOWNLOAD = Stage("download", "file", {"file": RESULTS + "/_corpora/{file}"})
STIMULI = Stage(
    "stimuli", "study", {"stimuli": _STUDY + "/stimuli.tsv", "dropped": _STUDY + "/dropped.tsv"}
)
FETCH_MODEL = Stage("fetch_model", "model", {"tokenizer": _MODEL + "/tokenizer.json"})
CHECK_ENGINE = Stage(
    "check_engine",
    "model",
    {"engine": _MODEL + "/engine.json", "weights": _MODEL + "/weights.safetensors"},
)
TOKENISE = Stage(
    "tokenise",
    _OF_RUN,
    {
        "items": _RUN + "/tokens/items.json",
        "layout": _RUN + "/tokens/layout.npz",
        "trials": _RUN + "/tokens/trials.json",
        "dropped": _RUN + "/dropped.tsv",
    },
)
# Its outputs are the model's CACHE files, however many layers it has.
EXTRACT = Stage("extract", _OF_RUN, {})
FIT_PROBE = Stage(
    "fit_probe",
    _OF_CELL,
    {
        "scores": _CELL + ".fit.tsv",
        "probe": _CELL + ".probe.npz",
        "outcomes": _CELL + ".outcomes.npz",
    },
)
CODELENGTH = Stage("codelength", _OF_CELL, {"scores": _CELL + ".codelength.tsv"})
CONTROL_TASK = Stage("control_task", _OF_CELL, {"scores": _CELL + ".control.tsv"})
CLUSTER = Stage("cluster", _OF_CELL, {"scores": _CELL + ".nmi.tsv"})
PROJECT = Stage("project", _OF_CELL, {"points": _CELL + ".points.npy"})
ANSWERS = Stage("answers", _OF_RUN + "/key", {"answers": _RUN + "/tokens/answers.{key}.json"})
BASELINE = Stage("baseline", _OF_RUN + "/key", {"outcomes": _RUN + "/sweeps/untouched.{key}.npz"})
SWEEP = Stage(
    "sweep", _OF_RUN + "/method/layer", {"outcomes": _RUN + "/sweeps/{method}/{layer}.npz"}
)
SCORE = Stage("score", _OF_RUN + "/method", {"scores": _RUN + "/sweeps/{method}.tsv"})
JOIN = Stage("join", _OF_RUN + "/table", {"table": _RUN + "/{table}.tsv"})
ITEMS = Stage("items", _OF_RUN, {"table": _RUN + "/items.tsv.gz"})
PROVENANCE = Stage("provenance", _OF_RUN, {"provenance": _RUN + "/provenance.json"})
GATHER = Stage("gather", "", {"table": RESULTS + "/scores.tsv"})
FIGURE = Stage(
    "figure",
    _OF_RUN + "/figure",
    {"png": _RUN + "/figures/{figure}.png", "pdf": _RUN + "/figures/{figure}.pdf"},
)
VERDICTS = Stage("verdicts", _OF_RUN, {"table": _RUN + "/verdicts.tsv"})
PREDICTIVENESS = Stage("predictiveness", _OF_RUN, {"table": _RUN + "/predictiveness.tsv"})
RECOVERED = Stage("recovered", _OF_RUN, {"table": _RUN + "/recovered.tsv"})
CAUTIONS = Stage("cautions", _OF_RUN, {"warnings": _RUN + "/warnings.txt"})
EXAMPLES = Stage("examples", _OF_RUN, {"examples": _RUN + "/report/examples.json"})
SECTION = Stage("section", _OF_RUN, {"section": _RUN + "/report/section.json"})
REPORT = Stage("report", "", {"page": RESULTS + "/report.html"})

# These figures lie beside the others, so their names tell the two rules apart.
VERDICT_FIGURES = "verdicts|probe_vs_effect|methods"
OTHER_FIGURES = rf"(?!(?:{VERDICT_FIGURES})\b)\w+"
VERDICT_FIGURE = Stage("verdict_figure", FIGURE.wildcards, FIGURE.outputs)
MODELS_FIGURE = Stage(
    "models_figure",
    "study",
    {"png": _STUDY + "/figures/models.png", "pdf": _STUDY + "/figures/models.pdf"},
)


def caches(blocks: int, study: str = "{study}", model: str = "{model}") -> list[str]:
    """Every layer's cache. With no study and model, the patterns of a rule."""
    return [CACHE.format(study=study, model=model, layer=layer) for layer in range(blocks + 1)]
