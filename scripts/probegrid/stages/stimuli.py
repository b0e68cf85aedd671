"""The stages that make a study's stimuli, and the preview of them that planning takes."""

import logging
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import TYPE_CHECKING

from probegrid.config.kinds import KINDS
from probegrid.config.schema import Config, Study
from probegrid.errors import UserError
from probegrid.jobs.fingerprints import fingerprint
from probegrid.jobs.hashes import file_hash, remembered, sha256
from probegrid.jobs.records import is_damaged, read_record
from probegrid.jobs.stage import RESULTS, Code, File, Needs, Output, Stage, outputs_of
from probegrid.methods.catalogue import Catalogue
from probegrid.scores.tidy import write_table
from probegrid.stimuli.attractors import companions
from probegrid.stimuli.catalogue import RemoteFile, download, named_corpus
from probegrid.stimuli.records import Corpus, Dropped, PairTable, Recipe, Source, TableKeys
from probegrid.stimuli.storage import write_stimuli
from probegrid.stimuli.suites.listing import suite_files
from probegrid.stimuli.suites.storage import Suites
from probegrid.stimuli.survey import Survey, guess, survey
from probegrid.stimuli.templates import template_files
from probegrid.stimuli.texts import Texts
from probegrid.usage import captured_warnings

if TYPE_CHECKING:
    from probegrid.stages.runs import Run


@dataclass(frozen=True, kw_only=True)
class Download(Stage, name="download"):
    """One file of a named corpus, checked against its hash."""

    file: str
    remote: RemoteFile
    corpora: str = field(compare=False)  # For the advice, if the download fails.

    local = True
    corpus = Output(RESULTS + "/_corpora/{file}")

    def run(self) -> None:
        download(self.remote, self.draft(self.corpus), self.corpora)


@dataclass(frozen=True, kw_only=True)
class MakeStimuli(Stage, name="stimuli"):
    """A study's stimuli, the same for every model.

    Its files are keyed by their content, which the preview gives. So a renamed table, new line
    endings or an edit to a reader rerun nothing unless the stimuli change.
    """

    study: str
    reader: Code
    source: Source
    recipe: Recipe
    made: dict[str, File]  # Those of the source's files that other jobs write, by role.
    hashes: dict[str, str]  # Of the user's own files, by path.
    contents: dict[str, str] = field(default_factory=dict)  # Unknown below a download.

    local = True
    basis = ""
    stimuli = Output(RESULTS + "/{study}/stimuli.tsv")
    dropped = Output(RESULTS + "/{study}/dropped.tsv")

    @classmethod
    def serves(cls, run: "Run") -> bool:
        return True

    @classmethod
    def finals(cls, runs: "Sequence[Run]") -> Iterable[File]:
        return outputs_of({run.study.name: run.origin.job for run in runs}.values())

    def key_of(self, role: str) -> str:
        return self.contents.get(role) or self.key

    def verify(self) -> None:
        for path, planned in self.hashes.items():
            if file_hash(Path(path)) != planned:
                raise UserError(f"{path} has changed since this run was planned. Run again.")

    def run(self) -> None:
        with captured_warnings(
            shown=not self.contents
        ):  # Planning shows the warnings of what it has read.
            written = _write(self.reader.load()(self.source, self.recipe), self.scratch)
        if self.contents and written != self.contents:
            raise UserError(f"{self.source} has changed since this run was planned. Run again.")


@dataclass(frozen=True)
class Origin:
    """Where a study's stimuli come from. `note` labels a corpus that stands in for another."""

    job: MakeStimuli
    survey: Survey
    note: str
    notices: list[str] = field(default_factory=list)  # The reader's warnings, unless recorded.


def write_dropped(path: Path, dropped: Iterable[Dropped]) -> None:
    """Writes a `dropped.tsv`."""
    write_table(path, ("stimulus", "text", "reason"), ((d.item, d.text, d.reason) for d in dropped))


def preview(job: MakeStimuli) -> PairTable | Corpus | Suites | Texts:
    """The stimuli that the job will make, even if it reads those of a study that has yet to run."""
    with tempfile.TemporaryDirectory() as folder:
        files = dict(job.source.files)
        for role, file in job.made.items():
            if isinstance(file.maker, MakeStimuli):
                files[role] = Path(folder, file.path)
                files[role].parent.mkdir(parents=True, exist_ok=True)
                write_stimuli(preview(file.maker), files[role])
        try:
            return job.reader.load()(replace(job.source, files=files), job.recipe)
        except UserError as error:
            raise UserError(str(error).replace(f"{folder}/", "")) from None


def missing_downloads(job: MakeStimuli) -> bool:
    """Whether a preview must wait for a corpus."""
    return any(not file.path.exists() or is_damaged(file) for file in _downloads(job))


def plan_origins(config: Config, methods: Catalogue) -> list[Origin]:
    """Each study's origin, in the config's order. A study may read another's `stimuli.tsv`."""
    pattern, origins = MakeStimuli.stimuli.patterns[0], dict[str, Origin]()
    makers = {Path(pattern.format(study=study.name)).resolve(): study for study in config.studies}

    def plan(study: Study, readers: tuple[str, ...] = ()) -> Origin:
        if study.name not in origins:
            files, made, readers = _own_files(study), {}, (*readers, study.name)
            for role, path in files.items():
                if (maker := makers.get(path.resolve())) and maker.name not in readers:
                    above = plan(maker, readers).job.stimuli
                    # Any other file there is the user's own, and the plan refuses to replace it.
                    if not path.exists() or _is_ours(above):
                        files[role], made[role] = above.path, above
            origins[study.name] = _origin(study, files, made, config.corpora or "", methods)
        return origins[study.name]

    return [plan(study) for study in config.studies]


