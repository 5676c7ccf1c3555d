"""Compiled simulators mean what their Python means, or are not compiled."""

import copy
import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv, MountainCarEnv
from scipy.stats import ks_2samp

from gpu_core import InputError, VectorEnv, load_environment, train
from gpu_core.environments.adapter import Adapter
from gpu_core.environments.simulators.checking.native import RESET, START, Native
from gpu_core.environments.simulators.observations import leaves
from gpu_core.environments.simulators.stepping import Stepper, at_random, play
from tests.support import simulators
from tests.support.simulators import CARTPOLE_BOUNDS, DECLINED, DRAWS, WITH_CHANCE, WITHOUT_CHANCE, Walk


def compiled(kind, **options):
    return load_environment({"python": kind, "compile": True, **options})


@pytest.mark.parametrize("kind", WITHOUT_CHANCE)
def test_each_step_is_the_real_classes(kind, device):
    simulator, real = compiled(kind, **WITHOUT_CHANCE[kind]), Adapter(kind())
    envs, generator, is_over = VectorEnv(simulator, 2, device=device), np.random.default_rng(1), False
    observations, info = envs.reset(seed=0)
    expected = real.reset(0), 0, False, False
    for _ in range(400):
        flat = simulator.observations.numbered(leaves(expected[0], simulator.observations.layout))
        assert observations[1].tolist() == flat
        legal = real.mask() if simulator.has_masks else np.ones(simulator.actions, bool)
        assert info.get("action_mask", legal[None])[-1].tolist() == legal.tolist()
        action = generator.choice(np.flatnonzero(legal))
        observations, *outcome, info = envs.step([action, action])
        expected = (real.reset(0), 0, False, False) if is_over else real.step(simulator.action_values[action])
        assert [each[1].item() for each in outcome] == [np.float32(expected[1]), *expected[2:]]
        is_over = expected[2] or expected[3]


@pytest.mark.parametrize("kind", DRAWS)
def test_draws_have_the_real_generators_distribution(kind):
    simulator = compiled(simulators.Draws, kwargs={"kind": kind})
    envs = VectorEnv(simulator, 20_000, device="cpu")
    envs.reset(seed=0)
    ours = envs.step(np.ones(20_000, int))[1]
    real = np.concatenate([each.rewards for each in play(simulator, at_random(2), 100, 5000)]).astype(np.float32)
    assert ks_2samp(ours, real).pvalue > 1e-3
    if kind in DRAWS[:6]:
        assert set(ours) == set(real)


@pytest.mark.parametrize("kind", WITH_CHANCE)
def test_compiled_and_stepped_agents_learn_alike(kind):
    options = {"seeds": 16, "steps": 1500, "eval_points": 1}
    ours = train(compiled(kind, **WITH_CHANCE[kind]), {"alpha": 0.5}, **options | {"seeds": 512})
    real = train({"python": kind, "compile": False, **WITH_CHANCE[kind]}, {"alpha": 0.5}, **options)
    for metric in ("greedy_return", "online_return"):
        assert abs(real[metric].mean() - ours[metric].mean()) < 4 * ours[metric].std() / 16**0.5


@pytest.mark.parametrize("kind", DECLINED)
def test_what_cannot_keep_its_meaning_is_stepped_and_the_line_is_named(kind):
    simulator = load_environment(kind)
    assert simulator.kind == "python"
    assert re.search(rf"simulators.py, line \d+: .*({DECLINED[kind]})", simulator.why_stepped)
    with pytest.raises(InputError, match=f"(?s)env.compile is true, but.*({DECLINED[kind]})"):
        compiled(kind)


def test_float32_is_refused_where_it_would_change_an_ending():
    with pytest.raises(InputError, match="terminated was false in Python"):
        compiled(simulators.Drifts, precision=32)
    assert compiled(simulators.ChangesType, precision=32).precision == 32


def test_gymnasiums_own_classes_compile():
    cartpole = compiled("gymnasium.envs.classic_control:CartPoleEnv", bounds=CARTPOLE_BOUNDS, time_limit=500)
    assert (cartpole.precision, compiled(MountainCarEnv).kind) == (64, "compiled")
    made = load_environment(gymnasium.make("CartPole-v1", max_episode_steps=300))
    assert (made.kind, made.time_limit) == ("compiled", 300)
    with pytest.raises(InputError, match=r"no bounds for observation\[1\], observation\[3\].*bounds: \[\[-4.8, 4.8\]"):
        train(compiled(CartPoleEnv), steps=1)


