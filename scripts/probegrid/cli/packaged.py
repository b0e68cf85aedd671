"""The workflow as it is installed: starting a project, and running it."""

import argparse
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from probegrid import snakefile
from probegrid.config.files import read_config
from probegrid.errors import UserError

_LIBRARY = Path(__file__).parents[1]
_NEED_NO_CONFIG = ("--config", "--help", "-h", "--version", "-v")


def init(folder: Path) -> None:
    starters = [_LIBRARY / "data/starter.yaml", snakefile().parent / "examples/own_sentences.csv"]
    copies = [folder / "config.yaml", folder / "sentences.csv"]
    for copy in copies:
        if copy.exists():
            raise UserError(f"{copy} exists, and was left alone. Choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for starter, copy in zip(starters, copies, strict=True):
            shutil.copyfile(starter, copy)
    except OSError as error:
        raise UserError(f"{folder} cannot be written: {error.strerror}. Choose another.") from None
    print(f"Wrote {copies[0]} and {copies[1]}. Next:")
    print(f"  cd {shlex.quote(str(folder))}\n  probegrid check\n  probegrid run")


def run(arguments: Sequence[str]) -> NoReturn:
    """Becomes Snakemake. `--profile slurm` names the packaged profile."""
    _check_config_files(arguments)
    own = list(arguments)
    for index, argument in enumerate(own[:-1]):
        profile = snakefile().parent / "profiles" / own[index + 1]
        if argument == "--profile" and not Path(own[index + 1]).exists() and profile.is_dir():
            own[index + 1] = str(profile)
    # A profile may state the cores itself, and a later `--cores` replaces this one.
    cores = [] if any(a.startswith("--profile") for a in own) else ["--cores", "all"]
    first = ["--quiet", "rules", *cores, "--snakefile", str(snakefile())]
    # Region names are in file names, which Snakemake would write in the locale's encoding.
    os.environ["PYTHONUTF8"] = "1"
    os.execv(sys.executable, [sys.executable, "-m", "probegrid.cli.launcher", *first, *own])


def _check_config_files(arguments: Sequence[str]) -> None:
    """Reads them before Snakemake does, which would meet a fault with a traceback."""
    parser = argparse.ArgumentParser(prog="probegrid run", add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", type=Path, default=[])
    parser.add_argument("--directory", "-d")
    known, others = parser.parse_known_args(arguments)
    for path in known.configfile:
        if path != known.configfile[0] and not path.exists():
            raise UserError(
                f"{path} is no config file. If it is a target, put it before `--configfile`."
            )
        read_config(path)
        try:
            path.read_text(encoding="utf-8")
        except UnicodeDecodeError:
            raise UserError(f"{path}: Snakemake reads only UTF-8. Save it as that.") from None
    given = (
        known.configfile or known.directory or any(a.startswith(_NEED_NO_CONFIG) for a in others)
    )
    if not (given or Path("config.yaml").exists()):
        raise UserError(
            f"{Path.cwd()} has no config.yaml. Start one with `probegrid init .`, "
            "or name one with `--configfile FILE`."
        )
