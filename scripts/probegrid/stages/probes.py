"""The stages that read one cell of a cache: a probe at a region and a layer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import safer

from probegrid.config.registry import PROBES
from probegrid.config.schema import KMeans, Linear, Mlp
from probegrid.scores.tidy import Score, write_scores
from probegrid.stages.activations import Extract, Tokenise
from probegrid.usage import CLOCK, Progress
from probegrid.workflow.runs import Run
from probegrid.workflow.stage import RUN, Code, File, Needs, Output, RunStage, once

if TYPE_CHECKING:
    import numpy as np

    from probegrid.probes.cell import Cell
    from probegrid.probes.metrics import Row

_CELL = RUN + "/cells/{method}/{region}/{layer}"
_NUMPY_MB = 800
_PASSES = 400  # A ceiling on a solver's passes over the examples.


@dataclass(frozen=True, kw_only=True)
class CellStage(RunStage):
    """What the stages of this module share."""

    method: str
    region: str
    layer: int
    cache: File
    seed: int

    measures = True

    @classmethod
    def at(cls, run: Run, method: str, region: str, layer: int, **own: Any) -> Self:
        """The job for one cell of a run, with its stage's `own` fields."""
        own |= {"cache": Extract.plan(run).outputs[layer], "seed": run.study.seed}
        return cls(**run.names, method=method, region=region, layer=layer, **own)

    def span_vectors(self) -> "tuple[np.ndarray, np.ndarray]":
        """Each span's vector [span, 4 × width], and its item."""
        from probegrid.activations.cache import open_cache
        from probegrid.probes.clusters import span_vectors

        with open_cache(self.cache.path, self.layer, self.cache.key) as cache:
            return span_vectors(cache.states(cache.run(self.region))), cache.items(self.region)[::2]


@dataclass(frozen=True, kw_only=True)
class ProbeStage(CellStage):
    """A stage that fits the study's probe to labels."""

    items: File
    fit: Code
    options: Linear | Mlp
    shuffle_labels: bool

    @classmethod
    def of(cls, run: Run, method: str, region: str, layer: int, fits: int = 1, **own: Any) -> Self:
        """The job for one cell of a run, which fits the probe `fits` times."""
        options, outputs = getattr(run.study, method), run.survey.labels
        if isinstance(options, Mlp):
            outputs, fits = outputs + options.units, fits * len(options.l2)
        own |= {"items": Tokenise.plan(run).items, "fit": Code.of(PROBES[method])}
        own |= {"options": options, "shuffle_labels": run.study.shuffle_labels}
        needs = _needs(run, run.card.width, outputs, fits)
        return cls.at(run, method, region, layer, needs=needs, **own)

    def read(self) -> "Cell":
        """The cell's examples, by split."""
        from probegrid.activations.cache import open_cache
        from probegrid.probes.cell import read_cell
        from probegrid.tokens.items import Items

        items = Items.load(self.items.path)
        with open_cache(self.cache.path, self.layer, self.cache.key) as cache:
            return read_cell(
                cache, items, self.region, self.options, self.seed, self.shuffle_labels
            )

    def write(self, scores: File, rows: "Iterable[Row]") -> None:
        """Writes the rows as this cell's part of a tidy table."""
        cell = self.method, self.region, self.layer
        write_scores(self.draft(scores), (Score._make([*cell, *row]) for row in rows))


@dataclass(frozen=True, kw_only=True)
class FitProbe(ProbeStage, name="fit_probe"):
    """One cell's probe, with its accuracy and V-information."""

    scores = Output(_CELL + ".fit.tsv")
    probe = Output(_CELL + ".probe.npz")
    outcomes = Output(_CELL + ".outcomes.npz")

    @classmethod
    @once
    def plan(cls, run: Run, method: str, region: str, layer: int) -> Self:
        return cls.of(run, method, region, layer, 1 + (run.study.folds or 0))

    def run(self) -> None:
        from probegrid.probes.metrics import held_out_rows, training_rows

        cell, fit = self.read(), self.fit.load()
        with CLOCK.mathematics():
            probe, folds, judged = cell.probe(fit)
            rows = [*held_out_rows(judged, cell.items, self.seed)]
            rows += training_rows(probe, cell.task, cell.items)
        probe.save(self.draft(self.probe), folds)
        judged.save(self.draft(self.outcomes))
        self.write(self.scores, rows)


@dataclass(frozen=True, kw_only=True)
class Codelength(ProbeStage, name="codelength"):
    """One cell's online codelength, the mean over several orders of the training examples."""

    shuffles: int

    scores = Output(_CELL + ".codelength.tsv")

    @classmethod
    @once
    def plan(cls, run: Run, method: str, region: str, layer: int) -> Self:
        shuffles = run.study.codelength.shuffles
        return cls.of(run, method, region, layer, shuffles, shuffles=shuffles)

    def run(self) -> None:
        import numpy as np

        from probegrid.probes.metrics import codelength_rows, online_code, shuffles

        cell, fit = self.read(), self.fit.load()
        costs, start = np.zeros(len(cell.task.train)), 0
        if self.journal.exists():
            with np.load(self.journal) as saved:
                costs, start = saved["costs"], int(saved["done"])
        progress = Progress(self.shuffles, "shuffles", start)
        orders = shuffles(cell.task, cell.fewest, self.shuffles)
        for done, order in enumerate(orders[start:], start + 1):
            with CLOCK.mathematics():
                costs[order] += online_code(fit, cell.task, order) / self.shuffles
            with safer.open(self.journal, "wb", temp_file=True) as file:
                np.savez(file, costs=costs, done=done)
            progress.update(done)
        with CLOCK.mathematics():
            rows = list(codelength_rows(costs, cell.task, cell.fewest, cell.items))
        self.write(self.scores, rows)


