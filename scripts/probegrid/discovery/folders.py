"""Where a study's dictionaries lie, which planning needs to know without torch."""

from pathlib import Path

from probegrid.errors import UserError

SAE_LENS, SPARSIFY = "sae_weights.safetensors", "sae.safetensors"


def dictionary_folders(name: str) -> list[Path]:
    """Returns each dictionary in a folder, or in `owner/repository/folder` on the hub."""
    root = Path(name).expanduser()
    root = root if root.exists() or not _is_hub_name(name) else _downloaded(name)
    folders = sorted(
        {file.parent for weights in (SAE_LENS, SPARSIFY) for file in root.rglob(weights)}
    )
    if not (found := [folder for folder in folders if (folder / "cfg.json").is_file()]):
        raise UserError(
            f"`dictionaries`: {name} has no folder with a cfg.json beside {SAE_LENS}, as SAELens "
            f"saves them, or beside {SPARSIFY}, as sparsify does. Name a folder that has."
        )
    return found


def _is_hub_name(name: str) -> bool:
    return "/" in name and name[0].isalnum() and not Path(name.partition("/")[0]).exists()


def _downloaded(name: str) -> Path:
    """What is in the cache stays, so that a new commit on the hub changes no result unasked."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

    owner, repository, *inside = name.strip("/").split("/")
    wanted = "/".join([*inside, "*"])
    for cached in (True, False):
        try:
            root = snapshot_download(
                f"{owner}/{repository}", allow_patterns=wanted, local_files_only=cached
            )
        except (HfHubHTTPError, LocalEntryNotFoundError, ValueError):
            continue
        if any((folder := Path(root, *inside)).rglob("*.safetensors")):
            return folder
    raise UserError(
        f"`dictionaries`: {name} is no folder, and could not be fetched from the hub. Check the "
        "name and the connection."
    )
