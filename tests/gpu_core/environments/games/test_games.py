"""Games: against a plain two-player learner, on both cores, and their exact scores."""

from itertools import product

import numpy as np
import pytest

import gpu_core
from gpu_core import InputError, Learner, Parameter, PerAgent, fma, game_from_function, load_environment
from gpu_core.agents.streams import stream_starts
from gpu_core.backends.cuda.population import CudaPopulation
from gpu_core.backends.devices import open_device
from gpu_core.environments.games.play import study
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.environments.tasks import make_task
from gpu_core.inputs import check_parameters
from gpu_core.learners.exploration import GOLDEN
from gpu_core.learners.schedules import exp_of_minus
from gpu_core.metrics import STABLE, STOPPED
from gpu_core.training import train_settings
from tests.support.cards import CARDS, assert_compiles
from tests.support.cases import assert_same
from tests.support.host_runtime import HostRuntime
from tests.support.plain_stream import Stream

CPU = open_device("cpu")
CALVANO = {"alpha": 0.15, "gamma": 0.95, "q_start": "uniform_rivals", "tie_break": "first", "stable_steps": 100_000}
CALVANO |= {"epsilon": 1, "epsilon_schedule": "exponential", "epsilon_decay": 4e-6}


def plain_game(game, setting, seed, steps):
    """Two Q-learners in a repeated game with a memory of 1, which read whole rows. Gives Q, the steps and the state."""
    draw = Stream(stream_starts(0, "search", range(seed, seed + 1))[0]).bits
    count, rewards = game.actions[0], game.rewards.astype(np.float32)
    alphas, gamma = np.float32([setting["alpha"], setting["player2_alpha"]]), np.float32(setting["gamma"])
    payoffs = game.rewards.reshape(count, count, 2)
    q = np.zeros((2, game.states, count), np.float32)
    if setting["q_start"] == "uniform_rivals":
        q[:] = np.float32([payoffs[..., 0].mean(axis=1), payoffs[..., 1].mean(axis=0)])[:, None] / (1 - gamma)
    state, epsilon, unchanged = draw() * game.states >> 32, 1.0, 0
    for step in range(1, steps + 1):
        actions = []
        for values in q[:, state]:
            explores = (bits := draw()) < int(epsilon * 4294967295.0)
            choices = np.arange(count) if explores else np.flatnonzero(values == values.max())
            is_drawn = explores or setting["tie_break"] == "random"
            actions.append(choices[(bits * GOLDEN % 2**32) * len(choices) >> 32 if is_drawn else 0])
        after, before = actions[0] * count + actions[1], q[:, state].argmax(axis=1).tolist()
        for own, alpha, action, reward in zip(q, alphas, actions, rewards[after], strict=True):
            own[state, action] = fma(
                alpha, fma(gamma, own[after].max(), reward) - own[state, action], own[state, action]
            )
        unchanged = unchanged + 1 if q[:, state].argmax(axis=1).tolist() == before else 0
        state, epsilon = after, epsilon * exp_of_minus(np.array(setting["epsilon_decay"]))
        if unchanged == setting["stable_steps"]:
            return q, step, state
    return q, steps, state


@pytest.mark.parametrize(
    ("env", "changes"),
    [
        ({"id": "Pricing", "kwargs": {"prices": 5}}, {}),
        ("PrisonersDilemma", {"q_start": "constant", "tie_break": "random", "alpha": 1, "gamma": 0.5}),
    ],
)
def test_a_game_is_that_of_a_plain_two_player_learner(env, changes):
    game = load_environment(env)
    setting = CALVANO | {"epsilon_decay": 0.004, "stable_steps": 300, "player2_alpha": 0.3} | changes
    result = gpu_core.train(game, setting, steps=2500, seeds=4, eval_points=3, q_tables=True, device="cpu")
    assert (result.flags == STABLE | STOPPED).any()
    for seed in range(4):
        q, steps, state = plain_game(game, setting, seed, 2500)
        assert (result.steps[0, seed], result.state[0, seed]) == (steps, state)
        assert result.q[0, seed].tolist() == q.tolist()
        visited = []
        while state not in visited:
            visited.append(state)
            state = q[0, state].argmax() * game.actions[0] + q[1, state].argmax()
        cycle = game.rewards[visited[visited.index(state) :]]
        low, high = game.benchmarks
        found = [result[name][0, seed] for name in ("long_run_reward_1", "long_run_reward_2", "profit_gain")]
        assert found == pytest.approx([*cycle.mean(axis=0), (cycle.mean() - low) / (high - low)], abs=2e-6)
        assert result.cycle_length[0, seed] == len(cycle)
        assert result.greedy_return[0, seed] == pytest.approx(cycle.mean())


