"""What a sweep file means, and what each mistake gets."""

import json
from pathlib import Path

import pytest
from scipy import stats

from gpu_core import InputError
from sweeps.cli.plan_text import describe_schedules
from sweeps.spec.document import example_paths, example_text
from sweeps.spec.plan import make_plan

pytestmark = pytest.mark.quick

HEAD = "env: FrozenLake-v1\nsteps: 100\n"


def plan_of(text, *assignments, encoding="utf-8"):
    Path("sweep.yaml").write_bytes(text.encode(encoding))
    return make_plan("sweep.yaml", assignments)


def values(parameter, name="alpha", head=HEAD):
    return plan_of(f"{head}parameters:\n  {name}: {parameter}\n").settings.columns[name].tolist()


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("0.5", [0.5]),
        ("[1e-3, 1, .5, 0.50]", [0.001, 1, 0.5]),
        ("{value: 0.2}", [0.2]),
        ("{values: [0.2, 0.3]}", [0.2, 0.3]),
        ("{min: 0, max: 1, count: 5}", [0, 0.25, 0.5, 0.75, 1]),
        ("{min: 0.1, max: 0.3, count: 3, distribution: uniform}", [0.1, 0.2, 0.3]),
        ("{min: 1e-3, max: 1, scale: log, count: 4}", [0.001, 0.01, 0.1, 1]),
        ("{min: 1e-2, max: 1, distribution: log_uniform_values, count: 3}", [0.01, 0.1, 1]),
        ("{min: 0.9, max: 0.999, scale: log_complement, count: 3}", [0.9, 0.99, 0.999]),
    ],
)
def test_grid_values(written, expected):
    assert values(written) == expected


@pytest.mark.parametrize("written", ["1e6", "1_000_000", "1.0e+6", "1000000.0", "01000000"])
def test_numbers_as_people_type_them(written):
    assert plan_of(f"env: FrozenLake-v1\nsteps: {written}").sweep.steps == 10**6


def test_whole_bounds_give_a_real_range_unless_declared_otherwise():
    head = HEAD + "method: random\nsamples: 300\n"
    assert len(set(values("{min: 0, max: 1}", "epsilon", head))) == 300
    assert set(values("{min: -1, max: 2, distribution: int_uniform}", "q_init", head)) == {-1, 0, 1, 2}
    logarithmic = values("{min: 1e-4, max: 1, scale: log}", "alpha", head)
    assert stats.kstest(logarithmic, stats.loguniform(1e-4, 1).cdf).pvalue > 0.01


def test_more_samples_extend_the_same_sequence():
    text = HEAD + "method: random\nsamples: 5\nparameters: {alpha: {min: 0, max: 1}, gamma: [0.5, 0.9]}"
    few = plan_of(text).settings.names()
    assert plan_of(text, "samples=50").settings.names()[:5] == few
    assert not set(few) & set(plan_of(text, "random_seed=1").settings.names())


def test_an_id_depends_on_the_values_that_differ_from_their_defaults():
    def name(parameters):
        return plan_of(f"{HEAD}parameters: {parameters}").settings.names()[0]

    assert name("{alpha: 0.3}") == name("{gamma: 0.99, alpha: 0.30000000000000004, q_init: -0.0}")
    assert len({name(each) for each in ("{}", "{alpha: 0.3}", "{epsilon: 0.3}", "{tie_break: first}")}) == 4


def test_a_parameter_that_a_setting_ignores_does_not_multiply_the_grid():
    block = "{algorithm: [sarsa, dyna_q], planning_steps: {min: 1, max: 100, scale: log, count: 3}, alpha: [0.1, 1]}"
    settings = plan_of(f"{HEAD}parameters: {block}").settings
    used = [settings.parameters(row).get("planning_steps") for row in range(len(settings))]
    assert used == [None, None, 1, 10, 100, 1, 10, 100]


