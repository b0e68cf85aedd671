"""The stages that draw conclusions from one run's outcomes."""

import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Self

from probegrid.interventions.outcomes import OWN_CLAIMS
from probegrid.interventions.scope import Scope
from probegrid.jobs.stage import RUN, File, FinalStage, Needs, Output, once
from probegrid.scores.betting import risk_per_bound
from probegrid.scores.tidy import of_component, read_scores, score_at, write_scores, write_table
from probegrid.sites import RESIDUAL, Site
from probegrid.stages.activations import Tokenise
from probegrid.stages.behaviour import Surprisals
from probegrid.stages.interventions import (
    Swept,
    claimed_cells,
    count_claims,
    stopping,
    task_kind,
)
from probegrid.stages.probes import judged_files, probed_cells, read_judged
from probegrid.stages.reading import FitTimes
from probegrid.stages.runs import Run
from probegrid.stages.tables import tables
from probegrid.studies.series import Member
from probegrid.tokens.items import Items
from probegrid.tokens.trials import load_trials

if TYPE_CHECKING:
    from probegrid.verdicts.claims import Claim
    from probegrid.verdicts.effects import Effects


@dataclass(frozen=True, kw_only=True)
class Decide(FinalStage, name="verdicts"):
    """Each cell's verdict: used, encoded but unused, or not encoded."""

    cells: list[Site]
    scope: Scope  # Interchange's.
    relabelled: bool  # The probes predict an annotation, which twins may well share.
    blocks: int
    smallest_effect: float
    bounds: Literal["betting", "bootstrap"]
    seed: int
    items: File
    trials: File
    probes: list[tuple[str, Site, File]]  # The outcomes, by probe and cell.
    interchange: Swept | None
    other_claims: int

    table = Output(RUN + "/verdicts.tsv")

    @classmethod
    @once
    def plan(cls, run: Run) -> Self | None:
        if not run.kind.interventions:
            return None
        scope = run.scope(run.deciding) if run.deciding else Scope({}, [])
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
            interchange=Swept.plan(run, run.deciding) if run.deciding else None,
            other_claims=sum(claimed_cells(run).values()),
            needs=_needs(run),
        )

    def run(self) -> None:
        from probegrid.probes.metrics import Judged
        from probegrid.verdicts.proofs import Proof, full_swaps, null_cells
        from probegrid.verdicts.verdict import decide, with_groups, write_verdicts

        probes: dict[Site, dict[str, Judged]] = {}
        for probe, cell, judged in read_judged(self.probes):
            probes.setdefault(cell, {})[probe] = judged
        effects = read_effects(self.interchange, component=None) if self.interchange else None
        splits = load_trials(self.trials.path)
        trials = [trial for split in splits.values() for trial in split]
        proofs = null_cells(trials, self.scope, self.blocks)
        if self.relabelled:  # Then a proof says nothing of what is encoded.
            proofs = dict.fromkeys(proofs, Proof.NEVER_READ)
        verdicts = decide(
            self.cells,
            probes,
            effects,
            Items.load(self.items.path),
            self.smallest_effect,
            proofs,
            self.bounds,
            self.seed,
            self.other_claims,
            full_swaps(splits["test"], self.scope, self.blocks),
        )
        write_verdicts(self.draft(self.table), with_groups(verdicts, self.scope))


