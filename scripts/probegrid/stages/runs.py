"""A run is one study on one model, with the regions and layers that the study asks of it."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from operator import attrgetter
from typing import Any

from probegrid.config.description import Description
from probegrid.config.kinds import KINDS, Kind
from probegrid.config.schema import Config, Model, Receivers, Study
from probegrid.errors import UserError, choose
from probegrid.interventions.scope import EVERY_TOKEN, Design, Scope
from probegrid.jobs.fingerprints import fingerprint
from probegrid.jobs.hashes import files_hash, remembered
from probegrid.jobs.stage import once
from probegrid.methods.catalogue import Catalogue, catalogue
from probegrid.methods.interface import Method, Products
from probegrid.models.card import Checkpoint, ModelCard
from probegrid.models.commits import moving_name, recorded_revision
from probegrid.models.folder import base_model
from probegrid.models.hub import download_tokenizer
from probegrid.models.source import resolve_model
from probegrid.sites import BY_UNIT, COMPONENTS, IN_ATTENTION, PROBED, RESIDUAL, Site
from probegrid.stages.stimuli import Origin, plan_origins
from probegrid.stimuli.prompts import TARGET
from probegrid.stimuli.survey import Survey
from probegrid.tokens.chat import ChatTemplate
from probegrid.tokens.prompts import position_names
from probegrid.tokens.tokenizer import MAX_TOKENS, Tokenizer
from probegrid.tokens.trials import MASK
from probegrid.tokens.twins import check_lookalikes


@dataclass(frozen=True, eq=False)
class Run:
    """What every stage's `plan` starts from."""

    config: Config
    methods: Catalogue
    study: Study
    model: Model
    card: ModelCard
    origin: Origin
    regions: list[str]  # Those to probe.
    # The regions and groups from which an intervention can reach the target, with their members.
    reachable: dict[str, list[str]]
    layers: list[int]
    untrained: "Run | None" = None  # The same study on this model with random weights.
    notices: list[str] = field(default_factory=list)  # What planning warns of.

    @property
    def names(self) -> dict[str, Any]:
        """The wildcards that every job of this run has."""
        return {"study": self.study.name, "model": self.card.name}

    @property
    def kind(self) -> Kind:
        """The study's entry in the registry."""
        return KINDS[self.study.kind]

    @property
    def survey(self) -> Survey:
        """The size and shape of the stimuli."""
        return self.origin.survey

    @property
    def note(self) -> str:
        """A warning for the figures and the report: a stand-in corpus, or shuffled labels."""
        shuffled = " Labels are shuffled." if self.study.shuffle_labels else ""
        return (self.origin.note + shuffled).strip()

    @property
    def trained(self) -> bool:
        """False for a baseline with random weights, which only probes and a few methods take."""
        return self.card.checkpoint.untrained_seed is None

    @property
    def start_token(self) -> bool | str | None:
        """The study's `start_token`, or else the model's, or else that of the study's suite."""
        said = (self.study.start_token, self.model.start_token, self.survey.start_token)
        return next((choice for choice in said if choice is not None), None)

    @property
    def asked(self) -> list[str]:
        """The study's interventions as the tables name them, such as `path:direct`."""
        names = []
        for method in map(self.methods.intervention, self.study.interventions):
            entries = getattr(self.study, method.key) if method.variants else None
            names += [f"{method.name}:{e.name}" for e in entries] if entries else [method.name]
        return names

    @cached_property
    def interventions(self) -> list[str]:
        """Those that can be done on this model."""
        possible = [m for m in self.asked if self.trained or self.methods.intervention(m).untrained]
        possible = possible if self.reachable else []
        return [name for name in possible if self.scope(name).cells()]

    @property
    def is_answered(self) -> bool:
        """Whether the untouched model's answers are scored, as in a study with nothing else."""
        screens = self.study.kind == "pairs" and not (self.study.is_probed or self.asked)
        return bool(self.interventions) or screens

    @property
    def chat(self) -> ChatTemplate | None:
        """The study's `chat`."""
        if not (chat := self.study.chat):
            return None
        examples = [(example.user, example.assistant) for example in chat.examples]
        return ChatTemplate(chat.reply_from, chat.system, examples, chat.reply)

    @property
    def deciding(self) -> str:
        """The intervention on which verdicts of use rest, if the run has it."""
        return next((m for m in self.interventions if self.methods.intervention(m).decides), "")

    @property
    def metrics(self) -> list[Method]:
        """The study's own metrics of the model's predictions."""
        return [self.methods.metrics[m] for m in self.study.metrics if m in self.methods.metrics]

    @cached_property
    def descriptions(self) -> dict[str, Description]:
        """What the report says of each of the run's probes, interventions and metrics."""
        probes = self.study.probes if self.study.probe_metrics else []
        methods: dict[str, Method] = {name: self.methods.probes[name] for name in probes}
        methods |= {name: self.methods.intervention(name) for name in self.interventions}
        methods |= {metric.name: metric for metric in self.metrics}
        return {n: m.description(self.study, n.partition(":")[2]) for n, m in methods.items()}

    @cached_property
    def units(self) -> dict[str, int]:
        """How many units a block has, for each component that has any."""
        return {name: attrgetter(COMPONENTS[name].counted_by)(self.card) for name in BY_UNIT}

    def scope_of(self, regions: dict[str, list[str]], components: list[str]) -> Scope:
        """Some regions and components, in the run's layers."""
        units = {name: self.units[name] for name in components if name in self.units}
        return Scope(regions, self.layers, components, units)

    @once
    def design(self, name: str) -> Design:
        """The cells and the settings of one of the run's interventions."""
        study, method, regions = self.study, self.methods.intervention(name), self.reachable
        if method.cached or method.edits:
            regions = {region: parts for region, parts in regions.items() if parts != EVERY_TOKEN}
        components = [part for part in study.components if part in method.components]
        scope = self.scope_of(regions, [method.component] if method.component else components)
        # A design may choose other components.
        scope = replace(scope, window=study.window, units=self.units)
        scope = scope if method.regional else Scope({study.target: []}, self.layers)
        variant = name.partition(":")[2]
        return method.design(study, scope, variant, self.card) if method.design else Design(scope)

    def products(self, name: str) -> Products:
        """The files and figures that one of the run's interventions has of its own."""
        declared = self.methods.intervention(name).products
        return declared(self.study, name.partition(":")[2]) if declared else Products()

    def scope(self, name: str) -> Scope:
        """The cells of one of the run's interventions."""
        return self.design(name).scope

    @property
    def probe_label(self) -> str:
        """The annotation that a pairs study's probes predict, if they do not predict its label."""
        given = self.study.target and "label" in self.study.model_fields_set
        return self.study.label.removeprefix("#") if given else ""

    @property
    def fits_labels(self) -> bool:
        """Whether probes or directions are fitted to the items' own labels."""
        study = self.study
        directions = any(self.methods.intervention(name).cached for name in study.interventions)
        probes = study.is_probed and not self.probe_label
        return self.kind.supervised and (directions or probes)

    @property
    def probed(self) -> Scope:
        """The cells of the probes."""
        components: list[str] = [
            component for component in self.study.components if component in PROBED
        ]
        return self.scope_of({region: [region] for region in self.regions}, components)

    @property
    def fitted(self) -> list[str]:
        """The probes that are scored on the test split. Codelength alone needs none."""
        return self.study.probes if set(self.study.probe_metrics) - {"codelength"} else []

    @property
    def cells(self) -> list[Site]:
        """Each region to probe, at each layer of the residual stream."""
        layers = self.layers if RESIDUAL in self.study.components else []
        return [Site(region, layer) for region in self.regions for layer in layers]