def test_the_plan_shows_where_a_schedule_stands():
    block = "{epsilon: 1, epsilon_schedule: linear, epsilon_decay: 0.01, epsilon_final: 0.2, schedule_unit: step}"
    [line] = describe_schedules(plan_of(f"{HEAD}parameters: {block}"))
    assert "1, 0.9, 0.5, 0.2 at 0, 10, 50 and 100%" in line


def test_set_takes_dotted_keys():
    plan = plan_of(HEAD, "parameters.alpha=[0.5, 1e-2]", "env.kwargs.is_slippery=false", "seeds=3")
    assert plan.settings.columns["alpha"].tolist() == [0.5, 0.01]
    assert (plan.environments[0].solution.optimal_return, plan.search_agents) == (1, 6)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_files_as_windows_saves_them(encoding, line_end):
    text = "name: Glättung\n" + HEAD + "parameters:\n\xa0\xa0alpha: [0.1, 0.2]\n"
    plan = plan_of(text.replace("\n", line_end), encoding=encoding)
    assert (plan.sweep.name, len(plan.settings)) == ("Glättung", 2)


@pytest.mark.parametrize("name", example_paths())
def test_an_example_is_valid_and_so_is_its_resolved_form(name, monkeypatch):
    if name == "lost-sales":  # its baseline takes seconds to tune, which the test of its page does
        monkeypatch.setattr("sweeps.spec.plan._score_baselines", lambda *arguments: [])
    plan = plan_of(example_text(name))
    Path("again.json").write_text(json.dumps(plan.sweep.written(), indent="\t"))
    assert make_plan("again.json").settings.names() == plan.settings.names()


