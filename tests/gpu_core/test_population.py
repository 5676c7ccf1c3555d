"""Stopping, saving and going on."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from gpu_core import InputError, Population, task_run, train
from gpu_core.backends.devices import open_device
from gpu_core.task_run import TaskRun
from tests.support.cases import BATCHED, CASES, NETWORKS, SETTINGS, assert_same

SAVED = {name: CASES[name] for name in ("lake", "lake by episodes", "random 4", "random 5")}
SAVED |= {name: (BATCHED | NETWORKS)[name] for name in ("five environments", "prioritised replay", "one-hot")}


def saved_after_every_slice(task, device):
    run, saves = TaskRun(task, device), 0
    while run.points < task.protocol.eval_points:
        next(run.slices())
        run, saves = TaskRun(task, device, run.save()), saves + 1
    assert saves >= task.protocol.eval_points
    return run.result(len(task.streams))


@pytest.mark.parametrize("name", SAVED)
def test_a_state_saved_after_any_slice_goes_on_with_the_same_bits(name, cuda, monkeypatch):
    for device in (open_device("cpu"), cuda):
        monkeypatch.setattr(type(device.start(SAVED[name].task())), "first_slice_updates", 2**12)
        monkeypatch.setattr(task_run, "SLICE_SECONDS", 0)
        assert_same(saved_after_every_slice(SAVED[name].task(), device), SAVED[name].train(device))


def test_only_the_first_seeds_tables_are_fetched(cuda):
    case = replace(CASES["lake"], parameters={name: values[0] for name, values in SETTINGS.items()})
    run = TaskRun(case.task(), cuda)
    list(run.slices())
    assert np.array_equal(run.result(3).q, case.train(cuda).q[:, :3])
    assert np.array_equal(run.latest_scores(), run.result().greedy_return)


@pytest.mark.parametrize("env", ["FrozenLake-v1", "CartPole-v1"])
def test_a_population_has_the_bits_of_train(env, device):
    parameters = {"algorithm": ["sarsa_lambda", "q_learning", "sarsa_lambda"], "alpha": [0.1, 0.2, 0.3]}
    options = {"seeds": 5, "steps": 3001, "device": device, "target": 0.1}
    first, second = (Population(env, parameters, **options) for _ in range(2))
    assert first.advance(900) == 901
    early, whole = first.score(), train(env, parameters, q_tables=True, **options)
    assert (early.steps == 901).all() and np.isnan(early.final_online_return).all()
    assert np.array_equal(early.curves["greedy"].mean[:, :3], whole.curves["greedy"].mean[:, :3])
    assert np.allclose(early.mean_greedy_return.mean(axis=1), whole.curves["greedy"].mean[:, :3].mean(axis=1))
    assert np.isnan(early.curves["greedy"].mean[:, 3:]).all()
    first.save("state")
    second.restore("state")
    assert (second.position, second.advance(), second.advance(5)) == (901, 3001, 3001)
    assert_same(second.score(q_tables=True), whole)


@pytest.mark.parametrize("algorithm", ["q_learning", "sarsa"])
def test_a_restored_population_keeps_its_own_alpha(algorithm, device):
    def population(alpha):
        parameters = {"alpha": alpha, "algorithm": algorithm}
        return Population("CliffWalking-v1", parameters, seeds=3, steps=1000, eval_horizon=9, device=device)

    first, second = population([0.5, 0.5]), population([0, 0.5])
    first.advance(500), first.save("state"), second.restore("state")
    halfway = first.score(q_tables=True).q
    first.advance(), second.advance()
    unchanged, changed = first.score(q_tables=True).q, second.score(q_tables=True).q
    assert np.array_equal(changed, [halfway[0], unchanged[1]]) and not np.array_equal(halfway, unchanged)


def test_misuse_is_refused():
    population = Population("FrozenLake-v1", steps=100)
    with pytest.raises(InputError, match="Call advance first"):
        population.score()
    population.save("state")
    for other in ({"steps": 200}, {"seeds": range(1, 33)}, {"parameters": {"algorithm": "sarsa"}}):
        with pytest.raises(InputError, match="holds another population"):
            Population("FrozenLake-v1", **{"steps": 100} | other).restore("state")
    Path("state").write_bytes(Path("state").read_bytes()[:500])
    with pytest.raises(InputError, match="damaged"):
        population.restore("state")
    with pytest.raises(InputError, match="stepped in Python"):
        Population({"id": "CartPole-v1", "compile": False}, steps=100)
