"""Every key of the config, with its type, its limits and its default. docs/config.md explains them.

`Config.model_json_schema()` is the JSON schema.
"""

import re
from collections.abc import Sequence
from operator import not_
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    SerializerFunctionWrapHandler,
    Tag,
    model_serializer,
    model_validator,
)

from probegrid.errors import choose
from probegrid.sites import LISTED, RESIDUAL, UNIT

T = TypeVar("T")

PROBE_METRICS = ("accuracy", "v_information", "codelength", "selectivity", "nmi")
NAME = re.compile(r"[^\W_][\w.+-]{0,99}")
NAME_HINT = (
    "a folder name: up to 100 letters, digits, `_`, `.`, `+` and `-`, with a letter or digit first"
)


def _matching(pattern: re.Pattern[str], hint: str) -> AfterValidator:
    def check(text: str) -> str:
        if not pattern.fullmatch(text):
            raise ValueError(f"{text!r} is not allowed. Use {hint}.")
        return text

    return AfterValidator(check)


def _usable_path(text: str) -> str:
    try:
        Path(text).expanduser().resolve()
    except (RuntimeError, ValueError):
        fix = "If a file's name starts with `~`, put `./` before it."
        raise ValueError(f"{text!r} is no usable path. {fix}") from None
    return text


def _unique(values: Sequence[object]) -> Sequence[object]:
    if len(set(values)) < len(values):
        raise ValueError(f"{values} has non-unique elements. List each once.")
    return values


def _flag_or_token(value: object) -> object:
    if value == "" or not isinstance(value, bool | str | None):
        fix = 'Use true, false, or a token in quotes, such as "<|endoftext|>".'
        raise ValueError(f"it is {value!r}. {fix}")
    return value


def _known_colormap(name: str) -> str:
    if name != "viridis":  # Matplotlib is slow to import.
        from matplotlib import colormaps

        if name not in colormaps:
            fix = "Use one of its colour maps, such as viridis, cividis or magma."
            raise ValueError(f"it is {name!r}, which Matplotlib does not have. {fix}")
    return name


