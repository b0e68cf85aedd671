"""The forward passes that score some trials' answers, and how their outputs combine.

An answer of several tokens follows the chain rule, left to right. A masked model gets one mask a
token, and the masks are filled in turn. A causal model's answer may end in a word boundary, which
is one more factor.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.trials import Prompt, Trial

# So many log-probabilities are still in the processor's cache when the answers are looked up.
_CACHED_LOGITS = 2**19


@dataclass(frozen=True)
class Readout(AnswerKey):
    """The answers, and further `metrics` of the prediction of the target's first token.

    Each takes log-probabilities [row, vocabulary] and the rows' items, and returns values [row].
    With `likeliest`, a set of answers counts by its best one, and not by their sum.
    """

    likeliest: bool = False
    metrics: Mapping[str, Callable[[Tensor, Tensor], Tensor]] = field(default_factory=dict)


def metrics_of(key: AnswerKey) -> Mapping[str, Callable[[Tensor, Tensor], Tensor]]:
    """Returns what is read besides the answers. Engines give its values after theirs."""
    return key.metrics if isinstance(key, Readout) else {}


@dataclass(frozen=True)
class Pass:
    """It predicts the token after `filled` in an answer of `slots` tokens.

    `columns` are the outputs that it is asked for: token ids, or below zero a set of tokens.
    After an answer's last token, a column below zero is a `Boundary`.
    """

    index: int  # Of the trial, among those that are scored together.
    trial: Trial
    slots: int
    filled: tuple[int, ...]
    columns: list[int] = field(default_factory=list)

    @property
    def ids(self) -> tuple[int, ...]:
        """The model's input."""
        return self.trial.own.context(self.slots, self.filled)

    def context_of(self, twin: Prompt) -> tuple[int, ...]:
        """Returns the input that gives a twin's values. A causal one's ends before the target."""
        return twin.context(self.slots, () if twin.mask is None else self.filled)


@dataclass(frozen=True)
class _WordEnds:
    """The columns that ask for the probability that a word ends."""

    asked: Tensor  # [pass, column]: whether it is such a column
    boundary: Tensor  # [pass]: a row of `members`
    members: (
        Tensor  # [boundary, token]: whether it is of that boundary. The last token is no token.
    )
    longer: Tensor  # [pass, column]: a token by which a longer answer goes on, or −1

    @classmethod
    def of(cls, passes: Sequence[Pass], key: AnswerKey, columns: Tensor) -> "_WordEnds | None":
        """None if no pass has such a column."""
        if not (key.boundaries and any(p.filled and min(p.columns) < 0 for p in passes)):
            return None
        counts = columns.new_tensor([len(p.columns) if p.filled else 0 for p in passes])
        real = torch.arange(columns.shape[1], device=columns.device) < counts[:, None]
        size = max(int(columns.max()), *(max(tokens) for tokens in key.boundaries.values())) + 2
        members = real.new_zeros(1 - min(key.boundaries), size)
        for kind, tokens in key.boundaries.items():
            members[-kind, tokens] = True
        boundary = -(columns * real).amin(1).clamp(max=0)
        longer = torch.where(real, columns.clamp(min=-1), -1)
        return cls(real & (columns < 0), boundary, members, longer)

    def read(self, logs: Tensor, passes: Tensor, others: Tensor) -> Tensor:
        """`others` [row, column], with those columns filled in from `logs` [row, vocabulary]."""
        rows = self.boundary[passes].nonzero()[:, 0]
        members = self.members[self.boundary[passes[rows]]]
        members[torch.arange(len(rows), device=rows.device)[:, None], self.longer[passes[rows]]] = 0
        kept = logs[rows, : members.shape[1] - 1].masked_fill(~members[:, :-1], -torch.inf)
        ended = logs.new_zeros(len(logs)).index_put((rows,), kept.logsumexp(-1))
        return torch.where(self.asked[passes], ended[:, None], others)