def test_pricing_has_the_papers_benchmarks_and_prices():
    game = load_environment("Pricing")
    assert game.benchmarks == pytest.approx((0.222927, 0.337490), abs=1e-6)
    assert game.action_values[1][::14] == pytest.approx((1.427721, 1.970186), abs=1e-6)


def test_pricings_benchmarks_follow_its_kwargs():
    """With no margin the lowest price is the Nash price, and the highest the monopoly price."""
    kwargs = {"firms": 3, "prices": 41, "memory": 0, "margin": 0, "mu": 0.5, "quality": 3, "cost": 0.5, "outside": 1}
    game = load_environment({"id": "Pricing", "kwargs": kwargs})
    payoffs = game.rewards.reshape(41, 41, 41, 3)
    assert payoffs[:, 0, 0, 0].argmax() == 0 and payoffs.sum(axis=3).argmax() == 41**3 - 1
    assert game.benchmarks == pytest.approx((payoffs[0, 0, 0, 0], payoffs[-1, -1, -1, 0]))
    assert (payoffs[1, 0, 0, 0] - payoffs[0, 0, 0, 0]) / payoffs[0, 0, 0, 0] > -1e-3  # flat, as at a maximum


def fishery(stock, catches, ends=False):
    """Two boats share a stock. The more they take, the less likely it is to grow."""
    grows = 0.9 - 0.25 * sum(catches)
    rewards = [stock * each - 0.3 * player for player, each in enumerate(catches)]
    return [(grows, min(stock + 1, 3), rewards, False), (1 - grows, max(stock - 1, 0), rewards, ends and stock == 0)]


def fishery_game(ends=False, **options):
    return game_from_function(
        lambda stock, catches: fishery(stock, catches, ends), start=[1, 2], actions={1: 2, 2: 3}, **options
    )


def greedy_chain(game, q):
    """With one more state, the end; and each state's expected rewards."""
    chain, rewards = np.zeros((game.states + 1,) * 2), np.zeros((game.states + 1, 2))
    for number, stock in enumerate(game.state_values):
        for chance, after, paid, ends in fishery(stock, q[:, number].argmax(axis=1), game.name == "ending"):
            chain[number, -1 if ends else game.state_values.index(after)] += chance
            rewards[number] += chance * np.array(paid)
    return chain, rewards


@pytest.mark.parametrize(
    "options", [{}, {"ends": True, "name": "ending"}, {"ends": True, "name": "ending", "time_limit": 7}]
)
def test_a_game_with_chance_is_scored_exactly(options):
    game = fishery_game(**options)
    result = gpu_core.train(game, {"epsilon": 0.5}, steps=60, seeds=6, q_tables=True, device="cpu")
    assert (result.q[:, :, 0, :, 2] == -np.inf).all() and np.isnan(result.cycle_length).all()
    for seed, q in enumerate(result.q[0]):
        (chain, rewards), start = greedy_chain(game, q), np.append(game.start, 0)
        visits = sum(start @ np.linalg.matrix_power(chain, age) for age in range(game.time_limit or 1000))[:-1]
        chain[:, :-1] += chain[:, -1:] * game.start
        lasting = visits / visits.sum() if game.time_limit else np.linalg.matrix_power(chain[:-1, :-1], 2**16)[0]
        found = [result.long_run_reward_1[0, seed], result.long_run_reward_2[0, seed]]
        assert found == pytest.approx(lasting @ rewards[:-1], rel=1e-5, abs=1e-7)
        score = visits @ rewards[:-1] if game.ends else found
        assert result.greedy_return[0, seed] == pytest.approx(np.mean(score), rel=1e-5)


