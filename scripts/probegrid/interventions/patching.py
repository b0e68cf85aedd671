"""Scoring trials with each region's states edited in turn."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor

from probegrid.engines.batching import Batcher
from probegrid.engines.interface import Patches
from probegrid.interventions.passes import Pass, Questions
from probegrid.interventions.states import LayerStates
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.trials import Trial


@dataclass(frozen=True)
class Tokens:
    """A region's tokens: their states [token, width] and labels [token], beside the twins'."""

    states: Tensor
    twin_states: Tensor
    labels: Tensor
    twin_labels: Tensor


Edit = Callable[[Tokens], Tensor]


@dataclass(frozen=True)
class Patcher:
    """Outcomes are log P(right answer) and log P(wrong answer), along the last axis."""

    states: LayerStates
    key: AnswerKey
    batcher: Batcher

    def untouched(self, trials: Sequence[Trial]) -> Tensor:
        """The outcomes [trial, 2] with no edit."""
        questions = Questions(trials, self.key, self.states.engine.device)

        def work(batch: slice) -> Tensor:
            passes = questions.passes[batch]
            clean = torch.stack(self.states.own(passes))
            source = self._tensor(range(len(passes)))
            return questions.read(self._logits(passes, clean, source, clean), source + batch.start)

        batches = self.batcher.run([len(p.ids) for p in questions.passes], work)
        return questions.combine(torch.cat([read for _, read in batches])[None])[0]

    def edited(self, trials: Sequence[Trial], edits: Mapping[str, Edit]) -> tuple[Tensor, Tensor]:
        """The outcomes [region, trial, 2], and where they hold [region, trial].

        Elsewhere the edit provably changes nothing, and was not run.
        """
        questions = Questions(trials, self.key, self.states.engine.device)
        counts = Counter(p.index for p in questions.passes)
        trial_of = self._tensor([p.index for p in questions.passes])
        # The factors of one answer are run all or none, and their other batches are not known yet.
        always = self._tensor([counts[p.index] > 1 for p in questions.passes]) > 0

        def work(batch: slice) -> tuple[Tensor, ...]:
            passes = questions.passes[batch]
            own = self.states.own(passes)
            clean, twins = torch.stack(own), self.states.twins(passes, own)
            patched = torch.stack([self._edit(passes, clean, twins, *e) for e in edits.items()])
            changed = (patched != clean).any(-1)
            if self.states.layer == self.states.engine.blocks:
                moved = changed[:, self._tensor(range(len(passes))), self._reads(passes)]
            else:
                moved = changed.any(-1)
            region, source = (moved | always[batch]).nonzero(as_tuple=True)
            read = clean.new_zeros(0, questions.width)
            if len(source):
                logits = self._logits(passes, clean, source, patched[region, source])
                read = questions.read(logits, source + batch.start)
            return region, source + batch.start, read, moved[region, source]

        batches = self.batcher.run([len(p.ids) for p in questions.passes], work, len(edits))
        region, at, read, moved = map(torch.cat, zip(*(b for _, b in batches), strict=True))
        table = read.new_zeros(len(edits), len(questions.passes), questions.width)
        holds = moved.new_zeros(len(edits), len(trials))
        holds[region[moved], trial_of[at[moved]]] = True
        return questions.combine(table.index_put((region, at), read)), holds

    def _edit(
        self, passes: Sequence[Pass], clean: Tensor, twins: list[Tensor], region: str, edit: Edit
    ) -> Tensor:
        starts = list(accumulate(map(len, twins), initial=0))
        places = [
            (index, own, starts[index] + twin, p.trial.own.label, p.trial.twin.label)
            for index, p in enumerate(passes)
            for own, twin in zip(*p.trial.aligned(region, p.slots), strict=True)
        ]
        if not places:
            return clean
        sentence, position, twin_row, labels, twin_labels = self._tensor(places).T
        tokens = Tokens(clean[sentence, position], torch.cat(twins)[twin_row], labels, twin_labels)
        return clean.index_put((sentence, position), edit(tokens))

    def _logits(
        self, passes: Sequence[Pass], clean: Tensor, source: Tensor, patched: Tensor
    ) -> Tensor:
        ids, read = self._tensor([p.ids for p in passes]), self._reads(passes)
        patches = Patches(self.states.layer, ids, clean, read, source, patched)
        return self.states.engine.resume(patches)

    def _reads(self, passes: Sequence[Pass]) -> Tensor:
        return self._tensor([p.trial.own.read(p.filled) for p in passes])

    def _tensor(self, values: Sequence[object]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self.states.engine.device)
