"""Any off-policy rule learns from batches, in tables, bins and tiles, as a plain loop does."""

import pickle
from collections import defaultdict

import gymnasium as gym
import numpy as np
import pytest

import gpu_core
from gpu_core import InputError
from gpu_core.agents.experience.replay import scramble
from gpu_core.agents.streams import generator_states, stream_starts
from gpu_core.backends.devices import open_device
from gpu_core.engine import encoding_of, make_task, resolve_protocol
from gpu_core.environments.simulators.encoding import coordinates, state_number, tile_rows
from gpu_core.inputs import Tasks, check_parameters
from gpu_core.learners.exploration import GOLDEN
from gpu_core.parameters import select
from tests.support.cases import Case, assert_same
from tests.support.plain_stream import Stream

LENGTH, TIME_LIMIT, ALPHA, GAMMA = 6, 9, 0.5, 0.75


class Corridor(gym.Env):
    """Its reward depends on a list and on a flag that the observation lacks, which each copy must keep for itself."""

    observation_space = gym.spaces.Box(0, LENGTH, (1,), np.float32)
    action_space = gym.spaces.Discrete(3)

    def __init__(self, has_masks=False):
        self.has_masks = has_masks

    def seen(self):
        observation = np.array([self.place], np.float32)
        if self.has_masks:
            return observation, {"action_mask": np.array([self.place > 0, self.place != 2, True], np.int8)}
        return observation, {}

    def reset(self, seed=None, options=None):
        self.place = 1
        self.has_rested = False
        self.visits = [0] * (LENGTH + 1)
        return self.seen()

    def step(self, action):
        self.place = min(max(self.place + int(action) - 1, 0), LENGTH)
        self.visits[self.place] += 1
        self.has_rested = self.has_rested or action == 1
        observation, info = self.seen()
        reward = 0.5 * self.place - self.visits[self.place] + (0.25 if self.has_rested else 0.0)
        return observation, reward, self.place == 4, False, info


class Lottery(gym.Env):
    """Its generator needs 64 bits, beside smaller fields. Every episode has the same rewards."""

    observation_space = gym.spaces.Discrete(4)
    action_space = gym.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.day = 0
        self.number = 12345
        self.draws = np.zeros(3, np.uint8)
        return 0, {}

    def step(self, action):
        self.day += 1
        self.number = (self.number * 48271 + 11) % 2**45
        self.draws[self.day % 3] = self.number >> 38
        return self.number % 4, float(self.draws.max()), self.day == 5, False, {}


class Hysteretic(gpu_core.Learner):
    """Bad news moves it less, so its change is no multiple of the error. It also reads `truncated`."""

    def update(self, state, action, reward, next_state, terminated):
        error = reward + self.gamma * self.q[next_state].max() - self.q[state, action]
        if not self.truncated:
            self.q[state, action] += (self.alpha if error > 0 else 0.125) * error


class OwnQLearning(gpu_core.Learner):
    def update(self, state, action, reward, next_state, terminated):
        self.q[state, action] += self.alpha * (reward + self.gamma * self.q[next_state].max() - self.q[state, action])


def corridor(has_masks=False, is_compiled=True):
    env = {"python": f"{__name__}:Corridor", "kwargs": {"has_masks": has_masks}, "time_limit": TIME_LIMIT}
    return gpu_core.load_environment(env | {"compile": is_compiled})


class Copy:
    """One corridor, in which every action is a random one."""

    def __init__(self, stream, has_masks, is_stepped):
        self.env = Corridor(has_masks)
        self.stream = stream
        self.is_stepped = is_stepped
        self.reset()

    def reset(self):
        if self.is_stepped:
            self.stream.bits()  # its seed
        self.seen = self.env.reset()
        self.rewards = []

    def step(self, returns):
        before = self.seen
        legal = legal_in(before)
        action = legal[self.stream.bits() * GOLDEN % 2**32 * len(legal) >> 32]
        observation, reward, terminated, _, info = self.env.step(action)
        after = self.seen = observation, info
        self.rewards.append(reward)
        truncated = len(self.rewards) == TIME_LIMIT and not terminated
        if terminated or truncated:
            returns.append(sum(self.rewards))
            self.reset()
        return before, action, reward, after, terminated, truncated


