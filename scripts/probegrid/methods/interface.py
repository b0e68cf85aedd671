"""What a method declares. Ours and a user's are functions with one of these decorators.

Planning reads the declarations, so a built-in method imports torch only inside its functions.
"""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, overload

from probegrid.config.description import Description, Sentence
from probegrid.interventions.scope import Design, Scope
from probegrid.sites import LISTED, PROBED

if TYPE_CHECKING:
    from probegrid.config.schema import Study
    from probegrid.engines.treatments import Donor
    from probegrid.interventions.fitting import Training
    from probegrid.models.card import ModelCard

Function = TypeVar("Function", bound=Callable[..., Any])
Decorator = Callable[[Function], Function]


@dataclass(frozen=True, kw_only=True)
class Method:
    """What every kind of method says of itself. A metric says no more."""

    name: str
    code: str  # As `module:function`, or `file.py:function`.
    sentence: str  # The first paragraph of its docstring.
    title: str = ""  # How a sentence names it, if not as the config does.
    cites: Sequence[str] = ()
    caveat: "str | Callable[[Study, str], str]" = ""
    reads: Sequence[str] = ()  # Files that it opens. A change to one reruns it.
    # Gives its sentences in place of `sentence`, if they depend on the study or the variant.
    describe: "Callable[[Study, str], list[Sentence]] | None" = None

    def description(self, study: "Study", variant: str = "") -> Description:
        """Returns what the report says of it in a study."""
        sentences = [(self.sentence, list(self.cites))] if self.sentence else []
        if self.describe:
            sentences += self.describe(study, variant)
        caveat = self.caveat if isinstance(self.caveat, str) else self.caveat(study, variant)
        return Description(f"{self.title or self.name} {variant}".strip(), sentences, caveat)


@dataclass(frozen=True, kw_only=True)
class ProbeMethod(Method):
    """`settings` is the study's key that has the probe's options."""

    settings: str = ""
    supervised: bool = True


class Drawing(NamedTuple):
    """A method's own figure, with its code in `probegrid.figures`, drawn from scores or claims."""

    name: str
    code: str
    of_claims: bool = False


class Products(NamedTuple):
    """A method's own files in a run's `folder`, and the figures that are drawn from them.

    Its `Outcomes` bring their text.
    """

    files: Sequence[str] = ()
    figures: Sequence[Drawing] = ()
    folder: str = ""


@dataclass(frozen=True, kw_only=True)
class Intervention(Method):
    """An edit at a site or, if `whole`, an experiment that takes all layers in one job."""

    # What it does. `fit` takes every site's training data, and returns what each site's edit gets.
    fit: "Callable[[Iterable[Training]], Sequence[Any]] | None" = None
    donor: "Callable[[Training], Donor | None] | None" = None  # If it is not the twin.
    edits: str = ""  # The component that it changes, if that is not its cells'.
    contrastive: bool = False  # It changes nothing where the values are the twin's.
    whole: bool = False
    # What it needs.
    learns: bool = False  # From training pairs, so a table that is all test needs `folds` for it.
    cached: bool = False  # It reads each site's cache or probe, and so needs named regions.
    probe: str = ""
    trains: bool = False  # Through the model.
    attributes: bool = False  # It takes one gradient at all of its cells.
    # How many gradients it takes of each item at once, at every token and layer.
    gradients: "Callable[[Design], int] | None" = None
    untrained: bool = False  # It is run on a model's baseline with random weights too.
    answers: str = ""  # In place of the study's.
    control: str = ""  # A method that is run beside it.
    # The name of the direction that it fits, as a point [label, width] for each label. Those are
    # what `fit` returns, or the first of what it does.
    direction: str = ""
    # Which cells it has.
    components: Sequence[str] = LISTED  # Those of the study's that it takes,
    component: str = ""  # or the only one that it has.
    regional: bool = True
    key: str = ""  # The study's key that asks for it, if it is not listed by name.
    variants: bool = False  # It runs once for each entry of that key, as `<name>:<entry's name>`.
    # Given its variant, it may refuse a model that lacks what the study names.
    design: "Callable[[Study, Scope, str, ModelCard], Design] | None" = None
    # What it measures: one of the kinds of `Outcomes`. Verdicts rest on the method that `decides`.
    outcome: str = "patched"
    decides: bool = False
    # How it is shown. `findings` takes its `Evidence`, and yields sentences and tables.
    maps: bool = True
    figure: Drawing | None = None
    products: "Callable[[Study, str], Products] | None" = None
    findings: Callable[..., Iterable[Any]] | None = None
    heading: str = ""


def declaration(function: Callable[..., Any]) -> Any:
    """Returns what a decorator has declared of the function, or None."""
    return getattr(function, "__dict__", {}).get("probegrid_method")


def code_of(function: Callable[..., Any]) -> str:
    """Returns the function's name as `module:function`."""
    return f"{function.__module__}:{function.__name__}"


def _declaring(kind: type[Method], function: Function | None, **declared: Any) -> Any:
    def declare(function: Function) -> Function:
        paragraph = (inspect.getdoc(function) or "").partition("\n\n")[0]
        given: dict[str, Any] = {"name": function.__name__, "code": code_of(function)}
        given["sentence"] = " ".join(paragraph.split()).removesuffix(".")
        vars(function)["probegrid_method"] = kind(**given | declared)
        return function

    return declare(function) if function else declare


@overload
def intervention(function: Function, /) -> Function: ...
@overload
def intervention(**declared: Any) -> Decorator: ...
def intervention(function: Any = None, /, **declared: Any) -> Any:
    """Declares `function(site)`, which returns the new values [token, width] of `Activations`.

    With `fit`, it is `function(site, fitted)`, where `fitted` is what `fit(train)` returned for
    that site's `Training`. `fit_together` takes every site's at once, and returns a list. The other
    keywords are the fields of `Intervention`.
    """
    fit, together = declared.pop("fit", None), declared.pop("fit_together", None)
    if fit or together:
        each = together or (lambda trainings: [fit(training) for training in trainings])
        declared = {"fit": each, "learns": True, "cached": True, "components": PROBED} | declared
    return _declaring(Intervention, function, **declared)


def experiment(**declared: Any) -> Decorator:
    """Declares a function from an `Experiment` to its `Outcomes`, such as path patching."""
    return _declaring(Intervention, None, whole=True, **declared)


@overload
def probe(function: Function, /) -> Function: ...
@overload
def probe(**declared: Any) -> Decorator: ...
def probe(function: Any = None, /, **declared: Any) -> Any:
    """Declares `function(train)`, which fits a classifier to `train.values` and `train.labels`.

    It returns a `Probe`, a fitted scikit-learn classifier, or a function from values [example,
    width] to each label's logit [example, label].
    """
    return _declaring(ProbeMethod, function, **declared)


@overload
def metric(function: Function, /) -> Function: ...
@overload
def metric(**declared: Any) -> Decorator: ...
def metric(function: Any = None, /, **declared: Any) -> Any:
    """Declares `function(output)`, which returns a number [item] for each row of a `Prediction`."""
    return _declaring(Method, function, **declared)


def no_donor(train: "Training") -> None:
    """As `donor`, for an edit that never reads `site.twin`. Then no twin is run."""