def make_runs(config: Config) -> list[Run]:
    """Every study on each of its models. An untrained baseline follows its model."""
    models = {model.name: model for study in config.studies for model in study.models}
    cards = {name: card_of(model) for name, model in models.items()}
    runs, methods = list[Run](), catalogue(config.plugins)
    for study, origin in zip(config.studies, plan_origins(config, methods), strict=True):
        study = study.model_copy(update={"answers": study.answers or origin.survey.answers})
        for model in study.models:
            card = cards[model.name]
            if study.pooling == "first" and card.checkpoint.causal:
                raise UserError(
                    f"Study {study.name}: in {card.name}, a causal model, the first token sees "
                    "nothing of the sentence. Set `pooling` to last or mean, or remove it."
                )
            notices: list[str] = []
            seen = _by_token(origin, card) if study.regions == "tokens" else origin
            regions, reachable = _regions(study, card, seen.survey, notices)
            layers = _layers(study, card)
            run = Run(config, methods, study, model, card, seen, regions, reachable, layers)
            run.notices.extend(notices)
            _check_heads(study, card, methods)
            _check_cells(run)
            sys.stderr.writelines(f"Warning: {notice}\n" for notice in run.notices)
            _check_text(run)
            controlled = any(methods.intervention(name).untrained for name in study.interventions)
            if model.untrained and (study.is_probed or controlled):
                checkpoint = replace(card.checkpoint, untrained_seed=config.seed)
                card = replace(card, name=f"{card.name}-untrained", checkpoint=checkpoint)
                run = replace(run, untrained=replace(run, card=card))
            runs += filter(None, [run, run.untrained])
    return runs


def card_of(model: Model) -> ModelCard:
    """The checkpoint that an entry of `models` names, and its size."""
    revision = recorded_revision(model.source, model.revision)
    trust = model.trust_remote_code
    return resolve_model(
        model.name, model.source, revision, trust, files_hash, model.tokenizer, recorded_revision
    )


