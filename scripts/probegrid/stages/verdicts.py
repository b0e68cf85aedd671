"""The stages that draw conclusions from one run's outcomes."""

import logging
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Self

from probegrid.interventions.scope import Scope
from probegrid.scores.tidy import (
    RESIDUAL,
    Cell,
    of_component,
    read_scores,
    write_scores,
    write_table,
)
from probegrid.stages.activations import Tokenise
from probegrid.stages.behaviour import Surprisals
from probegrid.stages.interventions import stopping, swept
from probegrid.stages.probes import judged_files, probed_cells, read_judged
from probegrid.stages.tables import tables
from probegrid.tokens.items import Items
from probegrid.tokens.trials import load_trials
from probegrid.workflow.runs import Run
from probegrid.workflow.stage import RUN, File, FinalStage, Needs, Output, once

if TYPE_CHECKING:
    from probegrid.verdicts.effects import Effects

INTERCHANGE = "interchange"


@dataclass(frozen=True, kw_only=True)
class Decide(FinalStage, name="verdicts"):
    """Each cell's verdict: used, encoded but unused, or not encoded."""

    cells: list[Cell]
    scope: Scope  # Interchange's.
    relabelled: bool  # The probes predict an annotation, which twins may well share.
    blocks: int
    smallest_effect: float
    bounds: Literal["betting", "bootstrap"]
    seed: int
    items: File
    trials: File
    probes: list[tuple[str, Cell, File]]  # The outcomes, by probe and cell.
    interchange: dict[int, File]

    table = Output(RUN + "/verdicts.tsv")

    @classmethod
    @once
    def plan(cls, run: Run) -> Self | None:
        if not run.kind.interventions:
            return None
        scope = run.scope(INTERCHANGE) if INTERCHANGE in run.interventions else Scope({}, [])
        return cls(
            **run.names,
            cells=list(dict.fromkeys([*probed_cells(run), *scope.cells()])),
            scope=scope,
            relabelled=bool(run.probe_label),
            blocks=run.card.blocks,
            smallest_effect=run.study.smallest_effect,
            bounds=run.study.bounds,
            seed=run.study.seed,
            items=Tokenise.plan(run).items,
            trials=Tokenise.plan(run).trials,
            probes=judged_files(run),
            interchange=swept(run, INTERCHANGE),
            needs=_needs(run),
        )

    def run(self) -> None:
        from probegrid.probes.metrics import Judged
        from probegrid.verdicts.proofs import Proof, null_cells
        from probegrid.verdicts.verdict import decide, with_groups, write_verdicts

        probes: dict[Cell, dict[str, Judged]] = {}
        for probe, cell, judged in read_judged(self.probes):
            probes.setdefault(cell, {})[probe] = judged
        effects = read_effects(self.interchange, component=None) if self.interchange else None
        groups = Items.load(self.items.path).groups()
        trials = [trial for split in load_trials(self.trials.path).values() for trial in split]
        proofs = null_cells(trials, self.scope, self.blocks)
        if self.relabelled:  # Then a proof says nothing of what is encoded.
            proofs = dict.fromkeys(proofs, Proof.NEVER_READ)
        verdicts = decide(
            self.cells,
            probes,
            effects,
            groups,
            self.smallest_effect,
            proofs,
            self.bounds,
            self.seed,
        )
        write_verdicts(self.draft(self.table), with_groups(verdicts, self.scope))


@dataclass(frozen=True, kw_only=True)
class Predictiveness(FinalStage, name="predictiveness"):
    """How well each probe metric predicts the causal effect."""

    seed: int
    verdicts: File
    scores: list[File]

    table = Output(RUN + "/predictiveness.tsv")

    @classmethod
    @once
    def plan(cls, run: Run) -> Self | None:
        if not ((verdicts := residual_verdicts(run)) and run.study.probes and run.study.metrics):
            return None
        scores = tables(run, "probes")
        return cls(**run.names, seed=run.study.seed, verdicts=verdicts, scores=scores)

    def run(self) -> None:
        from probegrid.verdicts.predictiveness import Association, associations
        from probegrid.verdicts.verdict import read_verdicts

        scores = of_component(read_scores(file.path for file in self.scores))
        rows = associations(scores, read_verdicts(self.verdicts.path), self.seed)
        write_table(self.draft(self.table), Association._fields, rows)