def legal_in(seen):
    return np.flatnonzero(seen[1].get("action_mask", [1, 1, 1]))


def plain_hysteretic(env, setting, steps):
    """Return the weights, [row, action], and the mean return."""
    encoding = encoding_of(env, (setting["bins"],), setting.get("tilings", 1))
    weights = np.zeros((encoding.rows, 3))

    def rows_of(seen):
        place = coordinates(encoding, seen[0].tolist())
        return (
            [int(row) for row in tile_rows(encoding, place, False)]
            if encoding.tilings > 1
            else [state_number(encoding, place)]
        )

    [start] = stream_starts(0, "search", range(1))
    own_stream = Stream(start)
    starts = generator_states(start + np.arange(setting.get("num_envs", 1), dtype=np.uint64))
    copies = [Copy(Stream(state), env.has_masks, env.is_stepped) for state in starts]
    size = setting.get("replay_size", 0)
    slots, returns, taken = {}, [], 0
    while taken < steps:
        batch = [copy.step(returns) for copy in copies[: steps - taken]]
        if size:
            slots |= {(taken + at) % size: transition for at, transition in enumerate(batch)}
            taken += len(batch)
            draws = np.uint32(own_stream.bits()) + np.arange(setting["batch_size"], dtype=np.uint32) * np.uint32(GOLDEN)
            batch = [slots[int(bits) * len(slots) >> 32] for bits in scramble(draws)]
        else:
            taken += len(batch)
        changes = defaultdict(list)
        for before, action, reward, after, terminated, truncated in batch:
            best = 0 if terminated else weights[rows_of(after)].sum(axis=0)[legal_in(after)].max()
            error = reward + GAMMA * best - weights[rows_of(before), action].sum()
            change = 0 if truncated else (ALPHA if error > 0 else 0.125) * error
            for row in rows_of(before):
                changes[row, action].append(change / encoding.tilings)
        for cell, own in changes.items():
            weights[cell] += np.mean(own)
    return weights.reshape(encoding.tilings, -1, 3)[:, :-1].reshape(-1, 3), np.mean(returns)


