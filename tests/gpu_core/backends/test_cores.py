"""The two devices against the plain learner and against each other."""

import os
import sys
from contextlib import suppress
from dataclasses import replace
from itertools import cycle
from types import SimpleNamespace

import numpy as np
import pytest

import gpu_core
from gpu_core import task_run
from gpu_core.backends import score_tiling
from gpu_core.backends.cuda import scorers, trainer
from gpu_core.backends.cuda.population import CudaPopulation
from gpu_core.backends.cuda.runtime import Runtime
from gpu_core.backends.cuda.score_geometry import choose_score_geometry
from gpu_core.backends.devices import open_device
from gpu_core.backends.job import log_points_of
from gpu_core.backends.table_arrays import score_type
from gpu_core.environments.tables.building import Outcomes, build_table
from gpu_core.environments.tables.parts.packing import packed
from gpu_core.errors import DeviceError
from gpu_core.metrics import DIVERGED
from tests.support.cards import CARDS, assert_compiles
from tests.support.cases import BATCHED, CASES, NETWORKS, Case, assert_same, corridor, field_with_rocks, random_table
from tests.support.commands import qsweep, sweep_file
from tests.support.fake_cupy import FakeCupy
from tests.support.host_runtime import HostRuntime
from tests.support.plain_learner import PlainLearner, greedy_policy, policy_return

CPU = open_device("cpu")


def score_geometry_of(case):
    return choose_score_geometry(case.task().environment.table, score_type(case.task().protocol), CARDS["T4"])


def assert_equals_plain_learner(case, result):
    task = case.task()
    table, protocol = task.env, task.protocol
    for index in range(len(task.columns["alpha"])):
        setting = {name: column[index].item() for name, column in task.columns.items()}
        learner = PlainLearner(table, setting, case.seeds[-1])
        expected = learner.train(protocol.unit, protocol.budget, set(log_points_of(protocol)["position"].tolist()))
        np.testing.assert_array_equal(result.q[index, -1], sum(learner.tables) / len(learner.tables))
        np.testing.assert_equal({name: result[name][index, -1] for name in expected}, expected)
        policy = greedy_policy(table, sum(learner.tables), setting["tie_break"])
        exact = policy_return(table, policy, protocol.eval_gamma, protocol.eval_horizon)
        assert result.greedy_return[index, -1] == pytest.approx(exact, rel=1e-5, abs=1e-6 * np.abs(table.reward).max())


@pytest.mark.quick
@pytest.mark.parametrize("name", CASES)
def test_cpu_equals_the_plain_learner(name):
    assert_equals_plain_learner(CASES[name], CASES[name].train(CPU))


@pytest.mark.parametrize("name", CASES)
def test_cuda_equals_cpu(name, cuda):
    assert_same(CASES[name].train(cuda), CASES[name].train(CPU))


@pytest.mark.parametrize(
    ("name", "card"), [*zip(CASES | BATCHED | NETWORKS, cycle(CARDS)), ("lake", "H100"), ("taxi", "H100")]
)
@pytest.mark.thorough(but_one_in=2)
def test_every_variant_compiles(name, card):
    task, runtime = (CASES | BATCHED | NETWORKS)[name].task(), HostRuntime(CARDS[card])
    runtime.launch = lambda *arguments: None
    assert_compiles(CudaPopulation(task, runtime).source, runtime.limits.architecture)


@pytest.mark.parametrize("name", ["lake", "lake by episodes", "taxi"])
def test_slices_change_nothing(name, cuda, monkeypatch):
    case = replace(CASES[name], seeds=range(50))
    whole = case.train(CPU)
    monkeypatch.setattr(task_run, "SLICE_SECONDS", 0)
    assert_same(case.train(CPU), whole)
    assert_same(case.train(cuda), whole)


@pytest.mark.parametrize("name", ["wide and dense", "dense, long horizon", "corridor"])
def test_scoring_over_several_launches_changes_nothing(name, cuda, monkeypatch):
    layout = CASES[name].task().environment.table
    monkeypatch.setattr(scorers, "SCORE_WORK_PER_BLOCK", 5 * (3 * layout.states + len(layout.successors)))
    assert_same(CASES[name].train(cuda), CASES[name].train(CPU))


@pytest.mark.parametrize(("ending", "horizon"), [(0.01, 1), (0.01, 16), (0.01, 43), (0.8, 41), (0.9, 301)])
def test_sweeps_in_tiles_give_the_bits_of_whole_sweeps(ending, horizon, cuda, monkeypatch):
    options = {"steps": 3000, "eval_horizon": horizon, "eval_points": 1}
    case = Case(lambda: corridor(2200, ending), options, seeds=range(1))
    layout = case.task().environment.table
    assert score_tiling.choose_score_tiling(layout, 1024) == (1024, 8, 3)
    tiled = case.train(CPU), case.train(cuda)
    monkeypatch.setattr(score_tiling, "SWEEPS", layout.states)
    assert score_tiling.choose_score_tiling(layout, 1).sweeps == 1
    for each in tiled:
        assert_same(each, case.train(CPU))


