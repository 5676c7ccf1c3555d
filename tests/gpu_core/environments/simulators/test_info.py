"""Keys of `info` become metrics of the scored episodes."""

import numpy as np
import pytest

from gpu_core import InputError, Population, load_environment, train, training
from tests.support.cases import assert_same
from tests.support.stalls import SUMMARIES, Stall, greedy_in, plain_episode

pytestmark = pytest.mark.quick

# So briefly trained, agents have many different policies.
OPTIONS = {"steps": 14, "seeds": 6, "eval_points": 2, "eval_episodes": 3, "q_tables": True}
LEARNER = {"tie_break": "first", "epsilon": 1}


def measured(kind=Stall, info=SUMMARIES, **keys):
    return load_environment({"python": kind, "info": info, **keys})


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize("learner", [{}, {"num_envs": 2}, {"algorithm": "double_q"}])
def test_each_summary_is_a_plain_loops(compile, learner):
    trained = train(measured(compile=compile), LEARNER | learner, device="cpu", **OPTIONS)
    expected = [plain_episode(greedy_in(q)) for q in trained.q[0]]
    assert len({episode["info_sold"] for episode in expected}) > 1
    for name in expected[0]:
        np.testing.assert_allclose(trained[name][0], [episode[name] for episode in expected], 1e-6, err_msg=name)


@pytest.mark.parametrize("learner", [{}, {"tilings": 2, "bins": 3}])
def test_both_devices_give_the_same_bits(cuda, monkeypatch, learner):
    on_cpu = train(measured(), LEARNER | learner, device="cpu", **OPTIONS)
    monkeypatch.setattr(training, "open_device", lambda *_: cuda)
    assert_same(train(measured(), LEARNER | learner, **OPTIONS), on_cpu)


def test_a_network_is_measured_too(cuda, monkeypatch):
    monkeypatch.setattr(training, "open_device", lambda *_: cuda)
    trained = train(measured(), {"algorithm": "dqn", "hidden": 8, "batch_size": 8, "replay_size": 16}, **OPTIONS)
    made = trained["info_sold"] * 3 - trained["greedy_return"]
    assert (trained["info_price"] == 9).all() and (trained["info_sold"] <= made).all() and made.any()


def test_it_changes_no_other_result_and_is_kept_in_a_saved_state():
    plain = train(Stall, LEARNER, device="cpu", **OPTIONS)
    trained = train(measured(), LEARNER, device="cpu", **OPTIONS)
    np.testing.assert_array_equal(trained.q, plain.q)
    assert not any(name.startswith("info_") for name in plain.agents)
    options = {name: value for name, value in OPTIONS.items() if name != "q_tables"}
    population = Population(measured(), LEARNER, device="cpu", **options)
    population.advance()
    population.save("state.npz")
    resumed = Population(measured(), LEARNER, device="cpu", **options)
    resumed.restore("state.npz")
    np.testing.assert_array_equal(resumed.score()["info_sold"], trained["info_sold"])


@pytest.mark.parametrize(
    ("info", "message"),
    [
        ({"sould": "sum"}, "no info had that key in 5,000 steps.*Did you mean sold.*Only the info that step"),
        ({"note": "sum"}, r"info\['note'\] must be a number up to 1e\+15 in size, and was 'closed'"),
        ({"empty": "mean"}, "the info of a step had no 'empty'.*use sum.*or last"),
        ({"empty": "last"}, "the info of the last step of an episode had no 'empty'"),
        ({"sold": "total"}, "info.sold is 'total', but must be one of sum, mean, last, max, min"),
        ({"a/b": "sum"}, "a key under info is 'a/b'"),
        (["sold"], "must be a mapping"),
    ],
)
def test_a_key_that_cannot_be_measured_is_named_before_training(info, message):
    with pytest.raises(InputError, match=message):
        measured(info=info)


def test_a_table_has_no_info():
    with pytest.raises(InputError, match="read as a table, whose steps give no info"):
        load_environment({"id": "FrozenLake-v1", "info": {"prob": "mean"}})


@pytest.mark.parametrize("compile", [True, False])
def test_a_horizon_that_cuts_an_episode_before_its_last_value_is_an_error(compile):
    with pytest.raises(InputError, match=r"^env Stall: the info of the last step of an episode had no 'stock'"):
        train(measured(compile=compile), eval_horizon=3, device="cpu", **OPTIONS)


class Unreadable(Stall):
    def step(self, made):
        *outcome, info = super().step(made)
        return *outcome, {"sold": len(f"{info['sold']:b}"), "stock": 0}


def test_a_value_that_cannot_be_compiled_has_the_class_stepped_only_if_it_is_measured():
    assert measured(Unreadable, {"stock": "sum"}).kind == "compiled"
    assert measured(Unreadable, {"sold": "sum"}).kind == "python"