class Stubborn(Learner):
    """It keeps to one action, and learns what that earns."""

    favourite = Parameter(1, min=0)
    earned = PerAgent(0.0)

    def act(self, state):
        return self.favourite

    def update(self, state, action, reward, next_state, terminated):
        self.earned += reward
        self.q[state, action] = self.earned + 0 * self.q[next_state].max()


def test_a_users_learner_plays_and_its_rival_responds():
    setting = {"player2_algorithm": Stubborn, "favourite": [0, 1], "gamma": 0, "epsilon": 1}
    pennies = {"payoffs": [[[1, 2], [0, 3]], [[0, 4], [1, 5]]], "kwargs": {"memory": 0}}
    result = gpu_core.train(pennies, setting, steps=200, seeds=2, device="cpu")
    assert result.long_run_reward_1.tolist() == [[1, 1]] * 2 and result.long_run_reward_2.tolist() == [[2, 2], [5, 5]]
    with pytest.raises(InputError, match=r"act returned an action that is out of range.*Stubborn"):
        gpu_core.train(pennies, setting | {"favourite": 2}, steps=9)


THREE = {"id": "Pricing", "kwargs": {"firms": 3, "prices": 2, "memory": 2}}
MIXED = {
    "algorithm": "double_q",
    "player2_algorithm": "dyna_q",
    "player3_algorithm": "sarsa_lambda",
    "trace_decay": 0.5,
}
CASES = {
    "duopoly": ("Pricing", CALVANO | {"epsilon_decay": [0.002, 0.01], "stable_steps": 150}, {"steps": 1500}),
    "three learners": (THREE, MIXED | {"player2_exploration": "softmax", "stable_steps": 40}, {"steps": 700}),
    "episodes": (
        fishery_game(True, time_limit=9),
        {"player2_algorithm": Stubborn, "alpha": [0.2, 1]},
        {"episodes": 90},
    ),
}


def trained(name, device):
    env, parameters, budget = CASES[name]
    protocol = resolve_protocol(game := load_environment(env), **budget, curve_points=4, eval_points=3)
    return train_settings(game, protocol, check_parameters(parameters), "search", range(5), device, q_tables=True)


@pytest.mark.parametrize("name", CASES)
def test_both_cores_give_the_same_bits(name, cuda):
    assert_same(trained(name, cuda), trained(name, CPU))


def test_games_that_take_over_from_stable_ones_give_the_results_that_they_give_alone(cuda):
    game, columns = load_environment("PrisonersDilemma"), check_parameters({"alpha": 0.9, "stable_steps": 150})
    protocol = resolve_protocol(game, steps=3000, curve_points=3, eval_points=1)

    def played(seeds, device):
        return train_settings(game, protocol, columns, "search", seeds, device, q_tables=True)

    together = played(range(300), open_device("cpu", threads=1))
    assert together.steps.max() == 3000 and 0.1 < (together.steps < 3000).mean() < 0.9
    assert_same(together, played(range(300), cuda))
    for seed in range(20, 300, 40):
        assert played(range(seed, seed + 1), CPU).q[0, 0].tolist() == together.q[0, seed].tolist()


def test_a_games_kernels_compile():
    runtime, sources = HostRuntime(CARDS["H100"]), set()
    runtime.launch = lambda source, *arguments: sources.add(source)
    game = load_environment("Pricing")
    task = make_task(game, resolve_protocol(game, steps=9), check_parameters(CALVANO), np.ones(1, np.uint64))
    CudaPopulation(task, runtime).score(0)
    assert len(sources) == 2
    for source in sources:
        assert_compiles(source, 90)


@pytest.mark.parametrize(("time_limit", "launches"), [(None, 1), (1000, 3)])
def test_costly_scoring_is_shared_among_launches(time_limit, launches):
    runtime, names = HostRuntime(CARDS["T4"]), []
    runtime.launch = lambda source, name, *arguments: names.append(name)
    game = load_environment({"id": "Pricing", "kwargs": {"prices": 2, "memory": 4}, "time_limit": time_limit})
    task = make_task(game, resolve_protocol(game, steps=9), check_parameters({}), np.ones(6000, np.uint64))
    CudaPopulation(task, runtime).score(0)
    assert names.count("score") == launches


def as_q(*policies):
    """Of one game with two actions."""
    return np.eye(2, dtype=np.float32)[np.array([policies])]


