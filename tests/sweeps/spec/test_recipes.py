"""Recipes from other libraries: their names, and their schedules."""

import re

import pytest

from gpu_core import InputError
from gpu_core.parameters import complete
from sweeps.cli.plan_text import describe_schedules
from sweeps.replay import replay
from sweeps.spec.plan import make_plan
from tests.support.commands import run

pytestmark = pytest.mark.quick

# Of Stable-Baselines3, RL Zoo and CleanRL, for DQN, PPO, A2C and PQN: each name that is not ours, and what it is told.
TOLD = {
    "mean alpha": "learning_rate",
    "mean replay_size": "buffer_size",
    "mean train_period": "train_freq train_frequency",
    "mean target_period": "target_update_interval target_network_frequency target-network-frequency",
    r"mean epsilon[?,]": "exploration_initial_eps start_e",
    "mean epsilon_final": "exploration_final_eps end_e",
    "mean epsilon_fraction": "exploration_fraction",
    "mean num_envs": "n_envs",
    "mean rollout_steps": "num_steps",
    "mean epochs": "n_epochs update_epochs",
    "mean trace_decay": "gae_lambda q_lambda",
    r"mean clip\b": "clip_range clip_coef",
    "value_clip": "clip_range_vf clip_vloss",
    "mean entropy": "ent_coef",
    "mean value_weight": "vf_coef",
    "mean activation": "activation_fn",
    "batch_size": "num_minibatches",
    "alpha_fraction": "anneal_lr",
    "hidden": "net_arch policy_kwargs",
    "steps": "n_timesteps total_timesteps",
    "env": "env_id env_kwargs",
    "random_seed": "seed",
    "Give name": "exp_name",
    "--device": "device cuda",
    "not supported": """
        policy target_kl norm_adv use_sde frame_stack env_wrapper vec_env_wrapper callback monitor_kwargs
        replay_buffer_class replay_buffer_kwargs optimize_memory_usage stats_window_size tensorboard_log verbose
        use_rms_prop optimizer_class optimizer_kwargs features_extractor_class normalize_images torch_deterministic
        wandb_project_name wandb_entity capture_video save_model upload_model hf_entity subsample_steps
    """,
}
LAKE = {"env": "FrozenLake-v1", "steps": 1000}
# Under a file's parameters, at its top, and in a call of train. A map is not built for a file that is refused.
UNBUILT = {"env": {"map": ["SG"]}, "steps": 10}
PLACES = (lambda given: make_plan(UNBUILT | {"parameters": given}), lambda given: make_plan(UNBUILT | given), complete)
LINEAR = {"epsilon": 1, "epsilon_schedule": "linear", "epsilon_final": 0.07}


@pytest.mark.parametrize("told", TOLD)
def test_a_name_gets_its_true_equivalent_wherever_it_is_written(told):
    for name in TOLD[told].split():
        for place in PLACES:
            with pytest.raises(InputError) as refused:
                place({name: 1})
            advice = str(refused.value).partition(f"'{name}'")[2].partition("Allowed")[0]
            assert re.search(told, advice), (name, advice)
            assert told != "not supported" or "Did you mean" not in advice


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"gradient_steps": -1}, "give the value of train_period"),
        ({"alpha": "lin_1e-3"}, "alpha: 1e-3, alpha_schedule: linear and alpha_fraction: 1"),
        ({"train_period": [1, "episode"]}, "in episodes is not supported"),
        ({"n_steps": 3}, "For DQN it is return_steps"),
        ({"normalize": True}, "normalize: running"),
        ({"track": True}, "not supported"),
    ],
)
def test_a_value_that_means_something_there_is_explained(parameters, message):
    with pytest.raises(InputError, match=message):
        make_plan(LAKE | {"parameters": {"algorithm": "dqn"} | parameters})


def unfinished(parameters, **budget):
    plan = make_plan({"env": "FrozenLake-v1", "parameters": LINEAR | parameters, **budget})
    return [warning["message"] for warning in plan.warnings if warning["code"] == "schedule_unfinished"]


def test_a_schedule_that_ends_far_from_its_final_value_is_warned_of():
    [message] = unfinished({"epsilon_decay": 2e-4}, episodes=1000)
    assert "ends at 0.8 and not 0.07" in message and "schedule_unit: step" in message and "epsilon_fraction" in message
    assert unfinished({"epsilon_decay": 2.325e-4}, steps=20_000)
    assert unfinished({"epsilon_schedule": "multiplicative", "epsilon_decay": 0.9999}, episodes=1000)
    assert not unfinished({"epsilon_decay": 2.325e-4, "schedule_unit": "step"}, steps=20_000)
    assert not unfinished({"epsilon_decay": [2e-4, 2e-3, 2e-2]}, episodes=1000)
    assert not unfinished({"epsilon_fraction": 1}, steps=1000)


def test_the_plan_shows_where_a_fraction_stands():
    plan = make_plan(LAKE | {"parameters": LINEAR | {"epsilon_fraction": 0.2, "epsilon_final": 0.1}})
    expected = "epsilon, linear with fraction 0.2: 1, 0.55, 0.1, 0.1 at 0, 10, 50 and 100% of the budget"
    assert list(describe_schedules(plan)) == [expected] and not plan.warnings


def test_fractions_are_swept_beside_decays_and_replayed():
    blocks = [LINEAR | {"epsilon_fraction": {"min": 0.2, "max": 0.6, "count": 2}}, LINEAR | {"epsilon_decay": 0.01}]
    results = run({"parameters": blocks})
    ways = results.settings[["epsilon_fraction", "epsilon_decay"]].fillna(-1)
    assert sorted(ways.to_numpy().tolist()) == [[-1, 0.01], [0.2, -1], [0.6, -1]]
    for setting in results.settings.setting:
        assert replay(results, setting, None, 1, None, "cpu", None).differing == []


def test_a_winner_that_was_never_paid_is_told_when_its_epsilon_ended():
    results = run({"env": "FrozenLake8x8-v1", "steps": 100, "parameters": LINEAR | {"epsilon_fraction": 0.25}})
    assert any("after 25% of the budget" in warning["message"] for warning in results.summary["warnings"])
