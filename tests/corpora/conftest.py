import pytest

from probegrid.stimuli.catalogue import named_corpus
from probegrid.stimuli.records import Source


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def public(shared):
    def source(name, kind):
        files = named_corpus(name, kind).files
        return Source(name, {role: shared / "data" / file.path for role, file in files.items()})

    return source