def commits_of(runs: Iterable[Run]) -> dict[str, str]:
    """The commit that each branch or tag among the runs' models was taken to stand for."""
    commits = {}
    for run in runs:
        checkpoint = run.card.checkpoint
        commits[moving_name(run.model.source, run.model.revision)] = checkpoint.revision
        if checkpoint.base and (named := base_model(checkpoint.source, checkpoint.folder())):
            commits[moving_name(*named)] = checkpoint.base.revision
    return {name: commit for name, commit in commits.items() if name}


def check_unchanged(checkpoint: Checkpoint) -> None:
    """Raises if a model's folder no longer holds the files that were planned with."""
    if checkpoint.base:
        check_unchanged(checkpoint.base)
    if checkpoint.local:
        entry = Model(source=checkpoint.source, trust_remote_code=checkpoint.trust_remote_code)
        entry = entry.model_copy(update={"tokenizer": checkpoint.tokenizer})
        if card_of(entry).checkpoint.revision != checkpoint.revision:
            raise UserError(f"{entry.source} has changed since this run was planned. Run again.")


def _check_heads(study: Study, card: ModelCard, methods: Catalogue) -> None:
    """Refuses parts of attention that the model is known to lack."""
    inner = [f"`{component}`" for component in study.components if component in IN_ATTENTION]
    inner += [f"`{name}`" for name in study.interventions if methods.intervention(name).edits]
    inner += [f"path {p.name}" for p in study.paths if isinstance(p.to, Receivers) and p.to.input]
    fix = "Remove it, or give that model a study of its own."
    if not card.heads and (asked := [*["`head`"] * ("head" in study.components), *inner]):
        fault = f"the config.json of {card.name} states no attention heads"
        raise UserError(f"Study {study.name}, {asked[0]}: {fault}. {fix}")
    if inner and card.has_custom_attention:
        fault = f"{card.name} has attention code of its own, so only its heads' outputs are seen"
        raise UserError(f"Study {study.name}, {inner[0]}: {fault}. {fix}")


def _check_cells(run: Run) -> None:
    """Refuses a study with no cell, and warns of a method that has none."""
    study, where = run.study, f"Study {run.study.name}"
    if study.circuits and study.answers == "surprisal":
        raise UserError(
            f"{where}: a circuit's sufficiency is a share of the log odds of two answers, and "
            "`answers: surprisal` has one. Set `answers: pair`, or remove `circuits`."
        )
    for key, given in (("label", run.probe_label and study.label), ("transfer", study.transfer)):
        if given and given.removeprefix("#") not in run.survey.annotations:
            known = [f"#{name}" for name in run.survey.annotations]
            fix = choose(given, known) if known else "Add a column whose name begins with `#`."
            raise UserError(f"{where}, `{key}`: it has no annotation {given!r}. {fix}")
    if study.patch_top and not run.survey.items["train"] and run.survey.items["test"] < 4:
        raise UserError(f"{where}: `patch_top` needs pairs to choose on and others to score.")
    if not run.reachable or not (run.asked or study.is_probed):
        return
    fix = "Check `components`, `regions` and `layers`: a block's components start at layer 1."
    if not run.interventions and not (study.is_probed and run.probed.cells()):
        raise UserError(f"{where}: in {run.card.name} there is nothing to measure. {fix}")
    for method in (name for name in run.asked if name not in run.interventions):
        fault = f"{where}: in {run.card.name}, {method} applies to none of the cells"
        run.notices.append(f"{fault}. {fix}")


def _check_text(run: Run) -> None:
    """Refuses a reply that begins at no column, and twins that the model cannot tell apart."""
    study, checkpoint, survey = run.study, run.card.checkpoint, run.survey
    if study.target and study.chat and study.chat.reply_from not in ("", *survey.example):
        column = study.chat.reply_from
        advice = choose(column, survey.example)
        raise UserError(f"Study {study.name}, `chat`: it has no column {column!r}. {advice}")

    pairs, source, intervened = (
        survey.lookalikes,
        str(run.origin.job.source),
        bool(run.interventions),
    )

    def check() -> None:
        tokens = partial(_tokens, checkpoint)
        model = run.card.name
        check_lookalikes(pairs, source, study.target, model, checkpoint.causal, intervened, tokens)

    if pairs:  # Remembered, since it may have to load the tokenizer.
        remembered([pairs, checkpoint, intervened, fingerprint(f"{__name__}:_check_text")], check)


def _tokens(checkpoint: Checkpoint, text: str) -> object:
    tokenizer = _bare_tokenizer(checkpoint)
    return tokenizer.encode(text).ids if tokenizer else text


