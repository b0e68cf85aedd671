"""The outputs of the stages that draw conclusions."""

from probegrid.workflow.stages import FIGURE, RESULTS, Stage

_STUDY = RESULTS + "/{study}"
_RUN, _OF_RUN = _STUDY + "/{model}", "study/model"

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
