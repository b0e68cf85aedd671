from functools import cache

import pytest

from in_process import Model
from tiny_models import save_tiny_model

WORDS = "The This These the tall boy boys cat cats dog dogs often feeds feed is are am I sleeps"


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A family's model. Three blocks, so that one is neither the first nor the last."""

    @cache
    def model(family):
        folder = tmp_path_factory.mktemp(family)
        return Model(save_tiny_model(folder, family, blocks=3, words=WORDS.split()))

    return model
