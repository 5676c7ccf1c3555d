"""`sweeps.trainable` in a user's own Tuner."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler, PopulationBasedTraining

import sweeps
from gpu_core import InputError, train
from sweeps.examples.shop import Shop
from sweeps.execution.ray_private import start_private_ray
from tests.support.commands import environment

STEPS, SEEDS = 20_000, 8


@pytest.fixture(scope="module")
def own_ray():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", environment()["PYTHONPATH"])
        start_private_ray(num_cpus=2, num_gpus=0)
    yield
    ray.shutdown()


class Reports(tune.Callback):
    """Tune's own log of a trial can lose rows when PBT pauses it."""

    def __init__(self):
        self.rows = defaultdict(list)

    def on_trial_result(self, iteration, trials, trial, result, **info):
        self.rows[trial.trial_id].append({"alpha": result["config"]["alpha"], "greedy_return": result["greedy_return"]})


def fit(space, iterations=10, callbacks=None, **options):
    return tune.Tuner(
        sweeps.trainable("FrozenLake-v1", seeds=SEEDS, steps=STEPS, iterations=iterations),
        param_space=space,
        tune_config=tune.TuneConfig(metric="greedy_return", mode="max", reuse_actors=True, **options),
        run_config=tune.RunConfig(storage_path=str(Path.cwd()), verbose=0, callbacks=callbacks),
    ).fit()


def trained(alpha):
    return train("FrozenLake-v1", {"alpha": alpha}, seeds=SEEDS, steps=STEPS)


def test_asha_stops_poor_trials_and_the_rest_have_the_bits_of_one_run(own_ray):
    grid = fit({"alpha": tune.grid_search([0.1, 0.2, 0, 0, 0])}, scheduler=ASHAScheduler(max_t=10, grace_period=2))
    table, best = grid.get_dataframe(), grid.get_best_result()
    assert not grid.errors and table[table["config/alpha"] == 0].training_iteration.min() < 10
    assert best.metrics_dataframe.steps.tolist() == list(range(2000, STEPS + 1, 2000)) and best.checkpoint
    expected = trained(best.config["alpha"])
    for name in ("greedy_return", "mean_greedy_return", "online_return", "final_online_return", "episode_length"):
        assert best.metrics[name] == expected[name].mean(dtype=np.float64)


def test_one_iteration_or_seven_give_the_same_policy(own_ray):
    results = [fit({"alpha": 0.3}, iterations)[0].metrics for iterations in (1, 7)]
    assert [(each["training_iteration"], each["steps"]) for each in results] == [(1, STEPS), (7, STEPS)]
    assert {each["greedy_return"] for each in results} == {trained(0.3).greedy_return.mean(dtype=np.float64)}


def test_pbt_changes_alpha_in_mid_run(own_ray):
    scheduler = PopulationBasedTraining(
        time_attr="training_iteration",
        perturbation_interval=5,
        hyperparam_mutations={"alpha": [0.0]},
        synch=True,
    )
    space, reports = {"alpha": tune.grid_search([0.2, 1e-30]), "q_init": 1}, Reports()
    assert not fit(space, callbacks=[reports], scheduler=scheduler).errors
    kept, mutated = (pd.DataFrame(reports.rows[trial]) for trial in sorted(reports.rows))
    assert mutated.alpha.tolist() == [1e-30] * 5 + [0] * 5
    # It took the other's tables, and with an alpha of 0 has not changed them since.
    assert set(mutated.greedy_return[5:]) == {kept.greedy_return[4]} != {kept.greedy_return[9]}


@pytest.mark.thorough
def test_a_mutation_past_a_limit_is_clipped_in_a_simulator_with_no_time_limit(own_ray):
    scheduler = PopulationBasedTraining(
        "training_iteration",
        perturbation_interval=1,
        custom_explore_fn=lambda config: config | {"gamma": 1.188},
        synch=True,
    )
    grid = tune.Tuner(
        sweeps.trainable(Shop, seeds=2, steps=1000, iterations=2),
        param_space={"gamma": tune.grid_search([0.5, 0.99])},
        tune_config=tune.TuneConfig(metric="greedy_return", mode="max", reuse_actors=True, scheduler=scheduler),
        run_config=tune.RunConfig(storage_path=str(Path.cwd()), verbose=0),
    ).fit()
    assert not grid.errors and {each.metrics.get("clipped_gamma") for each in grid} == {None, 1}
    assert "gamma is 1.188" in str(fit({"gamma": 1.188}).errors[0])


def test_bad_input_is_refused_before_any_trial():
    with pytest.raises(InputError, match="stepped in Python"):
        sweeps.trainable({"id": "CartPole-v1", "compile": False}, steps=100)
    with pytest.raises(InputError, match="iterations is 0"):
        sweeps.trainable("FrozenLake-v1", steps=100, iterations=0)