@pytest.mark.parametrize(("gamma", "holds"), [(0.45, False), (0.55, True)])
def test_grim_trigger_is_an_equilibrium_for_patient_players(gamma, holds):
    """Cooperating earns 3 / (1 - gamma), and defecting 5 + gamma / (1 - gamma)."""
    found = study(load_environment("PrisonersDilemma"), as_q([0, 1, 1, 1], [0, 1, 1, 1]), np.array([0]), [0.9, gamma])
    assert (found["in_equilibrium"].tolist(), found["resists_deviation"].tolist()) == ([holds], [holds])
    assert found["deviation"][:4].tolist() == [[0, 0], [1, 0], [1, 1], [1, 1]]


def test_equilibrium_is_judged_against_every_policy():
    game, policies = load_environment("PrisonersDilemma"), list(product(range(2), repeat=4))

    def value(player, both, state):
        states = [state]
        for _ in range(200):
            states.append(2 * both[0][states[-1]] + both[1][states[-1]])
        return 0.8 ** np.arange(200) @ game.rewards[states[1:], player], set(states[100:])

    pairs = list(product(policies, repeat=2))[1::5]
    found = study(game, np.concatenate([as_q(*pair) for pair in pairs]), np.full(len(pairs), 3), [0.8, 0.8])
    for (first, second), holds in zip(pairs, found["in_equilibrium"], strict=True):
        gains = [
            max(value(player, (each, second) if player == 0 else (first, each), state)[0] for each in policies)
            - value(player, (first, second), state)[0]
            for player in range(2)
            for state in value(0, (first, second), 3)[1]
        ]
        assert holds == (max(gains) < 1e-9)
    assert 0 < found["in_equilibrium"].sum() < found["resists_deviation"].sum()


def test_states_that_no_episode_reaches_in_time_are_off_the_path():
    """Action 1 is dominant, and is taken in the first two states alone."""
    q, shares = as_q([1, 1, 0, 0], [1, 1, 0, 0]), []
    for limit in (2, 3):
        game = game_from_function(lambda s, a: [(1, min(s + 1, 3), a, False)], start=0, actions=2, time_limit=limit)
        shares += study(game, q, np.array([0]), [0.9, 0.9])["in_equilibrium"].tolist()
    assert shares == [True, False]


def test_a_game_that_has_not_reached_its_path_weighs_each_by_its_chance():
    def fork(state, actions):
        return [(0.99, 1, (0, 0), False), (0.01, 2, (0, 0), False)] if state == 0 else [(1, state, (0, 0), False)]

    game, q = game_from_function(fork, start=0, actions=2), np.repeat(as_q([0, 0, 1], [0, 0, 1]), 2, axis=0)
    assert study(game, q[:1], np.array([0]), [0.9, 0.9])["deviation"][0] == pytest.approx([0.01, 0.01])
    assert study(game, q, np.array([0, 2]), [0.9, 0.9])["deviation"][0] == pytest.approx([0.505, 0.505])


