"""The stages that draw figures, as PNG and PDF. Each reads only the parts that it draws."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from probegrid.config.schema import Style
from probegrid.jobs.hashes import file_hash
from probegrid.jobs.stage import RESULTS, RUN, Code, File, Output, Stage, once, outputs_of
from probegrid.methods.catalogue import catalogue
from probegrid.methods.interface import Drawing
from probegrid.scores.tidy import UNTOUCHED
from probegrid.sites import BY_UNIT, RESIDUAL
from probegrid.stages.activations import Tokenise
from probegrid.stages.behaviour import Judge, Surprisals
from probegrid.stages.interventions import ScoreSweeps
from probegrid.stages.probes import Project, probe_parts
from probegrid.stages.products import files_of
from probegrid.stages.reading import FitTimes
from probegrid.stages.runs import Run
from probegrid.stages.tables import tables
from probegrid.stages.verdicts import (
    Claims,
    Predictiveness,
    Recovered,
    causal_verdicts,
    residual_verdicts,
)
from probegrid.stimuli.suites.storage import read_parts
from probegrid.studies.series import Member
from probegrid.tokens.items import Items
from probegrid.tokens.trials import MASK

if TYPE_CHECKING:
    import pandas as pd

PUBLISHED = Path(__file__).parents[1] / "data/published/dubey_layers.tsv"
_PUBLISHED_TASKS = {"conll2000": "phrases", "linzen": "attractors", "linzen_full": "attractors"}
# Each line figure, and the metrics that it draws.
_LINES = {
    "probe_accuracy": ("accuracy", "v_information"),
    "probe_subsets": ("accuracy",),
    "codelength": ("codelength",),
    "selectivity": ("selectivity",),
    "nmi": ("nmi",),
}


@dataclass(frozen=True, kw_only=True)
class FigureStage(Stage):
    """What every figure is told. `FigureData` explains the fields."""

    study: str
    figure: str
    code: Code
    heading: str
    regions: tuple[str, ...]
    layers: tuple[int, ...]
    note: str
    out_of_reach: tuple[str, ...]
    example: dict[str, str]
    style: Style
    titles: dict[str, str]  # Of the methods that it may show.

    png = Output(RUN + "/figures/{figure}.png")
    pdf = Output(RUN + "/figures/{figure}.pdf")

    @classmethod
    def of(cls, run: Run, figure: str, code: str, **own: Any) -> Self:
        """The job that draws one of a run's figures with `probegrid.figures.<code>`."""
        causal, example = run.card.checkpoint.causal and run.interventions, run.survey.example
        probes, window = code.startswith("lines:"), run.study.window
        alone = (
            probes
            or window == 1
            or "files" in own
            or figure.startswith(("heads_", "circuit", "lens"))
        )
        windows = "" if alone else f", with the {window} layers up to each edited together"
        usual: dict[str, Any] = {
            "heading": f"{run.study.name}: {run.card.name}{windows}",
            "regions": tuple(run.regions if probes else _rows(run)),
            "layers": tuple(run.layers),
            "titles": _titles(run, [own["method"]] if "method" in own else run.study.probes),
            "out_of_reach": tuple(r for r in run.regions if causal and r not in run.reachable),
            "example": {r: example[r] for r in run.regions if r in example and r != MASK},
        }
        drawing, style = Code.of(f"probegrid.figures.{code}"), run.config.figures
        own |= {"study": run.study.name, "figure": figure, "note": run.note, "style": style}
        return cls(code=drawing, **usual | own)

    def draw(self, scores: "pd.DataFrame", **more: Any) -> None:
        """Draws and saves the figure. `more` has further fields of `FigureData`."""
        from probegrid.figures.page import FigureData, save

        more |= {"out_of_reach": self.out_of_reach, "example": self.example, "style": self.style}
        more["titles"] = self.titles
        data = FigureData(scores, self.heading, self.regions, self.layers, self.note, **more)
        save(self.code.load()(data), self.draft(self.png), self.draft(self.pdf), self.style)