@dataclass(frozen=True, kw_only=True)
class Recovered(FinalStage, name="recovered"):
    """The share of interchange's effect that each other method recovers."""

    seed: int
    verdicts: File
    items: File
    sweeps: dict[str, dict[int, File]]

    table = Output(RUN + "/recovered.tsv")

    @classmethod
    @once
    def plan(cls, run: Run) -> Self | None:
        methods = [m for m in run.interventions if RESIDUAL in run.scope(m).components]
        sweeps = {method: own for method in methods if (own := swept(run, method))}
        if not (verdicts := residual_verdicts(run)) or len(sweeps) == 1:
            return None
        return cls(
            **run.names,
            seed=run.study.seed,
            verdicts=verdicts,
            items=Tokenise.plan(run).items,
            sweeps=sweeps,
            needs=_needs(run),
        )

    def run(self) -> None:
        from probegrid.verdicts.effects import recovery_scores
        from probegrid.verdicts.verdict import USED, read_verdicts

        used = [v.cell for v in read_verdicts(self.verdicts.path) if v.verdict == USED]
        effects = {method: read_effects(files) for method, files in self.sweeps.items()}
        full, groups = effects.pop(INTERCHANGE), Items.load(self.items.path).groups()
        rows = recovery_scores(full, effects, used, groups, self.seed)
        write_scores(self.draft(self.table), rows)


@dataclass(frozen=True, kw_only=True)
class Cautions(FinalStage, name="cautions"):
    """Warnings where a run's results mean little, on screen and in a file of one a line."""

    own_words: bool = False  # The answers are the sentences' own words, which may be unlikely.
    endings: bool = False  # They are all that follows a suite's cue.
    probes: int = 0
    sampled: bool = False
    unstopped: bool = False
    on_tokens: File  # Warnings that an earlier job has shown already.
    items: File | None = None
    scores: list[File] = field(default_factory=list)
    verdicts: File | None = None

    warnings = Output(RUN + "/warnings.txt")

    @classmethod
    def serves(cls, run: Run) -> bool:
        return True

    @classmethod
    @once
    def plan(cls, run: Run) -> Self:
        if run.kind.behavioural:
            return cls(**run.names, on_tokens=Surprisals.plan(run).warnings)
        verdicts = causal_verdicts(run)
        return cls(
            **run.names,
            own_words=bool(run.interventions) and run.study.answers in ("pair", "surprisal"),
            endings=run.survey.cut_at_difference and run.study.target == "TARGET",
            probes=len(run.fitted),
            sampled=bool(verdicts and run.model.tolerance and not stopping(run)),
            unstopped=bool(run.interventions and run.model.stop and not stopping(run)),
            on_tokens=Tokenise.plan(run).warnings,
            items=Tokenise.plan(run).items,
            scores=tables(run, "probes", "interventions"),
            verdicts=verdicts,
        )

    def run(self) -> None:
        from probegrid.verdicts.cautions import (
            count_pairs,
            probe_cautions,
            task_cautions,
            verdict_cautions,
        )
        from probegrid.verdicts.verdict import read_verdicts

        scores = read_scores(file.path for file in self.scores)
        found = list(task_cautions(scores, self.own_words, self.endings))
        if self.verdicts and self.items:
            verdicts, pairs = (
                read_verdicts(self.verdicts.path, component=None),
                count_pairs(Items.load(self.items.path)),
            )
            found += verdict_cautions(verdicts, self.probes, self.sampled, pairs)
        else:
            found += probe_cautions(scores)
        if self.unstopped:
            found.append("`stop: decided` was not applied: a change in surprisal has no bound.")
        for text in found:
            logging.warning("%s", text)
        lines = "".join(f"{text}\n" for text in found)
        lines += self.on_tokens.path.read_text(encoding="utf-8")
        self.draft(self.warnings).write_text(lines, encoding="utf-8")


def causal_verdicts(run: Run) -> File | None:
    """The run's verdicts, if interchange has tested which cells are used."""
    job = Decide.plan(run)
    return job.table if job and job.interchange else None


def residual_verdicts(run: Run) -> File | None:
    """The run's verdicts, if interchange has tested the residual stream."""
    return causal_verdicts(run) if RESIDUAL in run.study.components else None


def read_effects(sweeps: dict[int, File], component: str | None = RESIDUAL) -> "Effects":
    """Each item's change in a component's cells, from one method's outcomes by layer."""
    from probegrid.interventions.outcomes import Outcomes
    from probegrid.verdicts.effects import paired_effects

    return paired_effects({n: Outcomes.load(file.path) for n, file in sweeps.items()}, component)


def _needs(run: Run) -> Needs:
    return Needs.reading(
        run.survey.items["test"] * len(run.scope(INTERCHANGE).cells() + run.probed.cells()), 100
    )
