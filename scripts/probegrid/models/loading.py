"""Loading a checkpoint as a transformers model."""

from typing import Any

import torch
import transformers

from probegrid.errors import UserError
from probegrid.models.card import Checkpoint


def load_model(checkpoint: Checkpoint) -> Any:
    """The frozen model with its language-model head, in float32 however it was stored."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    auto = (
        transformers.AutoModelForCausalLM
        if checkpoint.causal
        else transformers.AutoModelForMaskedLM
    )
    folder, trust = checkpoint.folder(), {"trust_remote_code": checkpoint.trust_remote_code}
    if not (folder / "config.json").exists():
        raise UserError(
            f"Model {checkpoint.source} is not in {folder}. Download it again with "
            "`snakemake --cores 1 --forcerun fetch_model --until fetch_model`."
        )
    try:
        if checkpoint.untrained_seed is not None:
            config = transformers.AutoConfig.from_pretrained(folder, **trust)
            torch.manual_seed(checkpoint.untrained_seed)
            model, missing = auto.from_config(config, dtype=torch.float32, **trust), []
        else:
            model, report = auto.from_pretrained(
                folder, dtype=torch.float32, output_loading_info=True, **trust
            )
            missing = sorted(report["missing_keys"])
    except Exception as error:  # Each file format and architecture fails in its own way.
        raise UserError(f"Model {checkpoint.source} cannot be loaded: {error}") from None
    if missing:
        raise UserError(
            f"Model {checkpoint.source} cannot be used: the checkpoint lacks {len(missing)} of its "
            f"weights, such as {missing[0]}, which would be random. Choose a checkpoint with its "
            "language-model head."
        )
    model.config.use_cache = False
    return model.eval().requires_grad_(False)