@dataclass(frozen=True, kw_only=True)
class ControlTask(ProbeStage, name="control_task"):
    """One cell's accuracy on the control task, and its selectivity (Hewitt and Liang 2019)."""

    real: File

    scores = Output(_CELL + ".control.tsv")

    @classmethod
    @once
    def plan(cls, run: Run, method: str, region: str, layer: int) -> Self:
        real = FitProbe.plan(run, method, region, layer).outcomes
        return cls.of(run, method, region, layer, 1 + (run.study.folds or 0), real=real)

    def run(self) -> None:
        from probegrid.probes.metrics import Judged, control_labels, selectivity_rows

        cell, fit = self.read(), self.fit.load()
        with CLOCK.mathematics():
            *_, control = cell.labelled(control_labels(cell.items, self.seed)).probe(fit)
        rows = selectivity_rows(Judged.load(self.real.path), control, cell.items, self.seed)
        self.write(self.scores, rows)


@dataclass(frozen=True, kw_only=True)
class Cluster(CellStage, name="cluster"):
    """One layer's k-means clusters of spans, scored by NMI against the phrase types."""

    items: File
    kmeans: KMeans

    scores = Output(_CELL + ".nmi.tsv")

    @classmethod
    @once
    def plan(cls, run: Run, method: str, region: str, layer: int) -> Self:
        items, needs = Tokenise.plan(run).items, _needs(run, 4 * run.card.width, run.survey.labels)
        return cls.at(run, method, region, layer, items=items, kmeans=run.study.kmeans, needs=needs)

    def run(self) -> None:
        import numpy as np

        from probegrid.probes.clusters import restart_nmis
        from probegrid.scores.bootstrap import mean_intervals
        from probegrid.stimuli.records import NO_CHUNK
        from probegrid.tokens.items import Items

        items, (vectors, item) = Items.load(self.items.path), self.span_vectors()
        types = np.array(items.labels)[np.array(items.label)[item]]
        chunk, clusters, restarts = types != NO_CHUNK, self.kmeans.clusters, self.kmeans.restarts
        with CLOCK.mathematics():
            nmis = restart_nmis(vectors[chunk], types[chunk], clusters, restarts, self.seed)
        (found,) = mean_intervals({"nmi": nmis}, np.arange(len(nmis)), self.seed).values()
        score = Score(self.method, self.region, self.layer, "all", "nmi", *found, int(chunk.sum()))
        write_scores(self.draft(self.scores), [score])


@dataclass(frozen=True, kw_only=True)
class Project(CellStage, name="project"):
    """One layer's spans in the plane, by t-SNE."""

    points = Output(_CELL + ".points.npy")

    @classmethod
    def plan(cls, run: Run, layer: int) -> Self:
        needs = _needs(run, 4 * run.card.width, run.survey.labels)
        return cls.at(run, "tsne", run.regions[0], layer, needs=needs)

    def run(self) -> None:
        import numpy as np

        from probegrid.probes.clusters import tsne

        vectors, item = self.span_vectors()
        with CLOCK.mathematics():
            points = tsne(vectors, self.seed)
        np.save(self.draft(self.points), points[np.argsort(item)])


# The stages behind each metric.
_STAGES: dict[str, list[type[FitProbe | Codelength | ControlTask | Cluster]]] = {
    "accuracy": [FitProbe],
    "v_information": [FitProbe],
    "selectivity": [FitProbe, ControlTask],
    "codelength": [Codelength],
    "nmi": [Cluster],
}


def probe_parts(run: Run, *metrics: str) -> list[File]:
    """Each cell's files with those of `metrics` that the study asks for."""
    asked = [metric for metric in metrics if metric in run.study.metrics]
    first = [FitProbe] if "selectivity" in asked else []
    stages = dict.fromkeys([*first, *(stage for metric in asked for stage in _STAGES[metric])])
    cells = [(probe, *cell) for probe in run.study.probes for cell in run.cells]
    return [stage.plan(run, *cell).scores for cell in cells for stage in stages]


def _needs(run: Run, width: int, outputs: int, fits: int = 1) -> Needs:
    """For fits to examples of that width, held twice, with so many units or labels."""
    examples = sum(run.survey.items.values())
    memory = _NUMPY_MB + examples * (2 * 4 * width + 4 * 4 * outputs + 1000) // 2**20
    return Needs(1, memory, 4.0 * _PASSES * fits * examples * width * max(outputs, 16))