@pytest.mark.parametrize(("precision", "tolerance"), [(32, 1e-5), (64, 1e-12)])
@pytest.mark.parametrize(
    ("name", "kwargs"),
    [
        ("CartPole-v1", {}),
        ("CartPole-v1", {"sutton_barto_reward": True}),
        ("MountainCar-v0", {}),
        ("MountainCar-v0", {"goal_velocity": 0.02}),
        ("Acrobot-v1", {}),
    ],
)
def test_built_ins_take_gymnasiums_steps(name, kwargs, precision, tolerance):
    """Each step is from Gymnasium's state. The policy pumps energy in, so as to reach the walls and the goals."""
    simulator, real = (
        load_environment({"id": name, "kwargs": kwargs, "precision": precision}),
        gymnasium.make(name, **kwargs),
    )
    assert simulator.time_limit == real.spec.max_episode_steps
    code, real, generator, endings = simulator.code, real.unwrapped, np.random.default_rng(0), 0
    native = Native(code)
    state = [native.memory[each] for each in code.state]
    native.run(START)
    real.reset(seed=0)
    for _ in range(1500):
        real.state = np.array(real.state, f"f{precision // 8}").astype(float)
        for part, values in zip(state, np.split(real.state, len(state)), strict=True):
            part[:] = values
        action = (
            generator.integers(simulator.actions)
            if generator.random() < 0.2
            else (simulator.actions - 1) * (real.state[-1] > 0)
        )
        native.run(int(action))
        observation, reward, terminated, _, _ = real.step(int(action))
        scale = 10 if name == "Acrobot-v1" else 1  # its rates reach the hundreds
        np.testing.assert_allclose(np.concatenate(state), real.state, rtol=tolerance, atol=scale * tolerance)
        told = [native.memory[each][0] for each in code.outputs.buffers()]
        np.testing.assert_allclose(told[: len(observation)], observation, rtol=1e-5, atol=scale * 1e-5)
        assert told[len(observation) :][:2] == [reward, terminated]
        if terminated:
            endings += 1
            real.reset()
    assert endings >= 3

    starts = [copy.copy(real.reset()[0]) for _ in range(500)]
    ours = [native.run(RESET) or [native.memory[each][0] for each in code.outputs.observation] for _ in range(500)]
    assert min(ks_2samp(np.float32(ours), starts).pvalue) > 1e-3