def lake(kwargs):
    return f"steps: 9\nenv: {{id: FrozenLake-v1, kwargs: {kwargs}}}"


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (HEAD + "parameters:\n  learning_rate: 0.1", ["line 4", "learning_rate", "mean alpha"]),
        (HEAD + "parameters:\n  discount: 0.9", ["line 4", "mean gamma"]),
        (HEAD + "parameters:\n  alpah: 0.1", ["line 4", "mean alpha"]),
        (HEAD + "parameters:\n  alpha: 0.1\n  alpha: 0.2", ["line 5", "alpha is given twice", "line 4"]),
        (HEAD + "alpha: 0.1", ["line 3", "under parameters"]),
        (HEAD + "seed: 32", ["line 3", "seeds", "random_seed"]),
        (HEAD + "parameters: {epsilon_decay: 0.995}", ["no setting uses it", "epsilon_schedule: multiplicative"]),
        (HEAD + "parameters: {planning_steps: 5}", ["no setting uses it", "algorithm: dyna_q"]),
        (HEAD + "parameters: {alpha_schedule: linear}", ["alpha_schedule: linear needs alpha_decay"]),
        (HEAD + "parameters: {epsilon_schedule: multiplicative, epsilon_decay: [0.5, 2]}", ["is 2", "at most 1"]),
        (HEAD + "parameters: {epsilon_schedule: visits, epsilon_decay: 1}", ["'visits'", "cyclic"]),
        (HEAD + "parameters: {algorithm: {min: 0, max: 1}}", ["a list of values"]),
        (HEAD + "parameters: {algorithm: dyna_q, planning_steps: 2.5}", ["whole number"]),
        (HEAD + "halving: true", ["halving is true", "seeds or off"]),
        (HEAD + "confirm: {tops: 3}", ["mean top"]),
        (HEAD + "metric: steps_to_target", ["needs target"]),
        ("env: Taxi-v4\nepisodes: 9\ntarget: 5", ["needs a budget in steps"]),
        (HEAD + "parameters:\n- alpha: 1\n- alpah: 1", ["line 5", "mean alpha"]),
        (HEAD + "seeds: 2.5", ["seeds is 2.5", "whole number from 1"]),
        (HEAD + "seeds: yes", ["seeds is true"]),
        (HEAD + "seeds:", ["seeds is empty"]),
        (HEAD + "episodes: 5", ["exactly one of steps and episodes"]),
        (HEAD + "metric: reward", ["metric is 'reward'", "greedy_return"]),
        (HEAD + "method: random", ["needs samples"]),
        (HEAD + "samples: 5", ["method: random"]),
        (HEAD + "track: {runs: some}", ["track.runs is 'some'", "all"]),
        (HEAD + "parameters: {gamma: 99}", ["parameters.gamma is 99", "0 to 1"]),
        (HEAD + "parameters: {gamma: []}", ["at least one value"]),
        (HEAD + "parameters: {gamma: [[1], 0]}", ["parameters.gamma is [1]"]),
        (HEAD + "parameters:\n  gamma: 0,9", ["parameters.gamma is '0,9'"]),
        (HEAD + "parameters: {tie_break: last}", ["'last'", "random, first"]),
        (HEAD + "parameters: {alpha: {min: 0, max: 1}}", ["needs its count"]),
        (HEAD + "parameters: {alpha: {min: 0, max: 1, scale: log, count: 3}}", ["min is 0", "above 0"]),
        (HEAD + "parameters: {alpha: {min: 0.5, max: 0.1, count: 3}}", ["min is 0.5", "at most max"]),
        (HEAD + "parameters: {alpha: {distribution: log_uniform, min: 0.001, max: 0.5}}", ["scale: log"]),
        (HEAD + "parameters:\n\talpha: 1", ["line 4", "tabs"]),
        (HEAD + "parameters: !!python/object/apply:os.getcwd []", ["line 3", "python/object"]),
        ("env: FrozenLake-v1\nsteps: 100,000", ["steps is '100,000'"]),
        (
            HEAD + "parameters: {alpha: &a {min: 0, max: 1, count: 10000}, gamma: *a, epsilon: *a}",
            ["1,000,000,000,000"],
        ),
        ("".join(f"k{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 9)}]\n" for n in range(12)), ["aliases"]),
        (HEAD + f"parameters: {{hidden: &a {list(range(1, 999))}, batch_size: *a, replay_size: *a}}", ["combinations"]),
        ("env: &a [*a]", ["aliases"]),
        ("env: " + "[" * 40 + "]" * 40, ["nested more than 32"]),
        ("env: " + "[" * 99_000, ["nest"]),
        (HEAD + "seeds: 1e7\nparameters: {alpha: {min: 0, max: 1, count: 100}}", ["limit is 67,108,864"]),
        ("steps: 5", ["env is empty"]),
        ("", ["holds empty"]),
        ("env: Taxi-v3\nsteps: 5", ["line 1", "mean Taxi-v4"]),
        ("env: CliffWalking-v0\nsteps: 5", ["mean CliffWalking-v1?"]),
        ("env: Taxi-v3\nsteps: 5\nseed: 1", ["2 problems", "Taxi-v4", "random_seed"]),
        (HEAD + "parameters: {alpha: {min: 0.1, max: 0.2, q: 0.7}}", ["q is 0.7", "a multiple between"]),
        (HEAD + "parameters: {alpha: {min: 0, max: 1, step: 0.1, count: 3}}", ["only one of count, step and q"]),
        (HEAD + "base_dir: nowhere", ["line 3", "base_dir is 'nowhere'"]),
        ("env: frozenlake\nsteps: 5", ["mean FrozenLake-v1"]),
        ("env: Pendulum-v1\nsteps: 5", ["not discrete", "env.actions"]),
        ("env: {id: Taxi-v4, kwargs: {fickle_passenger: true}, start: 1}\nsteps: 5", ["fickle_passenger"]),
        ("env: {id: Taxi-v4, start: 500}\nsteps: 5", ["env.start is 500"]),
        (lake("{success_rate: 1.5}"), ["success_rate is 1.5"]),
        (lake("{desc: [FF, FG]}"), ["must have a start"]),
        (lake("{desc: ['S#', FG]}"), ["row 1", "S, F, H, G"]),
        (lake("{desc: [SFF, FG]}"), ["row 2", "3 letters long"]),
        (lake("{map_name: 5x5}"), ["4x4, 8x8"]),
        (lake("{slippery: false}"), ["mean is_slippery"]),
        (lake("{is_slippery: 'false'}"), ["true or false"]),
    ],
    ids=lambda value: value[-60:] if isinstance(value, str) else None,
)
def test_a_mistake_is_refused_by_name(text, parts):
    with pytest.raises(InputError) as refusal:
        plan_of(text)
    assert all(part in str(refusal.value) for part in parts), refusal.value