@dataclass(frozen=True, kw_only=True)
class Figure(FigureStage, name="figure"):
    """A run's probes by layer, its heat map of an intervention, or its spans in the plane."""

    model: str
    scores: list[File] = field(default_factory=list)
    untrained: list[File] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)  # Metrics that the study did not ask for.
    published: tuple[str, str, str] | None = None  # The model, the task, and the table's hash.
    method: str = ""
    metric: str = ""
    caveat: str = ""
    component: str | None = RESIDUAL
    verdicts: File | None = None
    claims: list[File] = field(default_factory=list)  # They stand in for the scores.
    receivers: dict[str, tuple[str, list[str]]] = field(default_factory=dict)
    points: list[File] = field(default_factory=list)
    items: File | None = None
    files: dict[str, File] = field(default_factory=dict)  # The method's own.
    untrained_files: dict[str, File] = field(default_factory=dict)

    @classmethod
    @once
    def plan(cls, run: Run) -> list[Self]:
        """An untrained baseline has none: it is drawn in its own model's figures."""
        if not run.trained:
            return []
        drawn = [*_line_figures(run), *_heat_maps(run), *_circuit_figures(run)]
        if not run.kind.supervised:
            points = [Project.plan(run, layer).points for layer in run.layers]
            drawn += [("tsne", "tsne:tsne", {"points": points, "items": Tokenise.plan(run).items})]
        return [
            cls.of(run, name, code, model=run.card.name, **fields) for name, code, fields in drawn
        ]

    @classmethod
    def finals(cls, runs: Sequence[Run]) -> Iterable[File]:
        return outputs_of(job for run in runs for job in cls.plan(run))

    def run(self) -> None:
        import numpy as np
        import pandas as pd

        from probegrid.figures.page import read_frame
        from probegrid.verdicts.claims import Claim, read_claims
        from probegrid.verdicts.verdict import read_verdicts

        def shown(files: list[File]) -> pd.DataFrame:
            scores = read_frame((file.path for file in files), self.component)
            return scores[~scores["metric"].isin(self.hidden)]

        more: dict[str, Any] = {"untrained": shown(self.untrained) if self.untrained else None}
        if self.published:
            table = pd.read_csv(PUBLISHED, sep="\t", dtype={"subset": str}, comment="#")
            model, task, _ = self.published
            of_task = table[(table["model"] == model) & (table["task"] == task)]
            more["published"] = of_task if len(of_task) else None
        if self.verdicts:
            more["verdicts"] = read_verdicts(self.verdicts.path, component=None)
        more["receivers"] = self.receivers
        for role in ("files", "untrained_files"):
            more[role] = {name: file.path for name, file in getattr(self, role).items()}
        if self.items:
            items, points = Items.load(self.items.path), (np.load(f.path) for f in self.points)
            more["points"] = dict(zip(self.layers, points, strict=True))
            more["labels"] = [items.labels[code] for code in items.label]
        claims = read_claims(file.path for file in self.claims)
        scores = pd.DataFrame(claims, columns=Claim._fields) if self.claims else shown(self.scores)
        self.draw(scores, method=self.method, metric=self.metric, caveat=self.caveat, **more)


@dataclass(frozen=True, kw_only=True)
class VerdictFigure(FigureStage, name="verdict_figure"):
    """A run's map of verdicts, its probes against its effects, or its methods side by side."""

    model: str
    verdicts: File
    scores: list[File] = field(default_factory=list)
    predictiveness: File | None = None
    methods: list[str] = field(default_factory=list)

    @classmethod
    @once
    def plan(cls, run: Run) -> list[Self]:
        if not (verdicts := residual_verdicts(run)):
            return []
        drawn: list[_Drawn] = [("verdicts", "maps:verdict_map", {})]
        if predictiveness := Predictiveness.plan(run):
            both: dict[str, Any] = {
                "scores": tables(run, "probes"),
                "predictiveness": predictiveness.table,
            }
            drawn += [("probe_vs_effect", "comparisons:probe_vs_effect", both)]
        if recovered := Recovered.plan(run):
            built_in = [name for name, m in catalogue().interventions.items() if not m.whole]
            both = {"scores": recovered.outputs, "methods": built_in}
            drawn += [("methods", "comparisons:methods_side_by_side", both)]
        return [
            cls.of(run, name, code, model=run.card.name, verdicts=verdicts, **fields)
            for name, code, fields in drawn
        ]

    @classmethod
    def finals(cls, runs: Sequence[Run]) -> Iterable[File]:
        return outputs_of(job for run in runs for job in cls.plan(run))

    def run(self) -> None:
        from probegrid.figures.page import read_frame
        from probegrid.verdicts.predictiveness import read_associations
        from probegrid.verdicts.verdict import read_verdicts

        self.draw(
            read_frame(file.path for file in self.scores),
            verdicts=read_verdicts(self.verdicts.path),
            methods=self.methods,
            associations=read_associations(self.predictiveness.path) if self.predictiveness else [],
        )


