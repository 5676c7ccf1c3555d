"""An integer or a list that passes its room is met by compiling again with more, which changes no result."""

import numpy as np
import pytest

from gpu_core import InputError, Population, evaluate, load_environment, train
from gpu_core.environments.simulators.checking.auditing import audit_simulator
from tests.support.outgrowing import LATE, Meter, Queue, School, env_for
from tests.support.short_checks import with_short_checks  # noqa: F401

# With no luck in it, an agent learns the same in the stepped class, whose lists and integers have no limit.
GREEDY = {"epsilon": 0, "tie_break": "first", "q_init": 1000, "alpha": 0.5, "gamma": 0.5}
OPTIONS = {"seeds": 1, "steps": LATE + 400, "eval_points": 1, "eval_episodes": 1, "device": "cpu"}


@pytest.mark.parametrize("kind", [Queue, Meter])
def test_training_goes_on_and_learns_what_python_does(kind):
    simulator = load_environment(env_for(kind))
    with pytest.raises(InputError, match="line"):  # it has too little room as it was loaded
        Population(simulator, {"epsilon": 1}, **OPTIONS | {"steps": 2 * LATE}).advance()
    compiled, stepped = (
        train(env, GREEDY, q_tables=True, **OPTIONS) for env in (simulator, env_for(kind, compile=False))
    )
    np.testing.assert_array_equal(compiled.q, stepped.q)


def test_the_check_before_training_finds_the_room_that_play_needs():
    early, late = (load_environment(env_for(Queue, kwargs={"late": steps})) for steps in (0, LATE))
    assert early.code.room.capacities and not late.code.room.capacities


def test_the_audit_goes_where_the_agents_went():
    simulator = load_environment(env_for(Queue))
    audit = audit_simulator(simulator, [lambda observation, mask, generator: 1], steps=LATE + 400, horizon=40)
    assert simulator.check.lines.unreached and not audit.unreached_lines


def test_a_curriculum_that_outgrows_its_room_is_scored_in_its_warm_state():
    """The compiled code takes the copy there, and Python's copy is then given that state for a baseline."""
    simulator = load_environment(env_for(School, time_limit=5))
    assert not simulator.code.room.capacities
    trained = train(simulator, **OPTIONS | {"steps": 3000})
    assert trained.greedy_return == evaluate(simulator, lambda observation: 0, steps=3000) == 5 * 40
