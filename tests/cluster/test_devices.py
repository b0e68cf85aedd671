"""Choosing and sharing GPUs, with stand-ins for what torch says of them."""

import threading
import weakref

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cluster import compare_devices
from in_process import Model, Study, table_of
from probegrid import devices
from probegrid.devices import DeviceLease, Gpu, Placement, allot, find_gpus
from probegrid.engines.treatments import Patch
from probegrid.errors import UserError
from probegrid.methods.interchange import interchange
from probegrid.models.pretrained import map_model
from probegrid.models.spread import device_map
from probegrid.sites import Site
from tiny_models import save_tiny_model

GPUS = [Gpu(f"cuda:{index}", "H100", 80_000) for index in range(8)]
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nFor debugging"


@pytest.fixture
def machine(monkeypatch):
    """Takes each GPU's free MB, or its fault. Gives the calls that would change torch's state."""
    calls, ones = [], torch.ones

    def machine(*gpus):
        def on_gpu(*shape, device):
            if isinstance(fault := gpus[torch.device(device).index], str):
                raise RuntimeError(fault)
            return ones(*shape)

        answers = {
            "is_available": lambda: bool(gpus),
            "device_count": lambda: len(gpus),
            "get_device_name": lambda index: "H100",
            "mem_get_info": lambda index: (gpus[index] * 2**20, 80_000 * 2**20),
            "memory_reserved": lambda index: 0,
            "set_device": calls.append,
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, answer)
        monkeypatch.setattr(torch, "ones", on_gpu)
        return calls

    monkeypatch.setenv("PROBEGRID_GPUS", "[null, []]")
    return machine


@pytest.mark.parametrize(
    ("asked", "gpus", "message"),
    [
        ("cuda", [], "finds no GPU"),
        ("cuda:2", [80_000] * 2, "finds only cuda:0, cuda:1. It counts from 0"),
        ("auto", [NO_KERNEL], r"cannot use cuda:0 \(H100\): CUDA error: no kernel .* device\. "),
        ("cuda:1", [80_000, NO_KERNEL], "cannot use cuda:1"),
        ("cuda", [100], "its memory is full"),
        ("mps", [], "finds no Apple GPU"),
    ],
)
def test_a_device_that_cannot_be_used_is_refused(machine, monkeypatch, asked, gpus, message):
    machine(*gpus)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(UserError, match=message):
        find_gpus(asked)


def test_the_gpus_that_work_are_taken(machine, caplog):
    machine(NO_KERNEL, 80_000, 80_000)
    assert find_gpus("auto") == find_gpus("cuda") == GPUS[1:3]
    assert "cannot use cuda:0" in caplog.text
    assert (find_gpus("cuda:2"), find_gpus("cpu")) == ([GPUS[2]], [])
    machine()
    assert (find_gpus("auto"), str(DeviceLease().take("auto", 10**6))) == ([], "cpu")


def test_an_apple_gpu_is_a_device(machine, monkeypatch):
    calls = machine()
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: 12_000 * 2**20)
    placement = DeviceLease().take("mps", 5000)
    assert (placement.device, placement.fits, calls) == ("mps", True, [])


@pytest.mark.parametrize(
    ("weights_mb", "gpus", "taken"),
    [(500, 8, 1), (70_000, 8, 1), (141_000, 8, 2), (282_000, 8, 4), (282_000, 2, 1)],
)
def test_a_model_takes_as_few_gpus_as_hold_it(weights_mb, gpus, taken):
    assert len(allot(weights_mb, GPUS[:gpus])) == taken


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.integers(3000, 90_000), min_size=1, max_size=4),
    st.lists(st.integers(0, 150_000), min_size=1, max_size=8),
)
def test_weights_that_the_gpus_can_hold_are_given_room(free, jobs):
    gpus = [Gpu(f"cuda:{index}", "", memory) for index, memory in enumerate(free)]
    for weights_mb in jobs:
        taken = allot(weights_mb, gpus, busy=gpus[:1])
        placed = Placement({gpu: gpu.free_mb for gpu in taken}, weights_mb)
        if placed.fits:
            assert weights_mb + len(taken) * placed.for_batches <= sum(placed.memory_mb.values())
        else:
            assert len(taken) == 1
            assert weights_mb > 0.95 * sum(memory - 2600 for memory in free)


def test_batches_get_what_the_weights_leave():
    light, heavy = (Placement({GPUS[0]: 80_000}, own).for_batches for own in (0, 60_000))
    assert light - heavy == 60_000