@dataclass(frozen=True, kw_only=True)
class Claims(FinalStage, name="claims"):
    """What is shown of heads, paths, the lens and suites, with bounds that hold all at once."""

    count: int = 0  # Of the claims and verdicts together, unless the suites decide it.
    items: File | None = None
    swept: list[Swept] = field(default_factory=list)
    probes: list[tuple[str, Site, File]] = field(default_factory=list)  # Of a corpus.
    suites: File | None = None
    surprisals: File | None = None
    times: File | None = None
    scoring: str = ""

    table = Output(RUN + "/claims.tsv")

    @classmethod
    def serves(cls, run: Run) -> bool:
        return True

    @classmethod
    @once
    def plan(cls, run: Run) -> Self | None:
        if run.kind.has_texts:
            fitted = FitTimes.plan(run)
            return cls(**run.names, times=fitted.fit, scoring=fitted.scoring)
        if run.kind.has_suites:
            scored, needs = Surprisals.plan(run), Needs.reading(run.survey.sentences, 200)
            return cls(
                **run.names,
                suites=scored.stimuli,
                surprisals=scored.table,
                scoring=scored.scoring,
                needs=needs,
            )
        swept = [Swept.plan(run, method) for method in claimed_cells(run)]
        # Pairs have verdicts on their probes, and a corpus is claimed of only over a series.
        followed = (
            run.kind.supervised and not run.kind.interventions and isinstance(run.model, Member)
        )
        probes = judged_files(run) if followed and "accuracy" in run.study.probe_metrics else []
        if not (swept or probes):
            return None
        return cls(
            **run.names,
            count=count_claims(run),
            items=Tokenise.plan(run).items,
            swept=swept,
            probes=probes,
            needs=Needs.reading(run.survey.items["test"] * count_claims(run), 400),
        )

    def run(self) -> None:
        from probegrid.verdicts.claims import Claim, claim_rows

        if self.items:
            claims = self._of_items(Items.load(self.items.path))
        else:
            claims = self._of_times(self.times) if self.times else self._of_suites()
        write_table(self.draft(self.table), Claim._fields, claim_rows(claims))

    def _of_items(self, items: Items) -> "Iterator[Claim]":
        from probegrid.probes.metrics import held_out_rows
        from probegrid.verdicts.claims import Claim, claim, sweep_claims

        risk = risk_per_bound(self.count)
        for given in self.swept:
            rows = [s for s in given.scores(items, risk) if given.whole or s.component != RESIDUAL]
            yield from sweep_claims(rows, given.patches, items.guessing())
            for outcomes in given.load() if given.whole else ():
                yield from map(Claim._make, json.loads(outcomes.file(OWN_CLAIMS) or "[]"))
        for probe, cell, judged in read_judged(self.probes):
            rows = [score_at(probe, cell, *row) for row in held_out_rows(judged, items, risk)]
            overall = {s.metric: s for s in rows if s.subset == "all"}
            yield claim(overall["accuracy"], overall["majority"].value)

    def _of_times(self, times: File) -> "Iterator[Claim]":
        from probegrid.behaviour.times import GAIN, TimesFit
        from probegrid.verdicts.claims import claim

        fit = TimesFit.load(times.path)
        scores = fit.scores(self.scoring, risk_per_bound(len(fit.layers)))
        return (claim(score, 0) for score in scores if score.metric == GAIN)

    def _of_suites(self) -> "Iterator[Claim]":
        from probegrid.behaviour.accuracy import judge_suites
        from probegrid.behaviour.table import read_surprisals
        from probegrid.stimuli.suites.storage import read_parts
        from probegrid.verdicts.claims import suite_claims

        def judged(tail: float) -> "list[Claim]":
            assert self.surprisals is not None
            assert self.suites is not None
            suites = read_surprisals(self.surprisals.path, read_parts(self.suites.path))
            return suite_claims(*judge_suites(suites, self.scoring, tail))

        # The first pass only counts them.
        yield from judged(risk_per_bound(len(judged(risk_per_bound(1)))))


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
        if not ((verdicts := residual_verdicts(run)) and run.study.is_probed):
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

    verdicts: File
    items: File
    sweeps: dict[str, Swept]
    deciding: str

    table = Output(RUN + "/recovered.tsv")

    @classmethod
    @once
    def plan(cls, run: Run) -> Self | None:
        methods = [m for m in run.interventions if RESIDUAL in run.scope(m).components]
        sweeps = {name: swept for name in methods if not (swept := Swept.plan(run, name)).whole}
        if not (verdicts := residual_verdicts(run)) or len(sweeps) == 1:
            return None
        return cls(
            **run.names,
            verdicts=verdicts,
            items=Tokenise.plan(run).items,
            sweeps=sweeps,
            deciding=run.deciding,
            needs=_needs(run),
        )

    def run(self) -> None:
        from probegrid.verdicts.effects import recovery_scores
        from probegrid.verdicts.verdict import USED, read_verdicts

        used = [v.cell for v in read_verdicts(self.verdicts.path) if v.verdict == USED]
        items = Items.load(self.items.path)
        effects = {
            method: read_effects(given, variance=items.fitted_variance if given.fitted else 1)
            for method, given in self.sweeps.items()
        }
        rows = recovery_scores(self.deciding, effects, used, items.effect_units())
        write_scores(self.draft(self.table), rows)


@dataclass(frozen=True, kw_only=True)
class Cautions(FinalStage, name="cautions"):
    """Warnings where a run's results mean little, on screen and in a file of one a line."""

    task: tuple[bool, bool] = (False, False)  # As `task_cautions` takes it.
    claims: int = 0  # How many share the chance of error.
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
            stage = Surprisals if run.kind.has_suites else FitTimes
            return cls(**run.names, on_tokens=stage.plan(run).warnings)
        verdicts = causal_verdicts(run)
        return cls(
            **run.names,
            task=task_kind(run),
            claims=count_claims(run),
            sampled=bool(verdicts and run.model.tolerance and not stopping(run)),
            unstopped=bool(run.interventions and run.model.stop and not stopping(run)),
            on_tokens=Tokenise.plan(run).warnings,
            items=Tokenise.plan(run).items,
            scores=tables(run, "probes", *["interventions"] * run.trained),
            verdicts=verdicts,
        )

    def run(self) -> None:
        from probegrid.verdicts.cautions import probe_cautions, task_cautions, verdict_cautions
        from probegrid.verdicts.verdict import read_verdicts

        scores = read_scores(file.path for file in self.scores)
        found = list(task_cautions(scores, *self.task))
        if self.verdicts and self.items:
            verdicts, items = read_verdicts(self.verdicts.path, None), Items.load(self.items.path)
            found += verdict_cautions(verdicts, self.claims, self.sampled, items)
        elif self.items:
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


def read_effects(given: Swept, component: str | None = RESIDUAL, variance: int = 1) -> "Effects":
    """Each item's change in a component's cells, under a method that is swept by layer."""
    from probegrid.interventions.outcomes import Outcomes
    from probegrid.verdicts.effects import paired_effects

    return paired_effects(given.load(), Outcomes.load(given.baseline.path), component, variance)


def _needs(run: Run) -> Needs:
    cells = run.probed.cells() + (run.scope(run.deciding).cells() if run.deciding else [])
    return Needs.reading(run.survey.items["test"] * len(cells), 100)