@dataclass(frozen=True, kw_only=True)
class BehaviourFigure(FigureStage, name="behaviour_figure"):
    """A figure of a behaviour or a reading study. One of its fields holds what it draws."""

    model: str
    scores: list[File] = field(default_factory=list)
    surprisals: File | None = None
    predictions: File | None = None
    words: tuple[File, File] | None = None  # With the stimuli.
    times: File | None = None

    @classmethod
    def serves(cls, run: Run) -> bool:
        return run.kind.behavioural

    @classmethod
    @once
    def plan(cls, run: Run) -> list[Self]:
        drawn: list[_Drawn] = []
        if run.kind.has_suites:
            scored = Surprisals.plan(run)
            if run.survey.factorial:
                drawn += [
                    ("effects", "behaviour:effects", {"predictions": Judge.plan(run).predictions}),
                    ("words", "behaviour:words", {"words": (scored.words, scored.stimuli)}),
                ]
            drawn += [
                ("accuracy", "behaviour:suite_accuracy", {"scores": tables(run)}),
                ("surprisal", "behaviour:surprisal", {"surprisals": scored.table}),
            ]
        elif run.survey.timed:
            drawn += [("reading_time", "reading:reading_time", {"times": FitTimes.plan(run).fit})]
            drawn += [("gain", "reading:gain", {"scores": tables(run)})] * bool(run.study.layers)
        return [
            cls.of(run, name, code, model=run.card.name, **fields) for name, code, fields in drawn
        ]

    @classmethod
    def finals(cls, runs: Sequence[Run]) -> Iterable[File]:
        return outputs_of(job for run in runs for job in cls.plan(run))

    def run(self) -> None:
        import pandas as pd

        from probegrid.behaviour.accuracy import critical_regions
        from probegrid.behaviour.times import TimesFit
        from probegrid.figures.behaviour import mean_surprisals, round_critical
        from probegrid.figures.page import read_frame
        from probegrid.figures.reading import binned_times

        if self.surprisals:
            self.draw(mean_surprisals(self.surprisals.path))
        elif self.predictions:
            path = self.predictions.path
            self.draw(pd.read_csv(path, sep="\t", dtype={"suite": str}, keep_default_na=False))
        elif self.words:
            words, stimuli = (file.path for file in self.words)
            self.draw(round_critical(words, critical_regions(read_parts(stimuli))))
        elif self.times:
            self.draw(binned_times(TimesFit.load(self.times.path)))
        else:
            self.draw(read_frame(file.path for file in self.scores))


@dataclass(frozen=True, kw_only=True)
class ModelsFigure(FigureStage, name="models_figure"):
    """A study's models side by side: on relative depth, or by suite."""

    blocks: dict[str, int]
    scores: dict[str, list[File]]
    steps: dict[str, tuple[str, int | None]]  # Each checkpoint's series, and its step.

    png = Output(RESULTS + "/{study}/figures/models.png")
    pdf = Output(RESULTS + "/{study}/figures/models.pdf")

    @classmethod
    def serves(cls, run: Run) -> bool:
        return True

    @classmethod
    def plan(cls, runs: Sequence[Run], study: str) -> Self | None:
        runs = [run for run in runs if run.study.name == study and run.trained]
        if len(runs) < 2:
            return None
        first, code = runs[0], "comparisons:models_side_by_side"
        if first.kind.behavioural:
            code = "behaviour:suite_accuracy" if first.kind.has_suites else "reading:models"
        if first.kind.has_texts and not first.survey.timed:
            return None
        # Interchange is the full effect; a study without it shows its first intervention.
        methods = {name: first.methods.intervention(name) for name in first.asked}
        mapped = [name for name, method in methods.items() if method.regional and method.maps]
        shown = sorted(mapped, key=lambda name: (not methods[name].decides, methods[name].whole))[
            :1
        ]
        if not (shown or first.study.is_probed or first.kind.behavioural):
            return None
        members = (run.model for run in runs if isinstance(run.model, Member))
        return cls.of(
            runs[0],
            "models",
            code,
            steps={member.name: (member.series, member.step) for member in members},
            heading=study,
            regions=tuple(_rows(max(runs, key=lambda run: len(run.regions)))),
            blocks={run.card.name: run.card.blocks for run in runs},
            scores={
                run.card.name: tables(run, "probes")
                + [ScoreSweeps.plan(run, m).scores for m in shown if m in run.interventions]
                for run in runs
            },
        )

    @classmethod
    def finals(cls, runs: Sequence[Run]) -> Iterable[File]:
        return outputs_of(cls.plan(runs, name) for name in {r.study.name: r for r in runs})

    def run(self) -> None:
        import pandas as pd

        from probegrid.figures.page import read_frame

        frames = [
            read_frame((f.path for f in files), None).assign(model=model, series=series, step=step)
            for model, files in self.scores.items()
            for series, step in [self.steps.get(model, ("", None))]
        ]
        self.draw(pd.concat(frames, ignore_index=True), blocks=self.blocks)