WAYS = {
    "environments": ({"num_envs": 7}, {}),
    "replay with masks": ({"replay_size": 20, "batch_size": 6}, {"has_masks": True}),
    "both, with tiles and masks": (
        {"num_envs": 3, "replay_size": 20, "batch_size": 6, "tilings": 4},
        {"has_masks": True},
    ),
    "stepped environments with tiles": ({"num_envs": 4, "tilings": 2}, {"is_compiled": False}),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_users_rule_learns_from_batches_in_a_simulator_as_a_plain_loop_does(way):
    own, options = WAYS[way]
    env = corridor(**options)
    assert env.is_stepped == ("is_compiled" in options)
    setting = {"algorithm": Hysteretic, "alpha": ALPHA, "gamma": GAMMA, "epsilon": 1, "bins": 4} | own
    trained = gpu_core.train(env, setting, steps=200, seeds=1, q_tables=True, device="cpu")
    weights, mean_return = plain_hysteretic(env, setting, 200)
    np.testing.assert_allclose(trained.q[0, 0], weights, rtol=1e-4, atol=1e-5)
    assert trained.online_return.item() == pytest.approx(mean_return) and trained.steps.item() == 200


@pytest.mark.parametrize(
    "own",
    [
        {"num_envs": 9, "alpha_schedule": "visits", "alpha_decay": 0.6},
        {"replay_size": 30, "batch_size": 4, "priority_exponent": 0.5, "importance_exponent": 1},
    ],
)
def test_a_users_q_learning_gives_what_the_built_in_one_does(own):
    setting = {"algorithm": ["q_learning", OwnQLearning], "epsilon": 1, "alpha": 0.5} | own
    ours, theirs = gpu_core.train("CliffWalking-v1", setting, steps=90, seeds=2, eval_horizon=9, q_tables=True).q
    assert ours.min() < -10
    np.testing.assert_allclose(theirs, ours, rtol=2e-3)


@pytest.mark.parametrize("algorithm", ["double_q", "expected_sarsa"])
def test_other_built_in_rules_learn_from_replay_with_softmax(algorithm):
    def chain(state, action):
        return [(1, state + action, float(action and state == 3), bool(action and state == 3))]

    table = gpu_core.table_from_function(chain, start=0, actions=2, time_limit=8)
    setting = {"algorithm": algorithm, "replay_size": 100, "exploration": "softmax", "temperature": 0.1, "gamma": 0.5}
    assert (gpu_core.train(table, setting, steps=1000, seeds=4).greedy_return == 1).all()


@pytest.mark.parametrize("own", [{"algorithm": "dqn", "hidden": 4}, {"num_envs": 8}])
def test_softmax_takes_each_action_as_often_as_its_value_says(own):
    """With values 0 and 1, at a temperature of 1, the better arm's share is e / (1 + e)."""
    bandit = gpu_core.table_from_function(lambda state, arm: [(1, 0, arm, True)], start=0, actions=2)
    setting = {"exploration": "softmax", "temperature": 1, "alpha": 0.05} | own
    trained = gpu_core.train(bandit, setting, steps=8000, seeds=8)
    assert trained.final_online_return.mean() == pytest.approx(np.e / (1 + np.e), abs=0.02)


ON_BOTH_DEVICES = {
    "tiles": Case(
        lambda: corridor(has_masks=True),
        {"episodes": 40, "eval_episodes": 2},
        {"algorithm": "double_q", "num_envs": 5, "bins": 3, "tilings": 2, "alpha_schedule": "visits", "alpha_decay": 1},
        range(2),
    ),
    "priorities": Case(
        "CartPole-v1",
        {"steps": 300, "eval_episodes": 2},
        {"replay_size": 40, "batch_size": 5, "priority_exponent": [0, 0.5, 1], "bins": 2, "exploration": "softmax"},
        range(2),
    ),
}


def test_many_copies_keep_integers_of_64_bits(cuda):
    lottery = Lottery()
    lottery.reset()
    total = sum(lottery.step(0)[1] for _ in range(5))
    case = Case(
        lambda: {"python": f"{__name__}:Lottery"}, {"steps": 150, "eval_episodes": 1}, {"num_envs": 3}, range(2)
    )
    assert not case.task().env.is_stepped
    trained = case.train(cuda)
    assert (trained.online_return == total).all() and (trained.greedy_return == total).all()
    assert_same(trained, case.train(open_device("cpu")))


@pytest.mark.parametrize("name", ON_BOTH_DEVICES)
def test_cuda_equals_cpu(name, cuda):
    assert_same(ON_BOTH_DEVICES[name].train(cuda), ON_BOTH_DEVICES[name].train(open_device("cpu")))


@pytest.mark.parametrize("own", [{"num_envs": 4}, {"replay_size": 100}])
def test_a_huge_penalty_does_not_blur_small_rewards(own):
    def chain(state, action):
        return [(1, state + 1, -1e30 if action else -0.01, state == 9)]

    table = gpu_core.table_from_function(chain, start=0, actions=2)
    setting = own | {"alpha": 1, "gamma": 1, "epsilon": 1}
    trained = gpu_core.train(table, setting, steps=2000, seeds=1, q_tables=True)
    assert trained.q[0, 0, 0, 0] == pytest.approx(-0.1) and trained.greedy_return.item() == pytest.approx(-0.1)


class Halving(gpu_core.Learner):
    """It halves its one value when a time limit ends the episode."""

    def update(self, state, action, reward, next_state, terminated):
        self.q[state, action] += reward

    def end_episode(self):
        if self.truncated:
            self.q[0, 0] /= 2


ONE_CELL = gpu_core.table_from_function(lambda state, action: [(1, 0, 1, False)], start=0, actions=1, time_limit=3)


def test_end_episode_follows_the_episodes_last_batch():
    trained = gpu_core.train(ONE_CELL, {"algorithm": Halving, "replay_size": 9}, steps=6, seeds=1, q_tables=True)
    assert trained.q.item() == (3 / 2 + 3) / 2


class Stay(gym.Env):
    observation_space = gym.spaces.Box(0, 1, (1,), np.float32)
    action_space = gym.spaces.Discrete(1)

    def reset(self, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), 1.0, False, False, {}


class Alternate(gpu_core.Learner):
    """A coin says which table gains alpha. It counts its own visits, as Double Q does."""

    q_tables = 2
    counts_visits = True

    def update(self, state, action, reward, next_state, terminated):
        coin = self.np_random.integers(2)
        self.q[coin, state, action] += self.alpha_at(state, action, coin)


@pytest.mark.parametrize("tilings", [1, 2])
def test_a_batch_is_one_visit_to_each_table_that_it_touches(tilings):
    env = gpu_core.load_environment({"python": f"{__name__}:Stay", "time_limit": 9})
    setting = {"algorithm": Alternate, "alpha": 1, "alpha_schedule": "visits", "alpha_decay": 1, "num_envs": 64}
    trained = gpu_core.train(env, setting | {"bins": 1, "tilings": tilings}, steps=4 * 64, seeds=1, q_tables=True)
    # The two tables share each batch's change, and their mean is saved.
    assert trained.q.sum() == pytest.approx((1 + 1 / 2 + 1 / 3 + 1 / 4) / 2, rel=1e-3)


class CountingQLearning(gpu_core.Learner):
    counts_visits = True

    def update(self, state, action, reward, next_state, terminated):
        error = reward + self.gamma * self.q[next_state].max() - self.q[state, action]
        self.q[state, action] += self.alpha_at(state, action) * error


def test_a_priority_is_the_error_where_a_rule_counts_its_own_visits():
    setting = {
        "algorithm": ["q_learning", CountingQLearning],
        "epsilon": 1,
        "alpha_schedule": "visits",
        "alpha_decay": 1,
    }
    setting |= {"alpha": 0.5, "replay_size": 30, "batch_size": 4, "priority_exponent": 0.5}
    ours, theirs = gpu_core.train("CliffWalking-v1", setting, steps=90, seeds=2, eval_horizon=9, q_tables=True).q
    np.testing.assert_allclose(theirs, ours, rtol=2e-3)


def test_a_worker_has_the_program_for_any_pack_of_a_users_rule():
    env = gpu_core.load_environment("FrozenLake-v1")
    protocol = resolve_protocol(env, steps=9)
    columns = check_parameters({"algorithm": OwnQLearning, "replay_size": 9, "priority_exponent": [0, 0.5]})
    for task in Tasks.of(env, protocol, columns, "search", range(1)).each:
        assert task.program
    on_worker = pickle.loads(pickle.dumps(columns))
    assert on_worker.algorithm.learner is None
    for row in range(2):
        pack = select(on_worker, slice(row, row + 1))
        assert make_task(env, protocol, pack, stream_starts(0, "search", range(1))).program


def test_a_barrier_starts_afresh_on_the_card_that_resumes(cuda):
    task = Case("FrozenLake-v1", {"steps": 99}, {"num_envs": 5}, range(1)).task()
    population = cuda.start(task)
    state = population.save()
    state["batch_states"]["arrivals"] = 128
    population.restore(state)
    assert not population.save()["batch_states"]["arrivals"].any()


class Counting(gpu_core.Learner):
    counts = gpu_core.PerAction(0)

    def update(self, state, action, reward, next_state, terminated):
        self.counts[state, action] += 1
        self.q[state, action] += (reward - self.q[state, action]) / self.counts[state, action]


class Spreading(gpu_core.Learner):
    def update(self, state, action, reward, next_state, terminated):
        self.q[state, 0] += self.alpha * reward


class Backward(gpu_core.Learner):
    def update(self, state, action, reward, next_state, terminated):
        self.q[next_state, action] += self.alpha * reward


class Sticky(OwnQLearning):
    last = gpu_core.PerAgent(0)

    def act(self, state):
        if self.np_random.random() < 0.5:
            self.last = self.explore(state)
        return self.last


class Wary(gpu_core.Learner):
    has_explored = gpu_core.PerAgent(0)

    def act(self, state):
        action = self.explore(state)
        self.has_explored = int(action != self.q[state].argmax())
        return action

    def update(self, state, action, reward, next_state, terminated):
        if not self.has_explored:
            self.q[state, action] += self.alpha * reward


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ({"algorithm": "sarsa", "replay_size": 9}, "replay_size is 9 and algorithm is sarsa, but .* on-policy"),
        ({"algorithm": "q_lambda", "num_envs": 4}, "writes self.traces, "),
        ({"algorithm": "dyna_q", "replay_size": 9}, "writes self.model, .* A batch has no order"),
        (
            {"algorithm": Counting, "num_envs": 2},
            "num_envs is 2 and algorithm is .*Counting, but .* writes self.counts",
        ),
        ({"algorithm": Spreading, "num_envs": 2}, r"elsewhere than at q\[state, action\]"),
        ({"algorithm": Backward, "replay_size": 9}, r"elsewhere than at q\[state, action\]"),
        ({"algorithm": Sticky, "num_envs": 2}, "keeps self.last .* from one environment into another"),
        ({"algorithm": Halving, "num_envs": 2}, "end_episode changes self.q, and would do so in the middle"),
        ({"algorithm": Wary, "replay_size": 9}, "reads self.has_explored, which its act sets at each step"),
        ({"algorithm": "dqn", "num_envs": 2}, "num_envs is 2 and algorithm is dqn, but it learns from replay"),
        ({"algorithm": "dqn", "exploration": "ucb"}, "UCB counts the visits to each state"),
    ],
)
def test_what_is_refused_is_refused_with_its_reason(setting, reason):
    with pytest.raises(InputError, match=reason):
        gpu_core.train("FrozenLake-v1", setting, steps=1)


def test_a_target_needs_its_scores_at_least_one_step_of_every_environment_apart():
    options = {"steps": 1000, "target": 0, "seeds": 1}
    assert gpu_core.train("FrozenLake-v1", {"num_envs": 100}, **options).steps_to_target == 100
    with pytest.raises(InputError, match="num_envs is 1,000, but scores are only 100 steps apart"):
        gpu_core.train("FrozenLake-v1", {"num_envs": 1000}, **options)


def test_a_rule_that_remembers_its_last_action_may_still_replay():
    assert gpu_core.train("FrozenLake-v1", {"algorithm": Sticky, "replay_size": 9}, steps=20, seeds=1).steps == 20


class Doubled(OwnQLearning):
    def policy_values(self, state):
        return 2 * self.q[state]


@pytest.mark.parametrize("tilings", [1, 2])
def test_q_starts_at_q_init_in_a_simulator_where_the_policy_has_a_table_too(tilings):
    setting = {"algorithm": Doubled, "alpha": 0, "q_init": 3, "bins": 2, "tilings": tilings}
    trained = gpu_core.train(corridor(), setting, steps=5, seeds=1, q_tables=True)
    assert (trained.q == 2 * 3 / tilings).all()