def test_jobs_take_a_gpu_each_and_then_wait(machine, tmp_path):
    calls = machine(80_000, 80_000)
    devices.lend(GPUS[:2], tmp_path)
    *leases, last = (DeviceLease() for _ in range(3))
    found = [lease.take("auto", 30_000).device for lease in leases]
    assert found == calls == ["cuda:0", "cuda:1"]
    waiting = threading.Thread(target=last.take, args=("auto", 30_000), daemon=True)
    waiting.start()
    waiting.join(0.1)
    assert last.placement is None
    leases[0].leave()
    waiting.join(30)
    assert str(last.placement) == "cuda:0 (H100)"


def test_a_jobs_second_engine_stays_on_the_first_ones_gpu(machine, tmp_path):
    machine(80_000, 80_000)
    devices.lend(GPUS[:2], tmp_path)
    other, job = DeviceLease(), DeviceLease()
    other.take("auto", 1000)
    trained = job.take("auto", 30_000)
    other.leave()
    assert job.take("auto", 15_000).device == trained.device == "cuda:1"


def test_alone_a_job_takes_the_whole_of_the_freest_gpu(machine):
    calls = machine(10_000, 70_000)
    assert DeviceLease().take("cuda", 500).memory_mb == {Gpu("cuda:1", "H100", 70_000): 70_000}
    assert calls == ["cuda:1"]


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return Model(save_tiny_model(tmp_path_factory.mktemp("llama"), "llama", blocks=4))


@pytest.mark.filterwarnings("ignore:Current model requires")
def test_accelerate_divides_a_model_between_the_gpus_that_the_job_holds(llama):
    placed = device_map(map_model(llama.checkpoint), "float32", {"cuda:2": 1, "cuda:5": 1})
    blocks = [placed[f"model.layers.{index}"] for index in range(4)]
    assert (set(blocks), blocks) == ({2, 5}, sorted(blocks))
    with pytest.raises(UserError, match="does not fit on cuda:0, cuda:1"):
        device_map(map_model(llama.checkpoint), "float32", {"cuda:0": 0, "cuda:1": 0})


def test_a_spread_model_gives_the_same_numbers_and_keeps_accelerates_hooks(llama, monkeypatch):
    """The CPU stands in for both GPUs, with accelerate's own hooks."""
    table = table_of("SUBJ VERB", ("one: The cat|is", "many: The dog|are"))
    study, point = Study(llama, table), Site.at(3, "head", 1)
    treatments = [(Patch(own._replace(region="SUBJ"), interchange),) for own in (Site.at(1), point)]
    expected = llama.checked.start(device="cpu").treated(study.trials, study.key, treatments)

    def on_cpus(*arguments):
        return dict.fromkeys(device_map(*arguments), "cpu")

    monkeypatch.setattr("probegrid.models.spread.device_map", on_cpus)
    monkeypatch.setattr(DeviceLease, "take", lambda *_: Placement(dict.fromkeys(GPUS[:2], 80_000)))
    engine = llama.checked.start()
    block = engine.model.model.layers[3]
    hooked = vars(block)["forward"]
    found = engine.treated(study.trials, study.key, treatments)
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-5)  # Two engines, in float32.
    assert vars(block)["forward"] is hooked


def test_an_engine_is_gone_before_the_jobs_next_one_starts(llama, monkeypatch):
    first = llama.checked.start(device="cpu", gradients=True)
    first.itself, alive = first, weakref.ref(first)
    del first
    monkeypatch.setattr(
        DeviceLease, "take", lambda *_: pytest.fail("two") if alive() else Placement()
    )
    llama.checked.start(device="cpu")


def test_the_gpu_check_fails_without_a_gpu(machine):
    machine()
    with pytest.raises(SystemExit, match=r"Nothing was tested.*finds no GPU"):
        compare_devices.main([])


def test_the_gpu_checks_hook_loop_patches_what_the_sweep_does(tmp_path):
    model = Model(save_tiny_model(tmp_path / "gpt2", "gpt2", words=compare_devices.WORDS))
    study = Study(model, table_of(compare_devices.COLUMNS, *compare_devices.PAIRS[:2]))
    swept = compare_devices.by_sweep(study, model.checked.start(device="cpu"), tmp_path)
    assert abs(swept - swept[-1]).max() > 0.01
    assert swept == pytest.approx(compare_devices.by_hooks(study, model.loop.model), abs=1e-4)