Text = Annotated[str, Field(min_length=1)]
PathText = Annotated[Text, AfterValidator(_usable_path)]
Name = Annotated[str, _matching(NAME, NAME_HINT)]
Device = Annotated[
    str, _matching(re.compile(r"auto|cpu|mps|cuda(:[0-9]+)?"), "auto, cpu, cuda, cuda:N or mps")
]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Tolerance = Annotated[float, Field(gt=0, le=0.5)]
Stop = Literal["decided"]
Precision = Literal["float32", "bfloat16"]
Unique = Annotated[list[T], AfterValidator(_unique)]
Filled = Annotated[T, Field(min_length=1)]
# A key with no default. While it is not given it is empty, and is left out of records.
Omitted = Annotated[T, Field(exclude_if=not_)]
Paths = Annotated[
    Filled[Unique[PathText]], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)
]
Answers = Annotated[
    Annotated[str, Tag("[name]")] | Annotated[dict[Text, Filled[list[Text]]], Tag("[words]")],
    Discriminator(lambda value: "[words]" if isinstance(value, dict) else "[name]"),
]
StartToken = Annotated[bool | Text | None, BeforeValidator(_flag_or_token)]
Scoring = Literal["causal", "pll_word_l2r", "pll"]
Column = Annotated[Text, BeforeValidator(lambda v: str(v) if type(v) is int else v)]
NameOrNumber = Annotated[
    Annotated[Annotated[int, Field(ge=1)], Tag("[number]")] | Annotated[Text, Tag("[name]")],
    Discriminator(lambda value: "[number]" if type(value) is int else "[name]"),
]
Role = Omitted[NameOrNumber | None]
# A cell's value, which YAML may have read as a number or a truth value.
Value = Annotated[
    Text, BeforeValidator(lambda v: str(v).lower() if type(v) in (bool, int, float) else v)
]
Values = Annotated[Filled[list[Value]], BeforeValidator(lambda v: v if type(v) is list else [v])]
Regions = Annotated[
    Annotated[Literal["tokens"], Tag("[tokens]")] | Annotated[Filled[Unique[Text]], Tag("[list]")],
    Discriminator(lambda value: "[tokens]" if value == "tokens" else "[list]"),
]
Formulas = Annotated[list[Text], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Predictions = Annotated[
    Annotated[Formulas, Tag("[list]")] | Annotated[dict[Text, Formulas], Tag("[suites]")],
    Discriminator(lambda value: "[suites]" if isinstance(value, dict) else "[list]"),
]


class Keys(BaseModel):
    """A mapping in the config. Values are never converted, and an unknown key is refused."""

    model_config = ConfigDict(
        strict=True, frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"`{key}` is no key here. {choose(str(key), cls.model_fields)}")
        return given


class Model(Keys):
    """An entry of `models`."""

    source: PathText = ""
    name: Omitted[Name] = ""
    revision: Text | None = None
    revisions: Omitted[Filled[Unique[Text]]] = []
    checkpoints: Omitted[Paths] = []
    tokenizer: Omitted[PathText] = ""
    tolerance: Tolerance | None = None
    stop: Stop | None = None
    start_token: StartToken = None
    untrained: bool = False
    trust_remote_code: bool = False

    @model_validator(mode="after")
    def _names_its_weights_once(self) -> "Model":
        if not (self.source or self.checkpoints):
            raise ValueError("`source` is missing. Add it.")
        for key in ("source", "revision", "revisions") if self.checkpoints else ():
            if getattr(self, key):
                hint = " To name their tokenizer, use `tokenizer`." * (key == "source")
                raise ValueError(f"`checkpoints` names the weights. Remove `{key}`.{hint}")
        if self.revision and self.revisions:
            raise ValueError("it has `revision` and `revisions`. List them all in `revisions`.")
        return self


class Mention(Model):
    """A model given as one word: the name or the source of a listed model, or else a source."""


Models = Filled[
    list[
        Annotated[
            Model,
            BeforeValidator(lambda v: Mention(source=v) if v and isinstance(v, str) else v),
        ]
    ]
]


class Size(Keys):
    """The most stimuli in each split."""

    train: Annotated[int, Field(ge=2)] | None = Field(default=None, exclude_if=not_)
    dev: Annotated[int, Field(ge=0)] | None = Field(
        default=None, exclude_if=lambda size: size is None
    )
    test: Annotated[int, Field(ge=2)] | None = Field(default=None, exclude_if=not_)


class Files(Keys):
    """A corpus's file for each split."""

    train: Omitted[PathText] = ""
    dev: Omitted[PathText] = ""
    test: Omitted[PathText] = ""


SuiteFiles = Annotated[
    Annotated[PathText, Tag("[file]")] | Annotated[Files, Tag("[splits]")],
    Discriminator(lambda value: "[splits]" if isinstance(value, dict | Files) else "[file]"),
]


class Columns(Keys):
    """The column of a table that plays each role, by name or by number from 1."""

    good: Role = None
    bad: Role = None
    context: Role = None
    sentence: Role = None
    label: Role = None
    split: Role = None
    item: Role = None
    condition: Role = None
    regions: Omitted[Filled[list[NameOrNumber]]] = []
    critical: Role = None
    prompt: Role = None
    twin: Role = None
    right: Role = None
    wrong: Role = None
    text: Role = None
    word: Role = None
    position: Role = None
    time: Role = None
    frequency: Role = None

    @model_validator(mode="after")
    def _differ(self) -> "Columns":
        roles: dict[str, str] = {}
        for role, column in self.model_dump().items():
            if (other := roles.setdefault(str(column).lower(), role)) != role:
                raise ValueError(f"`{other}` and `{role}` are one column. Name two.")
        return self


class Linear(Keys):
    """The linear probe's settings. `C` is the inverse of the L2 penalty's weight."""

    solver: Literal["lbfgs", "adam"] = "lbfgs"
    C: Annotated[float, Field(gt=0)] = 1
    epochs: Annotated[int, Field(ge=1)] = 40
    batch_size: Annotated[int, Field(ge=1)] = 8
    shuffle: bool = True

    def _idle(self) -> set[str]:
        return {"C"} if self.solver == "adam" else {"epochs", "batch_size", "shuffle"}

    @model_validator(mode="after")
    def _suit_the_solver(self) -> "Linear":
        for key in sorted(self._idle() & self.model_fields_set):
            if self.solver == "adam":
                raise ValueError(f"`solver: adam` trains with no penalty. Remove `{key}`.")
            raise ValueError(f"`{key}` is a setting of Adam. Add `solver: adam`, or remove it.")
        return self

    @model_serializer(mode="wrap")
    def _without_idle_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        idle = self._idle() | ({"solver"} if self.solver == "lbfgs" else set())
        return {key: value for key, value in dump(self).items() if key not in idle}


class Mlp(Keys):
    """The MLP probe's settings. `l2` lists the penalty weights to choose from on dev."""

    units: Annotated[int, Field(ge=1)] = 50
    activation: Literal["sigmoid", "relu"] = "sigmoid"
    l2: Filled[list[Annotated[float, Field(ge=0)]]] = [1e-5, 1e-4, 1e-3, 1e-2]
    epochs: Annotated[int, Field(ge=1)] = 200
    patience: Annotated[int, Field(ge=1)] = 5


class KMeans(Keys):
    """The settings of the clustering of spans."""

    clusters: Annotated[int, Field(ge=2)] = 10
    restarts: Annotated[int, Field(ge=2)] = 10


class OnlineCode(Keys):
    """The settings of the metric `codelength`."""

    shuffles: Annotated[int, Field(ge=1)] = 10


class Example(Keys):
    """One exchange of a few-shot prompt."""

    user: Text
    assistant: Column


class Chat(Keys):
    """A study's `chat`. The reply begins at the column `reply_from`, or with the text `reply`."""

    reply_from: Omitted[Text] = ""
    system: str | None = None
    examples: Omitted[list[Example]] = []
    reply: Omitted[Text] = ""


def _known_component(name: str) -> str:
    if name not in LISTED:
        raise ValueError(f"{name!r} is not allowed. {choose(name, LISTED)}")
    return name


_UNIT_HINT = "a name such as L9H6, MLP9 or MLP9N123, counting from 0"
Units = Filled[Unique[Annotated[str, _matching(UNIT, _UNIT_HINT)]]]
_SENDER = re.compile(f"head|mlp|{UNIT.pattern}")
Senders = Annotated[
    Filled[Unique[Annotated[str, _matching(_SENDER, f"head, mlp or {_UNIT_HINT}")]]],
    BeforeValidator(lambda v: [v] if isinstance(v, str) else v),
]
Members = Annotated[
    Annotated[Literal["all"], Tag("[all]")] | Annotated[Filled[Unique[Column]], Tag("[list]")],
    Discriminator(lambda value: "[list]" if isinstance(value, list) else "[all]"),
]


class Circuit(Keys):
    """An entry of `circuits`: heads, MLPs and neurons, or a `file` of EAP-IG's layout."""

    name: Text
    heads: Omitted[Units] = []
    file: Omitted[PathText] = ""

    @model_validator(mode="after")
    def _is_given_once(self) -> "Circuit":
        if self.heads and self.file:
            raise ValueError("it has `heads` and `file`. Remove one.")
        if not (self.heads or self.file):
            raise ValueError("`heads` is missing. Add it, or a `file`.")
        return self


class Receivers(Keys):
    """The heads, MLPs or neurons at which a path ends, and the heads' input that it reaches."""

    heads: Units
    input: Omitted[Literal["query", "key", "value"] | None] = None

    @model_validator(mode="after")
    def _suit_the_input(self) -> "Receivers":
        has_heads = any(name.startswith("L") for name in self.heads)
        if has_heads and not self.input:
            raise ValueError("`input` is missing. Add query, key or value.")
        if self.input and not has_heads:
            raise ValueError("an MLP has only one input. Remove `input`.")
        return self


class Route(Keys):
    """An entry of `paths`. With `direct`, the MLPs on the way keep their values too."""

    name: Name
    to: Annotated[
        Annotated[Literal["output"], Tag("[output]")] | Annotated[Receivers, Tag("[heads]")],
        Discriminator(lambda to: "[heads]" if isinstance(to, dict | Receivers) else "[output]"),
    ]
    senders: Omitted[Senders] = []
    direct: Omitted[bool] = False


class Search(Keys):
    """An entry of `discover`."""

    over: Literal["edges", "nodes", "neurons", "features"]
    name: Name
    metric: Text = "log_odds"
    steps: Annotated[int, Field(ge=1, le=100)] = 5
    sizes: Omitted[
        Annotated[
            Annotated[Literal["mib"], Tag("[mib]")]
            | Annotated[Filled[Unique[Annotated[int, Field(ge=1)]]], Tag("[list]")],
            Discriminator(lambda value: "[mib]" if value == "mib" else "[list]"),
        ]
    ] = []
    exact: Annotated[int, Field(ge=0)] = 50
    held_out: bool = True
    dictionaries: Omitted[Paths] = []

    @model_validator(mode="after")
    def _has_its_dictionaries(self) -> "Search":
        if self.over == "features" and not self.dictionaries:
            raise ValueError("`dictionaries` is missing. Add a folder, or a name on the hub.")
        if self.over != "features" and self.dictionaries:
            raise ValueError("`dictionaries` is for `over: features`. Remove it.")
        return self


def _searches(given: object) -> object:
    """One word is short for a search over those units, which also name it."""
    entries = given if isinstance(given, list) else [given]
    entries = [{"over": entry} if isinstance(entry, str) else entry for entry in entries]
    return [
        {"name": "search" if type(e.get("over")) is not str else e["over"]} | e
        if isinstance(e, dict)
        else e
        for e in entries
    ]


class Steer(Keys):
    """A study's `steer`. `generate` is a number of tokens."""

    direction: Literal["mean", "probe", "das"] = "mean"
    strengths: Filled[Unique[Annotated[float, Field(ge=-1000, le=1000)]]] = [-1, 0, 0.5, 1, 2]
    generate: Annotated[int, Field(ge=0, le=1000)] = 0

    @model_validator(mode="after")
    def _moves(self) -> "Steer":
        if not any(self.strengths):
            raise ValueError("`strengths` has only 0, which changes nothing. Add another.")
        return self


def _steering(given: object) -> object:
    """A direction's name, or true, is short for the usual strengths."""
    if isinstance(given, bool):
        return {} if given else None
    return {"direction": given} if isinstance(given, str) else given


def _quoted(given: object) -> object:
    if given is None:
        raise ValueError('it is empty, as YAML takes a # for a comment. Use quotes: "#language".')
    return given


class Study(Keys):
    """An entry of `studies`. `complete_config` fills in the defaults that depend on its kind."""

    name: Name
    kind: Text
    template: Omitted[PathText] = ""
    table: Omitted[PathText] = ""
    blimp: Omitted[PathText] = ""
    treebank: Omitted[Paths] = []
    suite: Omitted[SuiteFiles] = ""
    task: Omitted[Text | None] = None
    conditions: Omitted[Annotated[list[Column], Field(min_length=2, max_length=2)] | None] = None
    suites: Omitted[Paths] = []
    texts: Omitted[PathText] = ""
    language: Annotated[Text, Field(exclude_if="en".__eq__)] = "en"
    corpus: Omitted[Text] = ""
    files: Omitted[Files | None] = None
    encoding: Omitted[Text | None] = None
    columns: Omitted[Columns | None] = None
    header: bool | None = Field(None, exclude_if=lambda given: given is None)
    where: Omitted[dict[Column, Values]] = {}
    good_label: Omitted[Value | None] = None
    token_ids: bool | None = Field(None, exclude_if=lambda given: given is None)
    first_word: Annotated[int, Field(ge=0, le=1, exclude_if=lambda number: number == 1)] = 1
    first: Omitted[Literal["good", "bad"] | None] = None
    predictions: Predictions | None = Field(None, exclude_if=lambda given: given is None)
    scoring: Omitted[Scoring | None] = None
    size: Size = Field(default_factory=Size)
    seed: Seed = 0
    split_by: str | None = None
    folds: Omitted[Annotated[int, Field(ge=2)] | None] = None
    models: Models = Field(default=[], exclude=True)
    regions: Omitted[Regions] = []
    layers: Omitted[Filled[Unique[Annotated[int, Field(ge=0)]]]] = []
    probes: Unique[Text] = []
    metrics: Unique[Text] = []
    interventions: Unique[Text] = []
    components: Filled[Unique[Annotated[str, AfterValidator(_known_component)]]] = [RESIDUAL]
    groups: Omitted[dict[Text, Members]] = {}
    window: Annotated[int, Field(ge=1)] = 1
    circuits: Omitted[list[Circuit]] = []
    paths: Omitted[list[Route]] = []
    discover: Omitted[Annotated[list[Search], BeforeValidator(_searches)]] = []
    steer: Omitted[Annotated[Steer | None, BeforeValidator(_steering)]] = None
    transfer: Omitted[Annotated[Text, BeforeValidator(_quoted)]] = ""
    patch_top: Omitted[Annotated[int, Field(ge=1)] | None] = None
    restored: bool = False
    target: Omitted[Text] = ""
    answers: Omitted[Answers] = ""
    both_directions: bool | None = None
    unequal: Literal["drop", "last_token"] = "drop"
    spacing: Literal["natural", "spaces", "exact"] = "natural"
    start_token: StartToken = None
    word_boundary: bool = True
    chat: Annotated[
        Chat | None, BeforeValidator(lambda v: {True: {}, False: None}[v] if type(v) is bool else v)
    ] = None
    smallest_effect: Annotated[float, Field(gt=0)] = 0.05
    bounds: Literal["betting", "bootstrap"] = "betting"
    label: Text = "upos"
    pooling: Literal["first", "mean", "last"] | None = None
    balance: bool = True
    shuffle_labels: bool = False
    linear: Linear = Field(default_factory=Linear)
    mlp: Mlp = Field(default_factory=Mlp)
    kmeans: KMeans = Field(default_factory=KMeans)
    codelength: OnlineCode = Field(default_factory=OnlineCode)

    @property
    def has_prompts(self) -> bool:
        """Whether its rows are prompts with their own answers."""
        return bool(self.columns and self.columns.prompt)

    @property
    def probe_metrics(self) -> list[str]:
        """Those of `metrics` that score the probes. The others score the model's predictions."""
        return [metric for metric in self.metrics if metric in PROBE_METRICS]

    @property
    def is_probed(self) -> bool:
        """Whether it has a probe, and a metric to score it by."""
        return bool(self.probes and self.probe_metrics)


class Style(Keys):
    """How figures look. `font_size` is in points and `width` in inches, else set by the content."""

    dpi: Annotated[int, Field(ge=30, le=1200)] = 200
    font_size: Annotated[float, Field(ge=4, le=40)] = 9
    colormap: Omitted[Annotated[str, AfterValidator(_known_colormap)] | None] = None
    width: Annotated[float, Field(ge=2, le=60)] | None = None
    titles: bool = True

    def colours(self, signed: bool) -> str:
        """The colour map of changes, which may have either sign, or else of levels."""
        return self.colormap or ("RdBu_r" if signed else "viridis")


class Config(Keys):
    """The whole config."""

    models: Models
    studies: Filled[list[Study]]
    plugins: Annotated[
        Unique[PathText], BeforeValidator(lambda v: [v] if type(v) is str else v)
    ] = []
    seed: Seed = 0
    device: Device = "auto"
    precision: Precision = "float32"
    tolerance: Tolerance | None = None
    stop: Stop | None = None
    engine: Literal["tuned", "general"] = "tuned"
    batch_size: Annotated[int, Field(ge=1)] | None = None
    cache_dtype: Literal["float32", "float16"] = "float32"
    corpora: PathText | None = None
    figures: Style = Field(default_factory=Style)