@pytest.mark.parametrize(("reach", "sweeps"), [(300, 4), (1024, 2), (1025, 1)])
def test_a_tile_takes_fewer_sweeps_where_moves_reach_far(reach, sweeps, cuda):
    options = {"steps": 99, "eval_horizon": 7, "eval_points": 1}
    case = Case(lambda: corridor(2048 + 16 * reach, 0.01, reach), options, seeds=range(1))
    assert score_geometry_of(case).sweeps == sweeps
    assert_same(case.train(cuda), case.train(CPU))


@pytest.mark.parametrize(
    ("height", "width", "ending", "horizon", "patches"),
    [(3, 4, 0.01, 1, 1), (13, 7, 0.01, 20, 8), (13, 7, 0.01, 21, 8), (9, 23, 0.8, 300, 18), (62, 64, 0.01, 9, 256)],
)
def test_a_map_is_scored_in_patches_with_the_same_bits(height, width, ending, horizon, patches, cuda):
    options = {"steps": 2000, "eval_horizon": horizon, "eval_points": 1}
    case = Case(lambda: field_with_rocks(height, width, ending), options, seeds=range(3))
    assert score_geometry_of(case).patches == patches
    assert_same(case.train(cuda), case.train(CPU))


@pytest.mark.parametrize("name", ["cliff", "taxi", "corridor", "blackjack"])
def test_a_table_with_a_longer_move_is_no_map(name):
    assert CASES[name].task().environment.table.map is None


def test_an_agent_too_large_for_memory_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"one agent needs .* GB, and .* has 1e-07 GB free"):
        CASES["lake"].train(replace(CPU, free_bytes=lambda: 100))


def test_a_task_too_large_for_memory_is_split_with_the_same_results(cuda):
    case = CASES["lake"]
    cramped = replace(cuda, free_bytes=lambda: 4 * case.task().bytes_per_agent)
    assert cramped.capacity(case.task()) == 2
    assert_same(case.train(cramped), case.train(CPU))


def test_running_out_of_memory_halves_the_task():
    sizes = []

    def start(task):
        if task.agent_count > 5:
            raise MemoryError
        sizes.append(task.agent_count)
        return CPU.start(task)

    assert_same(CASES["lake"].train(replace(CPU, start=start)), CASES["lake"].train(CPU))
    assert sizes == [4, 3] * 3


@pytest.mark.parametrize("name", ["lake", "wide and dense"])
def test_patience_and_target_agree(name, cuda):
    case = CASES[name]
    case = replace(case, options=case.options | {"target": 0.02, "eval_points": 20}, parameters={"patience": [2, 0, 5]})
    expected = case.train(CPU)
    assert len(np.unique(expected.steps)) > 2 and len(np.unique(expected.steps_to_target)) > 1
    assert_same(case.train(cuda), expected)


def test_subnormal_values_are_kept(cuda):
    case = Case(
        "FrozenLake8x8-v1",
        {"steps": 60_000, "eval_horizon": 5},
        {"alpha": 0.003, "gamma": 0.95, "q_init": 0},
        range(24),
    )
    expected = case.train(CPU)
    assert ((expected.q > 0) & (expected.q < np.finfo(np.float32).tiny)).any()
    assert_same(case.train(cuda), expected)


def test_an_overflow_is_flagged_and_has_no_metrics(cuda):
    table = build_table("rich", Outcomes.from_rows([(0, 0, 1, 0, 5e36, False)]), np.ones(1), 1, time_limit=5)
    case = Case(table, {"steps": 60}, {"gamma": [0.5, 1, 0.5]})
    result = case.train(CPU)
    assert (result.flags == DIVERGED).all(axis=1).tolist() == [False, True, False]
    assert np.isnan(result.greedy_return[1]).all() and not result.curves["greedy"].count[1].any()
    assert result.greedy_return[0] == pytest.approx(2.5e37)
    assert_same(case.train(cuda), result)


