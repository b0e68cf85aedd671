"""The stages of a behaviour study: every region's surprisal, and the predictions' scores."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from probegrid.config.schema import Scoring
from probegrid.errors import UserError
from probegrid.jobs.stage import RUN, File, FinalStage, Needs, Output, once
from probegrid.scores.tidy import write_scores, write_table
from probegrid.stages.models import TOKENS_PER_WORD, EngineSetup, FetchModel, running
from probegrid.stages.runs import Run
from probegrid.stages.stimuli import write_dropped
from probegrid.stimuli.suites.storage import annotation_columns, read_parts
from probegrid.tokens.chat import ChatTemplate
from probegrid.tokens.tokenizer import Encoded, Tokenizer
from probegrid.usage import CLOCK, Progress

if TYPE_CHECKING:
    import numpy as np

    from probegrid.behaviour.regions import Aligner
    from probegrid.behaviour.scorer import Scorer
    from probegrid.engines.engine import Engine
    from probegrid.tokens.boundaries import Boundaries

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class ScoringStage(FinalStage):
    """A stage that has the model score every token. Its `kept` scores serve again after an edit."""

    stimuli: File
    tokenizer: File
    engine: EngineSetup
    scoring: Scoring
    start_token: bool | str | None
    word_boundary: bool
    items: int = field(compare=False)  # For the lines on progress.

    reuses = True
    kept: ClassVar[Output]

    @classmethod
    def of(cls, run: Run, **fields: Any) -> Self:
        """The run's job, with its stage's own `fields`."""
        scoring, length = _scoring(run), run.survey.words * TOKENS_PER_WORD
        passes = 1 if scoring == "causal" else min(length, 512)
        return cls(
            **run.names,
            stimuli=run.origin.job.stimuli,
            tokenizer=FetchModel.plan(run).tokenizer,
            engine=EngineSetup.plan(run),
            scoring=scoring,
            start_token=run.start_token,
            word_boundary=run.study.word_boundary and scoring == "causal",
            items=run.survey.items["test"],
            needs=running(run, run.survey.sentences * length * passes),
            **fields,
        )

    def scorer(
        self, tokenizer: Tokenizer, boundaries: "Boundaries | None", layers: Sequence[int] = ()
    ) -> "Scorer":
        """The model is loaded only if something must be scored."""
        from probegrid.behaviour import surprisal
        from probegrid.behaviour.scorer import Scorer

        engine: Engine | None = None

        def score(sentences: Sequence[Encoded]) -> "list[np.ndarray]":
            nonlocal engine
            engine = engine or self.engine.start(sample=sentences[0].ids)
            settings = self.scoring, tokenizer.mask, boundaries.tokens if boundaries else None
            with CLOCK.mathematics():
                return surprisal.token_scores(engine, sentences, *settings, layers)

        return Scorer(score, tokenizer, [self.earlier(self.kept), self.journal], self.journal)


@dataclass(frozen=True, kw_only=True)
class Surprisals(ScoringStage, name="surprisals"):
    """Every region's and every word's surprisal, and the items that cannot be scored."""

    chat: ChatTemplate | None
    spacing: str

    table = Output(RUN + "/surprisals.tsv.gz")
    unscored = Output(RUN + "/unscored.tsv")
    warnings = Output(RUN + "/tokens/unscored.txt")
    start_record = Output(RUN + "/tokens/scored_after.txt")  # The token's name, or empty.
    words = Output(RUN + "/words.tsv.gz")
    kept = Output(RUN + "/tokens/scores.npz")

    @classmethod
    def serves(cls, run: Run) -> bool:
        return run.kind.has_suites

    @classmethod
    @once
    def plan(cls, run: Run) -> Self:
        # The sentences are joined already, but not a prompt and its answer.
        spacing = (
            run.study.spacing
            if run.study.has_prompts or run.study.spacing == "exact"
            else "natural"
        )
        return cls.of(run, chat=run.chat, spacing=spacing)

    def aligner(self, tokenizer: Tokenizer) -> "Aligner":
        """What puts the items into this model's tokens."""
        from probegrid.behaviour.regions import Aligner

        return Aligner(tokenizer, self.start_token, self.word_boundary, self.chat, self.spacing)

    def run(self) -> None:
        from probegrid.behaviour.table import scored_items, write_surprisals

        aligner = self.aligner(Tokenizer.load(self.tokenizer.path))
        scorer = self.scorer(aligner.tokenizer, aligner.boundaries)
        scored = scored_items(read_parts(self.stimuli.path), aligner, scorer)
        counted, notes = (
            _counted(scored, Progress(self.items, "items")),
            annotation_columns(self.stimuli.path),
        )
        write_surprisals(self.draft(self.table), self.draft(self.words), counted, notes)
        scorer.save(self.draft(self.kept))
        write_dropped(self.draft(self.unscored), aligner.dropped)
        start = aligner.tokenizer.start_name(chat=bool(self.chat))
        self.draft(self.start_record).write_text(start, encoding="utf-8")
        for warning in (found := aligner.warnings()):
            logging.warning("%s", warning)
        self.draft(self.warnings).write_text("".join(f"{w}\n" for w in found), encoding="utf-8")


@dataclass(frozen=True, kw_only=True)
class Judge(FinalStage, name="behaviour"):
    """Accuracy by suite, and each prediction's accuracy and effect."""

    stimuli: File
    surprisals: File
    scoring: Scoring

    scores = Output(RUN + "/behaviour.tsv")
    predictions = Output(RUN + "/predictions.tsv")

    @classmethod
    def serves(cls, run: Run) -> bool:
        return run.kind.has_suites

    @classmethod
    @once
    def plan(cls, run: Run) -> Self:
        scored = Surprisals.plan(run)
        return cls(
            **run.names,
            stimuli=scored.stimuli,
            surprisals=scored.table,
            scoring=scored.scoring,
            needs=Needs.reading(run.survey.sentences, bytes_each=200),
        )

    def run(self) -> None:
        from probegrid.behaviour.accuracy import PredictionScore, judge_suites
        from probegrid.behaviour.table import read_surprisals

        suites = read_surprisals(self.surprisals.path, read_parts(self.stimuli.path))
        scores, predictions = judge_suites(suites, self.scoring)
        write_scores(self.draft(self.scores), scores)
        write_table(self.draft(self.predictions), PredictionScore._fields, predictions)


def _counted(items: Iterator[T], progress: Progress) -> Iterator[T]:
    for done, item in enumerate(items, 1):
        yield item
        progress.update(done)


def _scoring(run: Run) -> Scoring:
    """A causal model has one scoring, so a study may mix the two kinds and choose the other's."""
    if run.card.checkpoint.causal:
        return "causal"
    if run.study.scoring == "causal":
        raise UserError(
            f"Study {run.study.name}: {run.card.name} is a masked model, which cannot be scored "
            "from left to right. Set `scoring` to pll_word_l2r or pll, or remove it."
        )
    return run.study.scoring or "pll_word_l2r"