def test_benchmarks_may_be_an_array_and_actions_may_not_be_lists():
    assert load_environment({"payoffs": [[[1, 1]]], "kwargs": {"benchmarks": np.array([1, 3])}}).benchmarks == (1, 3)
    with pytest.raises(InputError, match="a mapping from each player's number"):
        game_from_function(lambda state, actions: [], start=0, actions=[[0, 1], [0, 1, 2]])


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("pricing", "Did you mean Pricing"),
        ("PrisonerDilemma", "Did you mean PrisonersDilemma"),
        ({"payoffs": [np.eye(2), np.ones((2, 3))]}, "no list longer than its neighbours"),
        ({"payoffs": [[3, 0], [5, 1]]}, "Innermost is a reward for each player"),
        ({"payoffs": [[[3, 3], [0, 5]], [[5, 0]]]}, "no list longer than its neighbours"),
        ({"payoffs": [[[3, 3, 3], [0, 5, 1]]]}, "one level for each"),
        ({"payoffs": [[[3, "3"], [0, 5]]]}, "a reward in payoffs is '3'"),
        ({"payoffs": [[[3, np.nan], [0, 5]]]}, "a reward in payoffs is nan"),
        ({"id": "PrisonersDilemma", "kwargs": {"memory": 11}}, "4,194,304 states, but the limit is 1,048,576"),
        ({"id": "PrisonersDilemma", "kwargs": {"memory": -1}}, "memory is -1"),
        ({"id": "PrisonersDilemma", "kwargs": {"reward": 6}}, "temptation > reward"),
        ({"id": "Pricing", "kwargs": {"firms": 4, "prices": 256}}, "joint actions, but the limit"),
        ({"id": "Pricing", "kwargs": {"firms": 5}}, "firms is 5"),
        ({"id": "Pricing", "kwargs": {"cost": 50}}, "nothing to learn"),
        ({"id": "Pricing", "bounds": [0, 1]}, "Pricing is a game"),
    ],
)
def test_bad_games_are_refused(env, message):
    with pytest.raises(InputError, match=message):
        load_environment(env)


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        (lambda: [(1, 0, 1.0, False)], r"state 0, actions \(0, 0\).*for each of 2 players"),
        (lambda: [(0.5, 0, (1, 1), False)], "sum to 0.5"),
        (lambda: None, "Every joint action is legal"),
        (lambda: [(1, 0, (np.random.random(), 0), False)], "samples"),
    ],
)
def test_bad_transitions_are_refused(outcomes, message):
    with pytest.raises(InputError, match=message):
        game_from_function(lambda state, actions: outcomes(), start=0, actions=2)


@pytest.mark.parametrize(
    ("env", "parameters", "options", "message"),
    [
        ("Pricing", {}, {"steps": None, "episodes": 5}, "never ends"),
        ("Pricing", {}, {"eval_horizon": 5}, "never ends"),
        ("Pricing", {"schedule_unit": "episode", **CALVANO}, {}, "schedules count steps"),
        ("Pricing", {"player3_alpha": 0.2}, {}, "has 2 players"),
        ("Pricing", {"player2_alpha": 2}, {}, "player2_alpha is 2"),
        ("Pricing", {"player2_alhpa": 0.2}, {}, "Did you mean alpha"),
        ("Pricing", {"player2_stable_steps": 2}, {}, "the whole game"),
        ("Pricing", {"player2_trace_decay": 0.2}, {}, "no setting uses it"),
        ("Pricing", {"player2_epsilon_schedule": "linear"}, {}, "epsilon_schedule: linear needs epsilon_decay"),
        ("Pricing", {"epsilon_schedule": "linear", "player1_epsilon_decay": 0.1}, {}, "as plain epsilon_decay"),
        ("Pricing", {"player_2_alpha": 0.2}, {}, "named player1_alpha to player4_alpha"),
        ("Pricing", {"alpha": [0.1, 0.9], "player1_alpha": 0.2, "player2_alpha": 0.3}, {}, "reaches no player"),
        ("Pricing", {"epsilon": [0, 1], "player1_exploration": "ucb", "player2_exploration": "ucb"}, {}, "no player"),
        ("Pricing", {"player2_algorithm": "dqn"}, {}, "take no network"),
        ("Pricing", {"q_start": "uniform_rivals", "player2_gamma": 1}, {}, "gamma below 1"),
        ("Pricing", {"q_start": "uniform_rivals", "q_init": 1}, {}, "needs q_start: constant"),
        ("FrozenLake-v1", {"stable_steps": 5}, {}, "it is for games"),
        ("FrozenLake-v1", {"player2_alpha": 0.5}, {}, "it is for games"),
    ],
)
def test_what_makes_no_sense_in_a_game_or_outside_one_is_refused(env, parameters, options, message):
    with pytest.raises(InputError, match=message):
        gpu_core.train(env, parameters, **{"steps": 5, "seeds": 1} | options)


@pytest.mark.gpu
def test_the_duopoly_gives_the_reproduced_values():
    result = gpu_core.train("Pricing", CALVANO, steps=10**8, seeds=4096, eval_points=1, device="cuda")
    assert result.profit_gain.mean() == pytest.approx(0.852, abs=0.01) and (result.flags & STABLE).all()
    assert result.steps.mean() == pytest.approx(1_850_000, abs=36_000)
    assert [(result.cycle_length == each).mean() for each in (1, 2)] == pytest.approx([0.6, 0.26], abs=0.05)