class FailsLate(Walk):
    """Only in an episode that the check against the real class never reaches."""

    episodes = 0

    def begin(self):
        self.episodes += 1

    def pay(self):
        return [1.0, 2.0][self.episodes // 2000]


def test_a_fault_in_training_names_the_users_line(device):
    line = FailsLate.pay.__code__.co_firstlineno + 1
    with pytest.raises(InputError, match=f"simulators.py, line {line}: an index into 2 values is out of range"):
        train(compiled(FailsLate), {"alpha": 0}, steps=100_000, seeds=2, device=device)
    with pytest.raises(InputError, match=f"simulators.py, line {line}: an index into 2 values is out of range"):
        train(compiled(FailsLate), {"alpha": 0}, steps=10, seeds=2, eval_episodes=5000, eval_horizon=50, device=device)


def test_a_state_past_the_limit_is_not_compiled():
    class Large(Walk):
        def begin(self):
            self.left, self.right = np.zeros(3000), np.zeros(3000)

    assert "its state is 6,00" in load_environment(Large).why_stepped


def test_vector_env_cuts_at_the_time_limit_and_refuses_what_it_cannot_do(device):
    envs = VectorEnv({"id": "MountainCar-v0", "time_limit": 3}, 5, device=device)
    first = envs.reset(seed=3)[0]
    assert first.tolist() == VectorEnv("MountainCar-v0", 5, device="cpu").reset(seed=3)[0].tolist()
    assert [envs.step(np.ones(5, int))[3].tolist()[0] for _ in range(7)] == [
        False,
        False,
        True,
        False,
        False,
        False,
        True,
    ]
    envs.reset()
    with pytest.raises(InputError, match="environment 2 was given an illegal action"):
        envs.step([0, 0, 3, 0, 0])[1].tolist()
        envs.step([0] * 5)
    with pytest.raises(InputError, match=r"is not compiled, which VectorEnv needs.*Tank"):
        VectorEnv(simulators.HasAPart, 2, device=device)


def late(body, setup="pass"):
    """A class whose reward is the body's, but only once the check against the real class is over."""
    source = f"""
import array, collections, copy, datetime, enum, types
import numpy as np
import pandas as pd
from tests.support.simulators import Walk

class Side(enum.IntEnum):
    LEFT, RIGHT = 0, 1

class Late(Walk):
    def __init__(self):
        self.taken, self.g, self.calls = 0, np.arange(4.0), 0
        {setup}

    def reset(self, seed=None, options=None):
        self.seed = seed
        return super().reset(seed)

    def bump(self, value=1):
        self.calls += 1
        return value

    def pay(self):
        self.taken += 1
        a = self.at % 2
        if self.taken < 3100:
            return 0
        {body}
"""
    Path("late.py").write_text(source)
    return load_environment({"python": "late:Late"})


@pytest.mark.parametrize(
    "body",
    [
        "return all(self.g[self.at + i] < 2 for i in range(3) if self.at < 4)",
        "return any(self.bump(i > a) for i in range(4)) + self.calls",
        "return np.round(self.at / 7, 2)",
        "return Side(a).value + (Side(a) is Side.RIGHT)",
        "return self.g[a : a + 2].sum() + self.g[a + 2 - 1 : a + 2][0]",
        "q = list(map(int, self.g)); del q[0]; return q[a]",
        "return (self.g[a] > 0) + (self.g[2] > a)",
        "return ~(a > 0)",
        "self.g[self.g > 0] *= 0.5; return self.g[1]",
        "self.g[[1, 2]] += 1; return self.g[1]",
        "return np.dot(self.g > a, self.g > 0)",
        "return isinstance(1 if a else 2.5, int)",
        "return isinstance(1 if a else True, bool)",
    ],
)
def test_a_rare_branch_keeps_its_meaning(body):
    simulator = late(body)
    assert simulator.kind == "compiled", simulator.why_stepped
    native, actions = Native(simulator.code), np.random.default_rng(0).integers(2, size=3300).tolist()
    with simulator.prototype.running():
        real, is_over = Stepper(simulator, 0), True
        for at, action in enumerate(actions):
            if is_over:
                real.reset(0), native.run(RESET if at else START)
            native.run(action)
            _, _, reward, is_over, _ = real.step(action)
            assert (native.memory[simulator.code.outputs.reward][0], native.memory[simulator.code.fault][0]) == (
                reward,
                0,
            )


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("self.g.ravel()[a] = 5; return self.g[0]", "ravel"),
        ("self.g.sort(); return self.g[0]", "sort"),
        ("np.clip(self.g, 0, a, self.g); return self.g[2]", "clip"),
        ("return np.random.default_rng(self.seed).random()", "seeds a generator again"),
        ("pairs = zip([a], [1]); return len(list(pairs)) + len(list(pairs))", "cannot be kept"),
        ("return len([[i, 0] for i in range(20)][a] + [1])", "long list of lists"),
        ("row = [a]; rows = copy.deepcopy([row, row]); rows[0][0] = 5; return rows[1][0]", "deepcopy"),
    ],
)
def test_a_rare_branch_that_cannot_keep_its_meaning_declines(body, cause):
    assert cause in (late(body).why_stepped or "compiled")


@pytest.mark.parametrize(
    ("setup", "body"),
    [
        ("self.data = pd.DataFrame({'p': [1, N]})", "return self.data['p'].values[a]"),
        ("self.data = array.array('d', [N])", "return self.data[0]"),
        ("self.data = datetime.timedelta(N)", "return self.data.days"),
        ("self.data = types.MappingProxyType({'p': N})", "return self.data['p']"),
        ("self.data = collections.deque([N])", "return self.data[0]"),
    ],
)
def test_the_digest_follows_the_data_and_nothing_else(setup, body):
    first, again, edited = (late(body, setup.replace("N", each)).digest for each in "223")
    assert first == again != edited


@pytest.mark.parametrize(
    ("setup", "body", "cause"),
    [
        ("self.d = collections.defaultdict(int)", "self.d['x']; return len(self.d)", "defaultdict"),
        ("self.x = np.array(0.0)", "y = self.x; self.x += 1; return float(y)", "no dimensions"),
    ],
)
def test_a_change_through_something_that_python_made_declines(setup, body, cause):
    assert cause in (late(body, setup).why_stepped or "compiled")