@cache
def _bare_tokenizer(checkpoint: Checkpoint) -> Tokenizer | None:
    """The checkpoint's tokenizer.json, read without torch. If it has none, a job must check."""
    download_tokenizer(checkpoint)
    if not (path := checkpoint.tokenizer_folder() / "tokenizer.json").exists():
        return None
    return Tokenizer(path.read_text(encoding="utf-8"), None, None, [], MAX_TOKENS)


def _by_token(origin: Origin, card: ModelCard) -> Origin:
    """The origin as one model sees it, with a region for each token of the longest prompt."""

    def longest() -> list[str]:
        if not (tokenizer := _bare_tokenizer(card.checkpoint)):
            raise UserError(
                f"`regions: tokens` needs the tokenizer.json of {card.name}, which has none. Save "
                "its tokenizer again with transformers, or remove the key."
            )
        each = map(tokenizer.encode, origin.survey.prompts)
        ids = ([t for t, w in zip(e.ids, e.words, strict=True) if w is not None] for e in each)
        return [tokenizer.decode([token]).strip() for token in max(ids, key=len)]

    key = [origin.survey.prompts, card.checkpoint, fingerprint(f"{__name__}:_by_token")]
    # In a chat, END is the template's last token, and its others share a region.
    tokens = remembered(key, longest) + ["", ""] * origin.job.recipe.chat
    names = position_names(max(1, len(tokens) - 1))
    example = dict(zip(names[::-1], tokens[::-1], strict=False))
    survey = replace(origin.survey, regions=[*names, TARGET], example=example, sparse=[])
    return replace(origin, survey=survey)


def _regions(
    study: Study, card: ModelCard, survey: Survey, notices: list[str]
) -> tuple[list[str], dict[str, list[str]]]:
    columns = survey.regions
    known, regions, reachable = columns, columns, []
    if study.target:
        cut = columns.index(study.target)
        regions = known = [*columns[:cut], MASK, *columns[cut:]]
        reachable = [region for region in regions if region != study.target]
        if card.checkpoint.causal:
            regions, reachable = columns, columns[:cut]
    groups = _groups(study, known, reachable, card, notices)
    known = [*known, *study.groups]
    chosen = [] if study.regions == "tokens" else study.regions
    wanted = list(chosen or known)
    for group in (group for group in study.groups if group not in wanted):
        fault = f"Study {study.name}: the group {group} is not in `regions`"
        notices.append(f"{fault}, so it gets no cells.")
    for region in tuple(wanted):
        if region not in known:
            advice = choose(region, known)
            raise UserError(f"Study {study.name}, `regions`: it has no {region!r}. {advice}")
        if region in survey.sparse:
            fault = f"Study {study.name}: {region} is empty in all of test or nearly all of train"
            if chosen:
                raise UserError(f"{fault}. Fill it in more pairs, or remove it from `regions`.")
            notices.append(f"{fault}, so it gets no cells.")
            wanted.remove(region)
    if not set(wanted) & {*regions, *study.groups}:
        raise UserError(
            f"Study {study.name}: {card.name} is a causal model, which has no {MASK}. "
            "Add another region to `regions`."
        )
    edited = {
        r: members for r, members in ({r: [r] for r in reachable} | groups).items() if r in wanted
    }
    if study.interventions and not edited:
        fault = (
            f"Study {study.name}: in {card.name}, no intervention on the chosen regions can reach "
            f"{study.target}. Add a region that comes before it to `regions`."
        )
        if not study.is_probed:
            raise UserError(fault)
        notices.append(f"{fault} Only the probes are run.")
    return [region for region in regions if region in wanted], edited


def _groups(
    study: Study, known: list[str], reachable: list[str], card: ModelCard, notices: list[str]
) -> dict[str, list[str]]:
    """Each group that can reach the target, with those of its members that can."""
    groups = {}
    for name, members in study.groups.items():
        where = f"Study {study.name}, group {name}"
        if name in known:
            raise UserError(f"{where}: a region has that name. Give the group another.")
        if members == "all":
            groups[name] = EVERY_TOKEN
            continue
        for member in members:
            if member not in known:
                advice = choose(member, known)
                raise UserError(f"{where}: the study has no region {member!r}. {advice}")
            if member == study.target:
                instead = f"Remove it, or write {MASK} for its place in a masked model."
                raise UserError(f"{where}: {member} is the target, which is not edited. {instead}")
        if own := [member for member in members if member in reachable]:
            groups[name] = own
        else:
            fault = f"{where}: in {card.name} none of its regions comes before {study.target}"
            notices.append(f"{fault}, so it gets no cells.")
    return groups


def _layers(study: Study, card: ModelCard) -> list[int]:
    layers = sorted(study.layers or range(card.blocks + 1))
    if layers[-1] > card.blocks:
        raise UserError(
            f"Study {study.name}, `layers`: {card.name} has layers 0 to {card.blocks}, not "
            f"{layers[-1]}. Remove it, or give that model a study of its own."
        )
    return layers
