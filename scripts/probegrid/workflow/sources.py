"""Where a study's stimuli come from, and a first look at them before any job runs."""

import pkgutil
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from probegrid.config.registry import KINDS, PAIR_SOURCES
from probegrid.stimuli.attractors import companions
from probegrid.stimuli.catalogue import named_corpus
from probegrid.stimuli.joining import join_cells
from probegrid.stimuli.records import SPLITS, Corpus, PairTable, Recipe, Source
from probegrid.stimuli.storage import annotation_names
from probegrid.stimuli.templates import template_files
from probegrid.workflow import needs, stages
from probegrid.workflow.fingerprints import fingerprint
from probegrid.workflow.memo import file_hash, remembered
from probegrid.workflow.plan import Plan, Planned

# The size of a SentEval task, for a corpus that is yet to be downloaded.
_UNSEEN = {"train": 100_000, "dev": 10_000, "test": 10_000}


@dataclass(frozen=True)
class Survey:
    """`items` counts by split, and `words` is a sentence's mean length. All are estimates."""

    regions: list[str]
    items: dict[str, int]
    sentences: int
    words: float
    labels: int
    has_subsets: bool
    example: dict[str, str] = field(default_factory=dict)
    sparse: list[str] = field(default_factory=list)  # Too often empty to be probed.


@dataclass(frozen=True)
class Stimuli:
    """`hashes` has each input file's, by path. `note` labels a stand-in corpus.

    `build` makes the stimuli in this process, and is None until their files are downloaded.
    """

    job: Planned
    survey: Survey
    hashes: dict[str, str]
    note: str
    build: Callable[[], PairTable | Corpus] | None


def plan_stimuli(plan: Plan, study: Mapping[str, Any], corpora: str | None) -> Stimuli:
    kind = KINDS[study["kind"]]
    builder = next((PAIR_SOURCES[key] for key in PAIR_SOURCES if key in study), kind.stimuli)
    name, note = study.get("template") or study.get("corpus", ""), ""
    files, hashes, watched = _own_files(study), {}, []
    if "template" in study:
        watched = list(template_files(name))
    elif "corpus" in study:
        corpus = named_corpus(name, study["kind"])
        note = corpus.stand_in
        for role, remote in corpus.files.items():
            if corpora and (kept := Path(corpora).expanduser() / remote.path).is_file():
                files[role] = kept
            else:
                files[role] = Path(plan.add(stages.DOWNLOAD, [remote.path], vars(remote))["file"])
                hashes[remote.url] = remote.sha256 or remote.git_blob
    elif study["kind"] == "attractors":
        watched = [other for path in files.values() for other in companions(path)]
    present = [path for path in files.values() if not plan.makes(str(path))] + watched
    hashes |= {str(path): file_hash(path) for path in present}

    options = {key: study[key] for key in ("size", "seed", "split_by", *kind.reading)}
    settings = {
        "code": builder,
        "corpus": name,
        "roles": sorted(files),
        "options": options,
        # A file's name tells its format, and is part of its sentences' ids.
        "hashes": [[Path(file).name, own] for file, own in hashes.items()],
    }
    build = None
    if all(path.is_file() for path in files.values()):
        # The answers are only checked here: changing them must not make the stimuli stale.
        checked = options | ({"answers": study["answers"]} if "answers" in study else {})
        code = fingerprint(__name__, builder.partition(":")[0])
        build = partial(_build, builder, Source(name, files), checked)
        key = [settings, checked, hashes, code]
        survey = Survey(**remembered(key, lambda: vars(_survey(build(), study))))
    else:
        counts = _UNSEEN | study["size"]
        survey = Survey([kind.region], counts, sum(counts.values()), 20, 20, "balance" in options)
    inputs = {role: str(files[role]) for role in sorted(files)}
    size = sum(path.stat().st_size for path in files.values() if path.is_file())
    job = plan.add(stages.STIMULI, [study["name"]], settings, inputs, needs.reading(size // 50))
    return Stimuli(job, survey, hashes, note, build)


def _build(code: str, source: Source, options: Mapping[str, Any]) -> PairTable | Corpus:
    return pkgutil.resolve_name(code)(source, Recipe(**options))


def _own_files(study: Mapping[str, Any]) -> dict[str, Path]:
    files = study.get("files") or {key: study[key] for key in ("table", "blimp") if key in study}
    trees = study.get("treebank", [])
    for index, tree in enumerate([trees] if isinstance(trees, str) else trees):
        files[f"treebank{index:03}"] = tree
    return {role: Path(files[role]).expanduser() for role in sorted(files)}


def _survey(stimuli: PairTable | Corpus, study: Mapping[str, Any]) -> Survey:
    annotated = bool(annotation_names(stimuli))
    if isinstance(stimuli, Corpus):
        sentences = stimuli.sentences
        return Survey(
            [KINDS[study["kind"]].region],
            {split: sum(len(s.marks) for s in sentences if s.split == split) for split in SPLITS},
            len(sentences),
            sum(len(s.text.split()) for s in sentences) / len(sentences),
            len({mark.label for s in sentences for mark in s.marks}),
            annotated,
        )
    pairs = stimuli.pairs
    both = stimuli.uses_both(study["both_directions"])
    counts = {split: sum(pair.split == split for pair in pairs) for split in SPLITS}
    counts = {
        s: (1 + both) * min(count, study["size"].get(s, count)) for s, count in counts.items()
    }
    # The example is short, and has a word in as many regions as any has.
    cells = min((p.first.cells for p in pairs[:50]), key=lambda c: (c.count(""), len("".join(c))))
    return Survey(
        list(stimuli.regions),
        counts,
        2 * sum(counts.values()) + counts["test"],
        sum(len(join_cells(pair.first.cells)[0].split()) for pair in pairs) / len(pairs),
        len({twin.label for pair in pairs for twin in (pair.first, pair.second)}),
        annotated,
        dict(zip(stimuli.columns, cells, strict=True)),
        [region for region in stimuli.regions if _is_sparse(stimuli, region, both)],
    )


def _is_sparse(table: PairTable, region: str, both: bool) -> bool:
    column = table.columns.index(region)
    filled = Counter(
        pair.split
        for pair in table.pairs
        for twin in (pair.first, pair.second)[: 1 + both]
        if twin.cells[column]
    )
    return filled["train"] < 2 or filled["test"] < 1