# A figure's name, its code, and its job's own fields.
_Drawn = tuple[str, str, dict[str, Any]]


def _line_figures(run: Run) -> Iterator[_Drawn]:
    study = run.study
    task = _PUBLISHED_TASKS.get(study.corpus, study.corpus.partition("/")[2])
    for name, metrics in _LINES.items():
        fields: dict[str, Any] = {
            "scores": probe_parts(run, *metrics),
            "untrained": probe_parts(run.untrained, *metrics) if run.untrained else [],
            "hidden": [metric for metric in metrics if metric not in study.probe_metrics],
        }
        if task and not study.shuffle_labels:
            fields["published"] = Path(run.card.checkpoint.source).name, task, file_hash(PUBLISHED)
        if fields["scores"] and (name != "probe_subsets" or run.survey.has_subsets):
            yield name, f"lines:{name}", fields


def _heat_maps(run: Run) -> Iterator[_Drawn]:
    # One word's probability is often tiny, so only word classes are drawn as `p_error`.
    metrics = {"surprisal": "surprisal_change", "english_verb_number": "p_error"}
    usual = metrics.get(str(run.study.answers), "error_share")
    usual = "restored" if run.study.restored else usual
    for name in run.interventions:
        # A method of one component has that one's map. Others are in `_circuit_figures`.
        method = run.methods.intervention(name)
        component = method.component or RESIDUAL
        if method.whole or component not in run.scope(name).components:
            continue
        # A control has answers of its own, to which the study's baseline does not apply.
        parts = [name] if method.answers else [UNTOUCHED, name]
        scores = [ScoreSweeps.plan(run, part).scores for part in parts]
        fields: dict[str, Any] = {"scores": scores, "method": name, "component": component}
        metric = "error_share" if method.answers else usual
        for suffix in ["", "_subsets"] if run.survey.has_subsets else [""]:
            yield name + suffix, f"maps:intervention{suffix}", fields | {"metric": metric}
        for other in run.metrics:
            yield f"{name}.{other.name}", "maps:intervention", fields | {"metric": other.name}


def _circuit_figures(run: Run) -> Iterator[_Drawn]:
    claimed: dict[Drawing, dict[str, tuple[str, list[str]]]] = {}
    for name in run.interventions:
        job, method, design = (
            ScoreSweeps.plan(run, name),
            run.methods.intervention(name),
            run.design(name),
        )
        fields: dict[str, Any] = {"scores": [job.scores], "method": name, "component": None}
        if method.figure and method.figure.of_claims:
            entry = next((r.component for r in design.receivers), "output").replace(
                "neuron", "input"
            )
            entry += ",\nvia MLPs" * bool(run.descriptions[name].caveat)
            ends = entry, [receiver.name for receiver in design.receivers]
            claimed.setdefault(method.figure, {})[name] = ends
        elif method.figure:
            yield method.figure.name, method.figure.code, fields
        for drawing in run.products(name).figures:
            files = {"files": files_of(run, name), "untrained_files": files_of(run.untrained, name)}
            yield drawing.name, drawing.code, {"method": name} | files
        cells = design.scope.cells() if method.maps and method.regional else []
        components = {cell.component for cell in cells}
        if components & set(BY_UNIT):
            more = {"verdicts": causal_verdicts(run) if method.decides else None}
            yield (
                f"heads_{job.method}",
                "circuits:heads",
                fields | more | {"caveat": run.descriptions[name].caveat},
            )
        # An edit of the residual stream has a heat map already.
        if components - {*BY_UNIT, *[RESIDUAL] * (not method.whole), method.component}:
            yield f"components_{job.method}", "circuits:components", fields
    for figure, receivers in claimed.items():
        claims = outputs_of([Claims.plan(run)])
        yield figure.name, figure.code, {"claims": claims, "receivers": receivers}


def _titles(run: Run, methods: Iterable[str]) -> dict[str, str]:
    return {name: run.descriptions[name].title for name in methods if name in run.descriptions}


def _rows(run: Run) -> list[str]:
    """The regions of a map, and then the groups."""
    return list(dict.fromkeys([*run.regions, *run.reachable]))
