"""The HDF5 caches say what they are, and no other file is read as one."""

import h5py
import numpy as np
import pytest

from in_process import ORIGIN, align, table_of, write_caches
from probegrid.activations.cache import open_cache, writing_caches
from probegrid.activations.extraction import check_disk, extract
from probegrid.errors import UserError
from tiny_models import WIDTH

TABLE = table_of("ADJ SUJÉT VERB", ("é: |The man|is", "b: |The men|are"))


@pytest.fixture
def source(tiny):
    return tiny("bert").engines()["tuned"], align(TABLE, tiny("bert").tokenizer)


@pytest.fixture
def paths(source, tmp_path):
    return write_caches(tmp_path, *source, WIDTH)


def states_in(path):
    with open_cache(path) as cache:
        return cache.states(slice(None))


def test_plain_h5py_can_tell_what_each_row_is(paths):
    with h5py.File(paths[2]) as file:
        stated = ORIGIN | {"format": "probegrid activations", "format_version": 1, "layer": 2}
        assert {name: file.attrs[name] for name in stated} == stated
        regions = ["SUJÉT"] * 4 + ["VERB", "MASK"] + [""] * 14
        assert file["region"].asstr()[:].tolist() == regions
        assert file["token"][:].tolist() == [1, 2, 3, 4, 5, 5, *range(7), *range(7)]
        for column, value in {"stimulus": "0", "label": "é", "split": "test"}.items():
            assert set(file[column].asstr()[:]) == {value}
        assert file["states"].shape == (20, WIDTH)


def test_a_region_that_is_always_empty_has_no_rows(paths):
    with open_cache(paths[0]) as cache:
        assert cache.regions == ["ADJ", "SUJÉT", "VERB", "MASK"]
        assert cache.states(cache.run("ADJ")).shape == (0, WIDTH)


def test_half_precision_is_read_as_float32(source, paths, tmp_path_factory):
    halves = write_caches(tmp_path_factory.mktemp("half"), *source, WIDTH, dtype="float16")
    assert states_in(halves[3]).dtype == np.float32
    np.testing.assert_array_equal(states_in(halves[3]), states_in(paths[3]).astype(np.float16))


def test_an_interrupted_extraction_is_refused_until_it_is_resumed(source, paths):
    (engine, tokenised), expected = source, states_in(paths[3])
    layout, engine.batch_size = tokenised.rows.finish(), 1

    def write(start, stop=None):
        arguments = paths, layout, tokenised.items, WIDTH, "float32", ORIGIN
        with writing_caches(*arguments, resume=start > 0) as layers:
            for done in extract(engine, layout, layers, start):
                if done == stop:
                    raise InterruptedError

    with pytest.raises(InterruptedError):
        write(0, stop=1)
    with pytest.raises(UserError, match="is not a whole activation cache"):
        states_in(paths[3])
    write(1)
    np.testing.assert_allclose(states_in(paths[3]), expected, atol=1e-5)


def set_attribute(name, value):
    def change(path):
        with h5py.File(path, "r+") as file:
            file.attrs[name] = value

    return change


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.write_bytes(b""), "is truncated, or is no HDF5 file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "is truncated"),
        (lambda path: path.write_text("pair\tlabel\n"), "is no HDF5 file"),
        (lambda path: h5py.File(path, "w").close(), "is not a whole activation cache"),
        (set_attribute("format_version", 2), "a later version"),
        (set_attribute("layer", 2), r"another extraction \(layer 2 of tiny"),
        (set_attribute("key", "other"), "another extraction"),
    ],
)
def test_a_damaged_or_foreign_cache_is_refused(paths, damage, message):
    damage(paths[1])
    with pytest.raises(UserError, match=message + ".*Rebuild it"), open_cache(paths[1], 1, "k"):
        pass


def test_caches_that_would_fill_the_disk_are_refused(tmp_path):
    with pytest.raises(UserError, match="cache_dtype: float16"):
        check_disk(tmp_path, 10**18)
