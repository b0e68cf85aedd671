from functools import cache

import pytest
from huggingface_hub import snapshot_download
from transformers import AutoTokenizer

from in_process import Model
from tiny_models import FAMILIES, save_tiny_model

WORDS = "The the boy boys cat cats is are feeds feed sleeps sleep tall often and"


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """A tiny model by its family, or the tokenizer of a real one by its name."""

    @cache
    def get(name):
        if name in FAMILIES:
            return Model(save_tiny_model(tmp_path_factory.mktemp(name), name, words=WORDS.split()))
        found = Model(name)
        if not (found.checkpoint.folder() / "tokenizer_config.json").exists():
            patterns = ["*.json", "*.txt"]
            snapshot_download(name, revision=found.checkpoint.revision, allow_patterns=patterns)
        return found

    return get


@pytest.fixture(scope="session")
def reference(model):
    """The model's Hugging Face tokenizer."""
    return cache(lambda name: AutoTokenizer.from_pretrained(model(name).checkpoint.folder()))
