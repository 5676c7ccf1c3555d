"""Linear schedules that are given by their share of the budget."""

import numpy as np
import pytest

from gpu_core import InputError, Learner, Parameter, table_from_function, train, train_in_python
from gpu_core.backends.devices import open_device
from gpu_core.parameters import complete
from sweeps.search.settings import Settings
from tests.support.cases import Case

# With gamma 0 and reward 1, Q is 1 − the product of every (1 − alpha). An episode has three steps.
CORRIDOR = table_from_function(lambda state, action: [(1, 0, 1, False)], start=0, actions=1, time_limit=3)
ALPHA = {"gamma": 0, "alpha": 0.004, "alpha_schedule": "linear", "alpha_final": 0.001}
EPSILON = {"epsilon": 1, "epsilon_schedule": "linear", "epsilon_final": 0.25}
BUDGETS = {"steps": 600, "episodes": 200}


def expected_q(unit, fraction, final=0.001):
    left = 1.0
    for step in range(600):
        spent = step / 600 if unit == "steps" else step // 3 / 200
        left *= 1 - (0.004 + (final - 0.004) * min(spent / fraction, 1))
    return 1 - left


@pytest.mark.parametrize(("unit", "schedule_unit"), [("steps", "episode"), ("episodes", "step")])
def test_it_ends_at_its_share_whatever_the_units(unit, schedule_unit, device):
    fractions, finals = [0.25, 1, 0.5, 1e-300], [0.001, 0.001, 0.006, 0.001]
    parameters = ALPHA | {"alpha_fraction": fractions, "alpha_final": finals, "schedule_unit": schedule_unit}
    trained = train(CORRIDOR, parameters, seeds=1, q_tables=True, device=device, **{unit: BUDGETS[unit]})
    expected = [expected_q(unit, fraction, final) for fraction, final in zip(fractions, finals, strict=True)]
    assert trained.q.ravel() == pytest.approx(expected, rel=1e-5)


def test_another_schedule_keeps_its_own_unit():
    """Epsilon counts steps, as the budget does, and alpha episodes: 0.003 over 50 of the 200."""
    parameters = ALPHA | EPSILON | {"alpha_decay": 0.003 / 50, "epsilon_fraction": 0.5}
    trained = train(CORRIDOR, parameters, steps=600, seeds=1, q_tables=True)
    assert trained.q.item() == pytest.approx(expected_q("episodes", 0.25), rel=1e-5)


def test_batches_follow_it_on_both_cores(cuda):
    """Each step learns from its one kind of transition. Epsilon counts episodes meanwhile."""
    parameters = ALPHA | EPSILON | {"alpha_fraction": 0.25, "epsilon_decay": 0.01, "replay_size": 4, "batch_size": 2}
    case = Case(CORRIDOR, {"steps": 600}, parameters | {"q_init": 0}, range(1))
    on_cpu = case.train(open_device("cpu")).q
    assert on_cpu.ravel() == pytest.approx(expected_q("steps", 0.25), rel=1e-5)
    assert case.train(cuda).q.tolist() == on_cpu.tolist()


class Averaging(Learner):
    def update(self, state, action, reward, next_state, terminated):
        self.q[state, action] += self.alpha * (reward - self.q[state, action])


def test_a_users_learner_follows_it_compiled_and_in_python():
    parameters = ALPHA | {"algorithm": Averaging, "alpha_fraction": 0.25}
    expected = pytest.approx(expected_q("steps", 0.25), rel=1e-5)
    assert train(CORRIDOR, parameters, steps=600, seeds=1, q_tables=True).q.item() == expected
    assert train_in_python(CORRIDOR, parameters, steps=600).q[0, 0] == expected


def test_a_users_parameter_of_that_name_keeps_its_meaning():
    class Own(Learner):
        alpha_fraction = Parameter(0.5)

        def update(self, state, action, reward, next_state, terminated):
            self.q[state, action] = self.alpha_fraction + self.alpha

    parameters = ALPHA | {"algorithm": Own, "alpha_fraction": 3, "alpha_decay": 0}
    assert train(CORRIDOR, parameters, steps=600, seeds=1, q_tables=True).q.item() == pytest.approx(3.004)


SOFTMAX = {"exploration": "softmax", "temperature": 1, "temperature_schedule": "linear", "temperature_final": 0.25}


@pytest.mark.parametrize(
    ("env", "name", "parameters"),
    [
        ("CliffWalking-v1", "temperature", SOFTMAX),
        ("CartPole-v1", "epsilon", EPSILON | {"algorithm": "dqn", "hidden": 8}),
    ],
)
def test_it_has_the_bits_of_the_decay_that_it_stands_for(env, name, parameters):
    ways = {f"{name}_fraction": [0.5, 0, 0], f"{name}_decay": [0, 0.75 / 256, 0.75 / 512], "schedule_unit": "step"}
    by_fraction, by_decay, slower = train(env, parameters | ways, steps=512, seeds=2, eval_points=1, q_tables=True).q
    assert by_fraction.tolist() == by_decay.tolist() != slower.tolist()


def test_a_players_own_fraction_or_decay_overrides_either():
    def tables(**ways):
        parameters = EPSILON | {"gamma": 0.5} | ways
        return train("PrisonersDilemma", parameters, steps=512, seeds=2, eval_points=1, q_tables=True).q.tolist()

    expected = tables(epsilon_decay=0.75 / 256, player2_epsilon_decay=0.75 / 64)
    assert tables(epsilon_fraction=0.5, player2_epsilon_fraction=0.125) == expected
    assert tables(epsilon_decay=0.75 / 256, player2_epsilon_fraction=0.125) == expected
    assert tables(epsilon_fraction=0.5, player2_epsilon_decay=0.75 / 64) == expected
    assert tables(epsilon_fraction=0.5) != expected


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (
            EPSILON | {"epsilon_fraction": 0.5, "epsilon_decay": 0.1},
            "epsilon_decay and epsilon_fraction are both given",
        ),
        ({"epsilon_fraction": 0.5}, "needs epsilon_schedule: linear"),
        ({"alpha_schedule": "exponential", "alpha_fraction": 0.5}, "A linear schedule may have alpha_fraction"),
        ({"alpha_schedule": "cyclic", "alpha_decay": 0.1, "alpha_fraction": 0.5}, "needs alpha_schedule: linear"),
        (EPSILON | {"epsilon_fraction": [0, 0.5]}, "epsilon_fraction, above 0"),
        (EPSILON | {"epsilon_fraction": 20}, "from 0 to 1"),
    ],
)
def test_what_has_no_one_meaning_is_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        train(CORRIDOR, parameters, steps=10)


def test_a_setting_without_one_keeps_its_id():
    """The id is the one that this setting had before there were fractions."""
    assert Settings.of(complete(EPSILON | {"epsilon_decay": 0.01})).names() == ["435abb2244746f3d"]
    assert len(np.unique(Settings.of(complete(EPSILON | {"epsilon_fraction": [0.1, 0.2]})).ids)) == 2
