"""Small packs that between them take every branch of the kernels."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from gpu_core import load_environment, table_from_function
from gpu_core.agents.streams import stream_starts
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.environments.tables.building import Outcomes, build_table
from gpu_core.environments.tasks import make_task
from gpu_core.learners.schedules import SCHEDULES
from gpu_core.parameters import complete
from gpu_core.training import train_settings

SETTINGS = {
    "alpha": [0.5, 1.0, 0.05],
    "gamma": [0.95, 1.0, 0.5],
    "epsilon": [0.3, 0.1, 1.0],
    "q_init": [0.0, 0.25, -1.0],
    "tie_break": ["random", "first", "random"],
}


def random_table(seed, states, actions, most_outcomes=4, time_limit=12, hidden=0, scale=1.0):
    """Uneven outcomes, illegal actions, several starts, and one terminal state."""
    generator = np.random.default_rng(seed)
    legal = generator.random((states, actions)) < 0.7
    legal[np.arange(states), generator.integers(actions, size=states)] = True
    legal[states - 1] = False
    looks_like = generator.integers(states - 1, size=hidden)
    rows = [
        (
            state,
            action,
            share,
            generator.integers(states + hidden),
            scale * generator.normal(),
            generator.random() < 0.1,
        )
        for state, action in np.argwhere(np.vstack([legal, legal[looks_like]]))
        for share in generator.dirichlet(np.ones(generator.integers(1, most_outcomes + 1)))
    ]
    start = np.zeros(states + hidden)
    start[: min(3, states - 1)] = generator.dirichlet(np.ones(min(3, states - 1)))
    return build_table("random", Outcomes.from_rows(rows), start, actions, hidden=looks_like, time_limit=time_limit)


def shop(room, orders):
    """Whole rewards, so that actions often tie. With little room, whatever does not fit is lost."""

    def day(stock, order):
        held = min(stock + order, room)
        is_legal = room < orders or held == stock + order
        return [
            (1 / 6, max(held - demand, 0), min(held, demand) - order // 3, False) for demand in range(6) if is_legal
        ]

    return table_from_function(day, start=0, actions=orders, time_limit=40)


def corridor(length, ending, reach=3):
    """A likely `ending` lets the values settle long before the horizon."""

    def move(place, action):
        places = [min(max(place + step, 0), length - 1) for step in ((-reach, 1), (reach, -2))[action]]
        return [*(((1 - ending) / 2, each, place % 7 - action, False) for each in places), (ending, place, 0, True)]

    return table_from_function(move, start=list(range(length)), actions=2, time_limit=50)


def field_with_rocks(height, width, ending=0.01):
    """Every move goes to a neighbouring cell, or stays. Rock surrounds the field, and lies here and there."""
    generator = np.random.default_rng(height)
    is_free = np.pad(generator.random((height, width)) > 0.1, 1)
    rows = []
    for cell in np.flatnonzero(is_free):
        for action in range(3):
            chances = (1 - ending) * generator.dirichlet(np.ones(3))
            for chance, step in zip(chances, generator.choice([-width - 2, -1, 0, 1, width + 2], 3), strict=True):
                rows.append((cell, action, chance, cell + step * is_free.flat[cell + step], generator.normal(), False))
            rows.append((cell, action, ending, cell, 0, True))
    return build_table("field", Outcomes.from_rows(rows), is_free.ravel() / is_free.sum(), 3, time_limit=30)


def hub():
    def move(state, action):
        return [(1 / 600, each, action, False) for each in range(600)] if state == 0 else [(1, action, state, False)]

    return table_from_function(move, start=0, actions=2, time_limit=20)


@dataclass(frozen=True, eq=False)
class Case:
    make: object
    options: dict
    parameters: dict = field(default_factory=dict)
    seeds: range = range(3, 10)

    @cache  # noqa: B019
    def task(self):
        table = load_environment(self.make() if callable(self.make) else self.make)
        protocol = resolve_protocol(table, **{"curve_points": 4, "eval_points": 3} | self.options)
        return make_task(table, protocol, complete(SETTINGS | self.parameters), stream_starts(0, "search", self.seeds))

    def train(self, device):
        task = self.task()
        return train_settings(task.env, task.protocol, task.columns, "search", self.seeds, device, q_tables=True)


CASES = {
    "lake": Case("FrozenLake-v1", {"steps": 1500}),
    "lake by episodes": Case("FrozenLake8x8-v1", {"episodes": 30, "eval_horizon": 21}),
    "uneven lake": Case({"id": "FrozenLake-v1", "kwargs": {"success_rate": 0.7}}, {"steps": 700, "eval_gamma": 0.9}),
    "cliff": Case("CliffWalking-v1", {"steps": 1201, "eval_horizon": 30}),
    "cliff by episodes": Case("CliffWalking-v1", {"episodes": 7, "eval_horizon": 30}, {"epsilon": 0.1}),
    "taxi": Case("Taxi-v4", {"steps": 900, "eval_horizon": 8}),
    "one action": Case(lambda: random_table(1, 5, 1), {"steps": 300}),
    "hidden states": Case(lambda: random_table(2, 9, 3, hidden=3), {"episodes": 90}),
    "eleven actions": Case(lambda: random_table(3, 7, 11), {"steps": 800}),
    "wide and dense": Case(lambda: random_table(4, 40, 21, 9), {"steps": 800, "eval_gamma": 0.8}),
    "wide and all legal": Case(lambda: shop(9, 18), {"steps": 900, "eval_horizon": 9}),
    "wide, by SARSA": Case(lambda: shop(30, 19), {"steps": 900, "eval_horizon": 9}, {"algorithm": "sarsa"}),
    "very wide": Case(lambda: random_table(10, 5, 70, 2), {"steps": 1500, "eval_horizon": 9}),
    "blackjack": Case("Blackjack-v1", {"steps": 500, "eval_horizon": 9}),
    "one state leads everywhere": Case(hub, {"steps": 99, "eval_horizon": 9}, seeds=range(2)),
    "many states": Case(lambda: random_table(5, 1500, 2), {"episodes": 60}),
    "corridor": Case(lambda: corridor(2200, 0.01), {"steps": 99, "eval_horizon": 21, "eval_points": 1}, seeds=range(1)),
    "map": Case(lambda: field_with_rocks(7, 10), {"steps": 400, "eval_horizon": 301, "eval_points": 1}),
    "long horizon": Case(lambda: random_table(8, 6, 2), {"steps": 99, "eval_horizon": 301, "eval_points": 1}),
    "dense, long horizon": Case(
        lambda: random_table(9, 24, 6, 9), {"steps": 99, "eval_horizon": 301, "eval_points": 1}, seeds=range(2)
    ),
    "huge rewards": Case(lambda: random_table(6, 6, 2, scale=1e30), {"steps": 400}),
}


def schedules(epsilon, alpha, unit):
    decays = {"linear": 0.004, "exponential": 0.01, "multiplicative": 0.99, "cyclic": 0.013, "visits": [0.5, 1, 30]}
    parameters = {"schedule_unit": unit}
    for name, kind in {"epsilon": epsilon, "alpha": alpha}.items():
        if kind in decays:
            parameters |= {f"{name}_schedule": kind, f"{name}_decay": decays[kind], f"{name}_final": [0.05, 0, 0.2]}
    return parameters


def random_case(seed):
    """Successive seeds go through every algorithm with every schedule."""
    generator = np.random.default_rng(seed)
    states, actions, hidden = generator.integers([2, 1, 0], [14, (5, 9, 20)[seed % 3], 2]).tolist()
    algorithm, alpha = TABULAR[seed % 5], SCHEDULES[seed % 6]
    parameters = schedules(SCHEDULES[seed // 2 % 5], alpha, ("step", "episode")[seed // 3 % 2])
    budget = {"episodes": 70} if generator.random() < 0.5 else {"steps": 600}
    return Case(
        lambda: random_table(seed, states, actions, hidden=hidden),
        budget | {"eval_gamma": generator.choice([0.9, 1])},
        parameters | {"algorithm": algorithm, "planning_steps": [3, 0, 1]},
    )


TABULAR = ("q_learning", "sarsa", "expected_sarsa", "double_q", "dyna_q")
CASES |= {f"{name} on the lake": Case("FrozenLake-v1", {"steps": 900}, {"algorithm": name}) for name in TABULAR[1:]}
CASES |= {  # whose rows have no padding in shared memory, and are followed by other tables
    f"{name} with two actions": Case(lambda: random_table(11, 9, 2), {"steps": 500}, {"algorithm": name})
    for name in ("double_q", "dyna_q")
}
CASES |= {f"random {seed}": random_case(seed) for seed in range(12)}

FEW = range(2)
PRIORITIES = {"replay_size": 50, "batch_size": 40, "priority_exponent": [0.6, 0, 1], "importance_exponent": [0.5, 1, 1]}
BATCHED = {
    "five environments": Case(
        lambda: random_table(2, 9, 3, hidden=3),
        {"episodes": 40},
        {"num_envs": 5} | schedules("exponential", "visits", "episode"),
        FEW,
    ),
    "a thousand environments": Case(
        "FrozenLake-v1", {"steps": 20_500}, {"num_envs": 1000} | schedules("linear", "multiplicative", "step"), FEW
    ),
    "replay": Case("CliffWalking-v1", {"steps": 400, "eval_horizon": 9}, {"replay_size": 100, "batch_size": 8}, FEW),
    "prioritised replay": Case(lambda: random_table(3, 7, 11), {"steps": 150}, PRIORITIES, FEW),
}
DQN = {
    "algorithm": "dqn",
    "alpha": [0.01, 0.003, 0.001],
    "target_period": [4, 1, 100],
    "train_period": [1, 1, 3],
    "epsilon": 1,
}
NETWORKS = {
    "one-hot": Case(lambda: random_table(7, 6, 3), {"steps": 12}, DQN | {"hidden": 40, "batch_size": 5}, range(1)),
    "features": Case(
        {"id": "Arena", "features": "coordinates", "kwargs": {"width": 3, "height": 3}},
        {"steps": 12, "eval_horizon": 9},
        DQN | PRIORITIES,
        range(1),
    ),
}


def assert_same(actual, expected):
    """Agents, Q-tables and curves, bit for bit."""
    assert actual.agents.keys() == expected.agents.keys()
    for name, values in expected.agents.items():
        assert actual[name].dtype == values.dtype
        np.testing.assert_array_equal(
            actual[name].view(f"u{values.itemsize}"), values.view(f"u{values.itemsize}"), name
        )
    if expected.q is not None:
        np.testing.assert_array_equal(actual.q.view("u4"), expected.q.view("u4"))
    for name, curve in expected.curves.items():
        for part in ("count", "mean", "std"):
            np.testing.assert_array_equal(getattr(actual.curves[name], part), getattr(curve, part), name)