def _own_files(study: Study) -> dict[str, Path]:
    files = dict(study.files or {"table": study.table, "blimp": study.blimp, "texts": study.texts})
    files |= {"suite": study.suite} if isinstance(study.suite, str) else dict(study.suite)
    files |= {f"treebank{index:03}": tree for index, tree in enumerate(study.treebank)}
    suites = suite_files(Path(path).expanduser() for path in study.suites)
    files |= {f"suite{index:06}": suite for index, suite in enumerate(suites)}
    return {role: Path(path).expanduser() for role, path in sorted(files.items()) if path}


def _is_ours(stimuli: File) -> bool:
    record = read_record(stimuli.path)
    if record and not stimuli.maker.contents:
        return True
    return file_hash(stimuli.path) in (stimuli.key, record and record.key)


def _origin(
    study: Study, files: dict[str, Path], made: dict[str, File], corpora: str, methods: Catalogue
) -> Origin:
    kind, note, watched = KINDS[study.kind], "", list[Path]()
    if study.template:
        watched += template_files(study.template)
    elif study.corpus:
        corpus = named_corpus(study.corpus, study.kind)
        note = corpus.stand_in
        for role, remote in sorted(corpus.files.items()):
            files[role] = Path(corpora).expanduser() / remote.path
            if not (corpora and files[role].is_file()):
                made[role] = Download(file=remote.path, remote=remote, corpora=corpora).corpus
                files[role] = made[role].path
    elif study.kind == "attractors":
        watched += [other for path in files.values() for other in companions(path)]
    users_files = [path for role, path in files.items() if role not in made] + watched
    learning = [
        method for method in map(methods.intervention, study.interventions) if method.learns
    ]
    probed = study.is_probed
    relabelled = bool(study.target) and "label" in study.model_fields_set
    job = MakeStimuli(
        study=study.name,
        reader=Code.of(next(kind.readers[k] for k, given in study if given and k in kind.readers)),
        source=Source(study.template or study.corpus, files, study.encoding),
        recipe=Recipe(
            size=study.size.model_dump(),
            seed=study.seed,
            split_by=study.split_by,
            folds=study.folds,
            fits=probed or bool(learning),
            fits_labels=(probed and not relabelled) or any(entry.cached for entry in learning),
            target=study.target,
            both_directions=study.both_directions,
            answers=study.answers or None,
            label=study.label,
            balance=study.balance,
            keys=_table_keys(study),
            chat=bool(study.chat),
            language=study.language,
            task=study.task,
            conditions=study.conditions,
            predictions=study.predictions,
            spacing=study.spacing,
        ),
        made=made,
        hashes={str(path): file_hash(path) for path in users_files},
        needs=Needs.reading(sum(path.stat().st_size for path in users_files) // 50),
    )
    if missing_downloads(job):
        guessed = guess(job.recipe, kind.region, study.kind == "attractors")
        return Origin(job, replace(guessed, factorial=study.corpus == "syntaxgym"), note)
    key = [job.key, kind.region, fingerprint(f"{__name__}:_first_look")]
    found, contents, notices = remembered(key, lambda: _first_look(job, kind.region))
    sys.stderr.writelines(f"Warning: Study {study.name}: {notice}\n" for notice in notices)
    # A key must be the same before and after a download, so there it cannot be the content.
    job = replace(job, contents={} if any(_downloads(job)) else contents)
    return Origin(job, Survey(**found), note, notices if job.contents else [])


def _table_keys(study: Study) -> TableKeys:
    given = study.predictions or []
    formulas = chain(*given.values()) if isinstance(given, dict) else given
    named = (name.strip() for text in formulas for name in re.findall(r"%([^%;]+)%", text))
    return TableKeys(
        columns=study.columns.model_dump() if study.columns else {},
        header=study.header,
        where=study.where,
        first=study.first,
        good_label=study.good_label,
        token_ids=study.token_ids,
        first_word=study.first_word,
        exact=study.spacing == "exact",
        compared=tuple(dict.fromkeys(study.conditions or named)),
        scores_only=study.predictions == [],
        encoding=study.encoding,
    )


def _first_look(job: MakeStimuli, region: str) -> tuple[object, dict[str, str], list[str]]:
    """The survey, the hash of each output, and the reader's warnings, to be shown on every run."""
    logging.root.addHandler(kept := BufferingHandler(sys.maxsize))
    try:
        stimuli = preview(job)
    finally:
        logging.root.removeHandler(kept)
    notices = [record.getMessage() for record in kept.buffer if record.levelno >= logging.WARNING]
    with tempfile.TemporaryDirectory() as folder:
        contents = _write(stimuli, Path(folder))
    return asdict(survey(stimuli, job.recipe, region)), contents, list(dict.fromkeys(notices))


def _write(stimuli: PairTable | Corpus | Suites | Texts, folder: Path) -> dict[str, str]:
    write_stimuli(stimuli, folder / "stimuli.tsv")
    write_dropped(folder / "dropped.tsv", stimuli.dropped)
    return {role: sha256(folder / f"{role}.tsv") for role in MakeStimuli.declared}


def _downloads(job: MakeStimuli) -> Iterator[File]:
    for file in job.made.values():
        yield from _downloads(file.maker) if isinstance(file.maker, MakeStimuli) else [file]