class Questions:
    """The passes of some trials, sorted by length."""

    def __init__(self, trials: Sequence[Trial], key: AnswerKey, device: torch.device) -> None:
        self._trials, self._device = len(trials), device
        self._listed: list[list[int]] = []
        self._likeliest = isinstance(key, Readout) and key.likeliest
        self._chains: dict[int, list[tuple[int, ...]]] = {}
        found: dict[tuple[int, int, tuple[int, ...]], Pass] = {}
        factors = []
        sides: list[int] = []
        for index, trial in enumerate(trials):
            for side, choice in enumerate(key.choices[trial.item]):
                for answer in self._answers(key, choice):
                    slots = 1 if trial.own.mask is None else len(answer)
                    for done, column in enumerate(answer):
                        name = (index, slots, answer[:done])
                        own = found.setdefault(name, Pass(index, trial, slots, answer[:done]))
                        factors.append((name, len(own.columns), len(sides)))
                        own.columns.append(column)
                    sides.append(2 * index + side)
        names = sorted(found, key=lambda name: len(found[name].ids))
        place = {name: position for position, name in enumerate(names)}
        self.passes = [found[name] for name in names]
        self._metrics, asked = metrics_of(key), max(len(each.columns) for each in self.passes)
        self.width = asked + len(self._metrics)
        padded = [each.columns + [0] * (asked - len(each.columns)) for each in self.passes]
        # Each trial's first pass, which predicts the first token of the right answer.
        self._firsts = [*{name[0]: place[name] for name in reversed(found)}.values()][::-1]
        self._item_of = self._tensor([-1] * len(names))
        self._item_of[self._firsts] = self._tensor([trial.item for trial in trials])
        self._columns = self._tensor(padded)
        widest = max(map(len, self._listed), default=0)
        # [set, member], with −1 past a set's end.
        self._sets = self._tensor([s + [-1] * (widest - len(s)) for s in self._listed])
        self._word_ends = _WordEnds.of(self.passes, key, self._columns)
        # Passes are combined on the CPU, since not every device has float64.
        self._factors = torch.tensor([place[name] * self.width + at for name, at, _ in factors])
        self._answer_of = torch.tensor([answer for *_, answer in factors])
        self._side_of = torch.tensor(sides)
        self._trial_of = torch.tensor([each.index for each in self.passes])
        # For each pass, whether its trial has others.
        self.several = (self._trial_of.bincount()[self._trial_of] > 1).to(device)

    def read(self, logits: Tensor, passes: Tensor) -> Tensor:
        """The log-probabilities [row, column] that each row's pass is asked for."""
        whole = self._metrics or self._device.type != "cpu"
        rows = max(1, len(logits) if whole else _CACHED_LOGITS // logits.shape[1])
        return torch.cat([*map(self._read, logits.split(rows), passes.split(rows))])

    def read_in_parts(self, logits: Iterable[Tensor], passes: Tensor) -> Tensor:
        """As `read`, for logits that come some rows at a time."""
        found, done = [], 0
        for part in logits:
            found.append(self.read(part, passes[done : (done := done + len(part))]))
        return torch.cat(found)

    def _read(self, logits: Tensor, passes: Tensor) -> Tensor:
        logs, columns = logits.log_softmax(-1), self._columns[passes]
        asked = logs.gather(1, columns.clamp(min=0))
        if self._listed:
            row, column = (columns < 0).nonzero().T
            members = self._sets[(-1 - columns[row, column]).clamp(max=len(self._sets) - 1)]
            each = logs[row[:, None], members].masked_fill(members < 0, -torch.inf)
            pooled = each.amax(-1) if self._likeliest else each.logsumexp(-1)
            asked = asked.index_put((row, column), pooled)
        asked = self._word_ends.read(logs, passes, asked) if self._word_ends else asked
        if not self._metrics:
            return asked
        measured, items = logs.new_zeros(len(logs), len(self._metrics)), self._item_of[passes]
        if (first := items >= 0).any():
            values = [metric(logs[first], items[first]) for metric in self._metrics.values()]
            measured[first] = torch.stack(values, 1).to(measured)
        return torch.cat([asked, measured], 1)

    def combine(self, read: Tensor) -> Tensor:
        """From [cell, pass, column] to [cell, trial, …]: log P(right), log P(wrong), metrics."""
        factors = read.cpu().flatten(1)[:, self._factors].double()
        answers = factors.new_zeros(len(read), len(self._side_of))
        answers = answers.index_add(1, self._answer_of, factors)
        sides = factors.new_zeros(len(read), 2 * self._trials)
        index = self._side_of.expand_as(answers)
        top = sides.scatter_reduce(1, index, answers.detach(), "amax", include_self=False)
        total = sides.index_add(1, self._side_of, (answers - top.gather(1, index)).exp())
        total = total.clamp(max=1) if self._likeliest else total
        measured = read[..., self._columns.shape[1] :].cpu()[:, self._firsts]
        return torch.cat([(total.log() + top).unflatten(1, (-1, 2)), measured], -1)

    def by_trial(self, values: Tensor) -> Tensor:
        """Returns the sum [cell, trial] of `values` [cell, pass] over each trial's passes."""
        values = values.cpu()
        return values.new_zeros(len(values), self._trials).index_add(1, self._trial_of, values)

    def _answers(self, key: AnswerKey, choice: int) -> list[tuple[int, ...]]:
        """A set's answers, with all those of one token merged into one column."""
        if choice not in self._chains:
            singles = [answer[0] for answer in key.sets[choice] if len(answer) == 1]
            chains = [tuple(answer) for answer in key.sets[choice] if len(answer) > 1]
            if len(singles) > 1:
                self._listed.append(singles)
                singles = [-len(self._listed)]
            self._chains[choice] = [*chains, *((column,) for column in singles)]
        return self._chains[choice]

    def _tensor(self, values: Sequence[object]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self._device)
