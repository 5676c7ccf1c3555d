"""Well-known classes compile as they are installed. `benchmarks.public_classes` runs them all, and at length."""

import numpy as np
import pytest

from benchmarks.public_classes import CLASSES, random_returns
from gpu_core import load_environment
from gpu_core.backends.cpu.copy_loop import CpuCopyLoop
from gpu_core.backends.cuda.source import source_for_arrays
from gpu_core.backends.devices import open_device
from gpu_core.compiler.emit.cuda import emit_cuda
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.environments.simulators.vector import VectorSimulators
from gpu_core.parameters import complete
from gpu_core.training import train_settings
from tests.support.cards import assert_compiles
from tests.support.cases import assert_same
from tests.support.short_checks import with_short_checks  # noqa: F401

SLOW_TO_COMPILE = ("asterix", "freeway", "seaquest", "space_invaders")  # which the benchmark alone runs
BINS = {"DiscretizeObservation": 625, "catch": "x".join(["1"] * 40 + ["2"] * 10)}  # of the latter, its last two rows
_loaded = {}


def compiled(name):
    """Load it, which holds the code to the class step by step."""
    if name not in _loaded:
        _loaded[name] = load_environment(CLASSES[name] | {"compile": True})
    return _loaded[name]


@pytest.mark.parametrize("name", [name for name in CLASSES if name not in SLOW_TO_COMPILE])
def test_it_compiles_and_the_random_policy_earns_the_same(name):
    ours, theirs = random_returns(compiled(name), episodes=200, python_steps=600, horizon=50)
    error = np.sqrt(ours.var() / len(ours) + max(ours.var(), theirs.var()) / len(theirs))
    assert abs(ours.mean() - theirs.mean()) <= 4 * error + 1e-5


@pytest.mark.parametrize("name", BINS)
def test_agents_have_the_same_bits_on_each_device(name, cuda):
    simulator = compiled(name)
    parameters = {"bins": BINS[name]}
    protocol = resolve_protocol(simulator, steps=300, eval_points=2, eval_episodes=2)
    on_cpu, on_cuda = (
        train_settings(simulator, protocol, complete(parameters), "search", range(2), device, q_tables=True)
        for device in (open_device("cpu"), cuda)
    )
    assert_same(on_cuda, on_cpu)


class Layout:
    """A device that steps on the CPU, with a GPU's layout or without, and keeps the GPU's source."""

    def __init__(self, prefers_columns):
        self.prefers_columns = prefers_columns

    def loop_over_copies(self, function, array_count):
        self.source = source_for_arrays(emit_cuda([function], "const Arrays& arrays"), array_count)
        return CpuCopyLoop(function)


def test_a_gpus_layout_of_copies_gives_the_same_steps_and_its_kernel_compiles():
    device = Layout(prefers_columns=True)
    in_columns, in_rows = (VectorSimulators(compiled("breakout"), 5, chosen) for chosen in (device, Layout(False)))
    for copies in (in_columns, in_rows):
        copies.seed(np.arange(1, 6, dtype=np.uint64) << 20)
    for actions in [None, *np.random.default_rng(0).integers(6, size=(40, 5))]:
        found, expected = (copies.step(actions)[:4] for copies in (in_columns, in_rows))
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_array_equal(ours, theirs)
    assert found[0].dtype == bool and found[0].any() and not found[0].flags.c_contiguous
    assert_compiles(device.source, 90)