WANDB = """program: train.py
method: bayes
run_cap: 20
metric: {name: mean_reward, goal: maximize}
parameters:
  learning_rate: {distribution: log_uniform_values, min: 1e-3, max: 0.5}
  gamma: {distribution: q_uniform, min: 0.9, max: 0.99, q: 0.01}
  episodes: {value: 2000}
  seed: {values: [1, 2, 3]}
"""


def test_every_problem_is_listed_at_once_with_its_equivalent():
    with pytest.raises(InputError) as refusal:
        plan_of(WANDB)
    expected = [
        "9 problems",
        "line 1: unknown key 'program'. Remove it",
        "mean tpe",
        "mean samples",
        "mean online_return",
    ]
    expected += ["mean alpha", "Give episodes, at the top", "Give seeds", "one of steps and episodes", "env is empty"]
    assert [part in line for part, line in zip(expected, str(refusal.value).splitlines(), strict=True)] == [True] * 10


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("{distribution: q_uniform, min: 0.9, max: 0.93, q: 0.01}", [0.9, 0.91, 0.92, 0.93]),
        ("{min: 0.05, max: 0.35, q: 0.1}", [0.1, 0.2, 0.3]),
        ("{min: 0.05, max: 0.39, step: 0.1}", [0.05, 0.15, 0.25, 0.35]),
        ("{distribution: q_log_uniform_values, min: 0.1, max: 0.4, q: 0.1}", [0.1, 0.2, 0.3, 0.4]),
    ],
)
def test_a_range_in_steps_has_those_values_on_a_grid_in_samples_and_resolved(written, expected):
    assert values(written) == sorted(values(written, head=HEAD + "method: random\nsamples: 200\n")) == expected
    assert (
        make_plan(make_plan("sweep.yaml").sweep.written()).settings.names() == make_plan("sweep.yaml").settings.names()
    )


def test_a_metric_may_have_a_goal_that_is_its_own():
    assert plan_of(HEAD + "metric: {name: episode_length, goal: minimize}").sweep.metric == "episode_length"
    with pytest.raises(InputError, match="must be minimize for episode_length"):
        plan_of(HEAD + "metric: {name: episode_length, goal: maximize}")


@pytest.mark.parametrize("name", ["lake \N{SNOWMAN} \N{GRINNING FACE}", "\\ud83d\\ude00"])
def test_json_as_python_writes_it(name):
    assert plan_of(json.dumps({"name": name, "env": "FrozenLake-v1", "steps": 9})).sweep.name == name


def test_a_table_given_as_a_list_is_one_environment_and_is_only_named():
    transitions = [[[(1.0, 1, 1.0, False)]], [[(1.0, 0, 2.0, True)]]]
    for env, written in ((transitions, "<list>"), ({"python": transitions}, {"python": "<list>"})):
        assert make_plan({"env": env, "steps": 10}).sweep.written()["env"] == written
    assert len(make_plan({"env": [dict(enumerate(transitions)), "FrozenLake-v1"], "steps": 10}).environments) == 2


def test_log_multiples_start_above_zero():
    alpha = {"min": 1e-12, "max": 1, "q": 0.25, "scale": "log"}
    plan = make_plan(
        {"env": "FrozenLake-v1", "steps": 10, "method": "random", "samples": 99, "parameters": {"alpha": alpha}}
    )
    assert set(plan.settings.columns["alpha"].tolist()) == {0.25, 0.5, 0.75, 1}


def test_a_home_of_nobody_and_a_wrong_id_are_listed_together():
    with pytest.raises(InputError, match=r"(?s)2 problems.*base_dir.*Frozen-v1"):
        make_plan({"env": {"id": "Frozen-v1"}, "steps": 10, "base_dir": "~no_such_user"})
