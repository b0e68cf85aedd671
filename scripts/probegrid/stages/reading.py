"""The stages of a reading study: every word's surprisal, and how well it predicts reading times."""

import logging
from dataclasses import dataclass
from typing import Self

from probegrid.jobs.stage import RUN, File, FinalStage, Needs, Output, once
from probegrid.scores.tidy import write_scores
from probegrid.stages.behaviour import ScoringStage
from probegrid.stages.runs import Run
from probegrid.stimuli.texts import Texts
from probegrid.tokens.boundaries import Boundaries
from probegrid.tokens.tokenizer import Tokenizer


@dataclass(frozen=True, kw_only=True)
class ScoreWords(ScoringStage, name="words"):
    """Every word's surprisal under one model, and by the logit lens of each of some `layers`."""

    layers: list[int]
    spacing: str

    words = Output(RUN + "/words.tsv.gz")
    start_record = Output(RUN + "/tokens/read_after.txt")  # The token's name, or empty.
    kept = Output(RUN + "/tokens/word_scores.npz")

    @classmethod
    def serves(cls, run: Run) -> bool:
        return run.kind.has_texts

    @classmethod
    @once
    def plan(cls, run: Run) -> Self:
        return cls.of(run, layers=sorted(run.study.layers), spacing=run.study.spacing)

    def run(self) -> None:
        from probegrid.behaviour.texts import score_texts, write_words

        tokenizer = Tokenizer.load(self.tokenizer.path).starting(self.start_token, needed=True)
        boundaries = Boundaries(tokenizer) if self.word_boundary else None
        texts, scorer = (
            Texts.load(self.stimuli.path),
            self.scorer(tokenizer, boundaries, self.layers),
        )
        scores = score_texts(texts, tokenizer, boundaries, self.spacing, scorer)
        write_words(self.draft(self.words), texts, *scores, self.layers)
        scorer.save(self.draft(self.kept))
        self.draft(self.start_record).write_text(tokenizer.start_name(), encoding="utf-8")


@dataclass(frozen=True, kw_only=True)
class FitTimes(FinalStage, name="reading"):
    """The regression of reading times on one model's surprisals, and a check of their alignment."""

    stimuli: File
    words: File
    layers: list[int]
    scoring: str
    seed: int

    scores = Output(RUN + "/reading.tsv")
    fit = Output(RUN + "/report/reading.npz")
    warnings = Output(RUN + "/report/reading.txt")

    @classmethod
    def serves(cls, run: Run) -> bool:
        return run.kind.has_texts

    @classmethod
    @once
    def plan(cls, run: Run) -> Self:
        scored = ScoreWords.plan(run)
        return cls(
            **run.names,
            stimuli=scored.stimuli,
            words=scored.words,
            layers=scored.layers,
            scoring=scored.scoring,
            seed=run.study.seed,
            needs=Needs.reading(run.survey.items["test"]),
        )

    def run(self) -> None:
        import numpy as np
        import pandas as pd

        from probegrid.behaviour.texts import layer_column
        from probegrid.behaviour.times import FEWEST_WORDS, Regression

        columns = ["surprisal", *map(layer_column, self.layers)]
        bits = pd.read_csv(self.words.path, sep="\t", usecols=columns)[columns].to_numpy(float)
        regression = Regression(Texts.load(self.stimuli.path), self.seed)
        fit = regression.fit(bits, self.layers)
        fit.save(self.draft(self.fit))
        write_scores(self.draft(self.scores), scores := list(fit.scores(self.scoring)))
        found = [
            f"The reading times may be off by one word: they fit better, by {gain:.3f} nats a "
            f"word, if each is given to the word {'after' if shift > 0 else 'before'} its own. "
            "Check the table against its source. Natural Stories' were so until May 2025."
            for shift, gain in regression.better_shifts(bits[:, 0])
        ]
        if not (scores or np.isnan(fit.time).all()):
            found.append(f"Under {FEWEST_WORDS} words have all values, so no regression is fitted.")
        for text in found:
            logging.warning("%s", text)
        self.draft(self.warnings).write_text("".join(f"{t}\n" for t in found), encoding="utf-8")