@pytest.mark.gpu
@pytest.mark.parametrize("env", ["FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "Taxi-v4"])
@pytest.mark.parametrize("budget", [{"steps": 2000}, {"episodes": 5}])
def test_a_pack_that_overfills_the_gpu_equals_cpu(env, budget):
    parameters = {"alpha": np.linspace(0.01, 1, 6001), "epsilon": 0.2}
    options = {"seeds": 31, "eval_points": 2, "eval_horizon": 20, **budget}
    assert_same(*(gpu_core.train(env, parameters, device=device, **options) for device in ("cuda", "cpu")))


@pytest.mark.gpu
def test_a_gpu_whose_memory_is_mostly_taken_trains_smaller_packs():
    import cupy

    case, gpu = replace(CASES["taxi"], seeds=range(8000)), open_device("cuda")
    expected, pool = case.train(gpu), cupy.get_default_memory_pool()
    pool.free_all_blocks()
    # A limit that free memory does not show, as when another program takes the memory after it was measured.
    pool.set_limit(2**26)
    try:
        assert_same(case.train(gpu), expected)
    finally:
        pool.set_limit(0)


def launches_of(task, card):
    """What training's smallest slice launches."""
    runtime, launches = HostRuntime(CARDS[card]), []
    runtime.launch = lambda source, *details: launches.append(details)
    CudaPopulation(task, runtime).advance(1, 1)
    return [each for each in launches if each[0].startswith("train")]


def test_the_smallest_slice_of_much_planning_is_several_launches():
    task = Case("FrozenLake-v1", {"steps": 999}, {"algorithm": "dyna_q", "planning_steps": 1000}, range(30_000)).task()
    stops = [int(arguments[-2]) for _, _, _, arguments, *_ in launches_of(task, "T4")]
    assert stops[-1] == task.agent_count and np.diff([0, *stops]).max() == 40 * 128, "one block on each multiprocessor"


def test_agents_that_take_turns_give_the_same_results(cuda, monkeypatch):
    case = replace(CASES["dyna_q on the lake"], seeds=range(300))
    monkeypatch.setattr(trainer, "FIRST_SLICE_UPDATES", 1)
    monkeypatch.setattr(CudaPopulation, "first_slice_updates", 1)
    monkeypatch.setattr(task_run, "SLICE_SECONDS", 0)
    assert_same(case.train(cuda), case.train(CPU))


@pytest.mark.parametrize(("environments", "cooperative"), [(5, False), (65_536, True)])
def test_blocks_that_wait_for_each_other_are_launched_together(environments, cooperative):
    [launch] = launches_of(Case("FrozenLake-v1", {"steps": 9}, {"num_envs": environments}, range(1)).task(), "H100")
    assert launch[-1] is cooperative


def test_a_broken_nvrtc_is_no_reason_to_skip(monkeypatch):
    monkeypatch.setenv("CI", "true")
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    with pytest.raises(ImportError):
        assert_compiles("", 90)


def test_a_busy_gpu_is_named_with_what_to_do():
    class Busy(RuntimeError):
        pass

    def refuse():
        raise Busy("cudaErrorDevicesUnavailable")

    runtime = Runtime.__new__(Runtime)
    runtime.name = "T4"
    runtime.device_number = 0
    runtime.cupy = FakeCupy()
    runtime.stream = runtime.cupy.cuda.Stream.null
    runtime.kernels = {}
    runtime.cupy.cuda.runtime = SimpleNamespace(memGetInfo=refuse, CUDARuntimeError=Busy)
    with pytest.raises(DeviceError, match=r"T4 cannot be used now: cudaErrorDevicesUnavailable.*device cpu"):
        CASES["lake"].train(replace(CPU, free_bytes=runtime.free_bytes))


@pytest.mark.gpu
@pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="it fills the card that the other workers use")
def test_a_full_gpu_gives_the_command_a_message():
    import cupy

    held = []
    for size in (2**30, 2**24):
        with suppress(cupy.cuda.runtime.CUDARuntimeError):
            while True:
                held.append(cupy.cuda.runtime.malloc(size))
    try:
        assert "nvidia-smi" in qsweep("run", sweep_file(), "--no-track", status=1).stderr
    finally:
        for pointer in held:
            cupy.cuda.runtime.free(pointer)


@pytest.mark.parametrize("seed", range(4))
def test_the_guide_brackets_the_outcome_of_every_draw(seed):
    layout = packed(random_table(seed, 6, 3, most_outcomes=8 + 40 * seed))
    slices, generator = layout.action_slices, np.random.default_rng(seed)
    guide = layout.guide[layout.start_slices + 1 :].reshape(-1, slices + 1)
    for cell in np.flatnonzero(np.diff(layout.offsets[:-1])):
        thresholds = layout.thresholds[layout.offsets[cell] : layout.offsets[cell + 1]].astype(np.int64)
        draws = np.r_[
            thresholds, thresholds[:-1] + 1, np.arange(slices) * 2**32 // slices, generator.integers(2**32, size=99)
        ]
        outcomes, at = layout.offsets[cell] + np.searchsorted(thresholds, draws), draws * slices >> 32
        assert (guide[cell, at] <= outcomes).all() and (outcomes <= guide[cell, at + 1]).all()
        assert (guide[cell, 1:] < layout.offsets[cell + 1]).all()


def test_wide_rows_are_summarised_for_rules_that_write_little():
    algorithms = ["q_learning", "sarsa", "double_q", "sarsa_lambda"]
    tasks = [replace(CASES["wide and dense"], parameters={"algorithm": each}).task() for each in algorithms]
    assert [each.program.is_summarised for each in tasks] == [True, True, False, False]
    assert not CASES["eleven actions"].task().program.is_summarised
