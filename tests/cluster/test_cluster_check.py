"""`make test-cluster` leaves another Slurm alone, and can tell tables apart."""

import math

import pytest

from cluster.compare_runs import largest_difference
from cluster.one_node import one_node_slurm

TABLE = b"region\tvalue\tlow\nSUBJ\t0.5\t\nMASK\t0.25\t0.1\n"


def test_an_existing_slurm_config_is_left_as_it_is(tmp_path):
    config = tmp_path / "slurm.conf"
    config.write_text("ClusterName=theirs\n")
    with pytest.raises(SystemExit, match="already set up"), one_node_slurm(tmp_path / "d", config):
        pass
    assert config.read_text() == "ClusterName=theirs\n"
    assert list(tmp_path.iterdir()) == [config]


@pytest.mark.parametrize(
    ("other", "gap"),
    [
        ({"a": TABLE}, 0),
        ({"a": TABLE.replace(b"0.25", b"0.251")}, 0.001),
        ({"a": TABLE.replace(b"MASK", b"VERB")}, math.inf),
        ({"a": TABLE.replace(b"0.1\n", b"\n")}, math.inf),
        ({"a": TABLE + b"OBJ\t0\t0\n"}, math.inf),
        ({"a": TABLE, "b": TABLE}, math.inf),
    ],
)
def test_largest_difference(other, gap):
    assert largest_difference({"a": TABLE}, other) == pytest.approx(gap)
