"""A rule's instructions as machine code: alone, for the check, and with the simulator's, to play whole scorings."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from gpu_core.agents.streams import stream_for
from gpu_core.compiler.emit.native import addresses, loop_over
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.splice import InBuffer, Routine
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Array, Axis, Field, Instance
from gpu_core.compiler.ir import FLOAT64, INT, UINT64, Buffer, Site, Space, Variable
from gpu_core.compiler.library.primitives import at_run_time, within
from gpu_core.compiler.library.random import Generator
from gpu_core.environments.simulators.checking.native import Memory
from gpu_core.environments.simulators.given_policies import NotedStep, Playing
from gpu_core.environments.simulators.lasting.player import UNLIMITED
from gpu_core.environments.simulators.parts.info_totals import InfoTotal, absence_sites, info_total
from gpu_core.environments.simulators.rules.translating import RuleCode
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.simulator_code import SimulatorCode
from gpu_core.validation import Array as NumpyArray

HORIZON, CUTS_LEFT = range(2)  # the indices of `Scorings.limits`


def _whole(buffer: Buffer) -> Array:
    return Array(buffer, (Axis(buffer.size, 0, 1),))


def _choose_once(choose: Callable[[], None], unused: int) -> None:
    choose()


class ChoosingKernel:
    """Gives a rule's action for one observation at a time."""

    def __init__(self, code: SimulatorCode, rule: RuleCode) -> None:
        self.outputs = code.outputs
        self.rule = rule
        self.memory = Memory([*code.outputs.observation, code.outputs.legal, rule.positions, rule.action, rule.fault])
        homes = {buffer: InBuffer(argument) for buffer, argument in self.memory.arguments().items()}
        function = translate(Module(), _choose_once, Routine(rule.choose, homes), Variable("unused", INT))
        self._run = loop_over(function, runs_briefly=True)
        self._inputs = addresses(list(self.memory.values()))

    def agrees(self, positions: tuple[int, ...], step: NotedStep) -> bool:
        """Say whether the candidate with these positions does what it did in Python."""
        memory = self.memory
        numbers, mask, action = step
        memory[self.rule.positions][: len(positions)] = positions
        for first, buffer in enumerate(self.outputs.observation):
            memory[buffer][:] = numbers[first : first + buffer.size]
        if mask is not None:
            memory[self.outputs.legal][:] = mask
        self._run(self._inputs, 0, 1)
        return not memory[self.rule.fault][0] and memory[self.rule.action][0] == action


class Scorings:
    """Plays a rule as `agents.scoring.Scorer` plays an agent. It is in the compiler's subset."""

    first_reset: Callable[[], None]
    later_reset: Callable[[], None]
    take_step: Callable[[int], None]
    choose: Callable[[], None]
    np_random: Generator
    action: NumpyArray
    reward: NumpyArray
    terminated: NumpyArray
    truncated: NumpyArray
    fault: NumpyArray
    rule_fault: NumpyArray
    actions: int
    episodes: int
    gamma: float
    limits: NumpyArray
    keys: NumpyArray  # each scoring's luck
    returns: NumpyArray  # [scoring, episode]
    lengths: NumpyArray  # the same, and negative where the horizon cut the episode
    info_totals: tuple[InfoTotal, ...]
    info: NumpyArray  # [scoring, episode, key]

    def play(self, scoring: int) -> None:
        """Play one scoring. A check that fails returns from this at once."""
        if self.fault[0] != 0 or self.rule_fault[0] != 0:
            return
        episode = 0
        while episode < self.episodes and self.limits[CUTS_LEFT] > 0:
            # Each episode begins a stream of its own, so that candidates meet the same luck even after they part.
            self.np_random.state = stream_for(self.keys[scoring], episode)
            if episode == 0:
                self.first_reset()
            else:
                self.later_reset()
            self._play_episode(scoring, episode)
            episode += 1

    def _play_episode(self, scoring: int, episode: int) -> None:
        total = at_run_time(0, np.float64)
        discount = at_run_time(1, np.float64)
        age = 0
        has_ended = False
        while not has_ended and age < self.limits[HORIZON]:
            self.choose()
            self.take_step(within(self.action[0], self.actions))
            total += discount * np.float64(self.reward[0])
            discount *= np.float64(self.gamma)
            has_ended = self.terminated[0] | self.truncated[0]
            for followed in self.info_totals:
                followed.add_step(age)
            age += 1
        self.returns[scoring, episode] = total
        for place, followed in enumerate(self.info_totals):
            self.info[scoring, episode, place] = followed.episode_value(age)
        self.lengths[scoring, episode] = age if has_ended else -age
        if not has_ended:
            self.limits[CUTS_LEFT] -= 1


class Episodes(NamedTuple):
    returns: NumpyArray  # [scoring, episode]
    lengths: NumpyArray  # the same. It is negative where the horizon cut the episode, and 0 where none was played
    info: NumpyArray  # [scoring, episode, key]
    fault: Site | None  # the check that stopped the play, if one did


class PlayingKernel:
    """Plays scorings of any candidate. Several threads may call it at once."""

    def __init__(self, simulator: Simulator, code: SimulatorCode, rule: RuleCode, playing: Playing) -> None:
        self.info_keys = simulator.info
        self.code = code
        self.rule = rule
        self.playing = playing
        limits = Buffer("limits", INT, Space.OUTER, size=2)
        self.shared = [code.fault, rule.fault, rule.positions, limits]  # with the caller
        placed = Memory(self.shared).arguments()
        # What is local to a call can stay in registers.
        for place, buffer in enumerate([*code.outer_buffers(), rule.action]):
            placed.setdefault(buffer, Buffer(f"kept_{place}", buffer.type, Space.LOCAL, size=buffer.size))
        sites = [*code.sites, *absence_sites(simulator.name, simulator.info)]
        self.module = Module(placed[code.fault], real=FLOAT64, sites=sites)
        scorings = Instance(Scorings, self._attributes(placed) | {"actions": simulator.actions})
        scorings.attributes["limits"] = _whole(placed[limits])
        self._run = loop_over(translate(self.module, Scorings.play, scorings, Variable("scoring", INT)))

    def _attributes(self, placed: Mapping[Buffer, Buffer]) -> dict[str, object]:
        code = self.code
        episodes = self.playing.episodes
        homes = {buffer: InBuffer(home) for buffer, home in placed.items()}
        first = len(self.shared)  # the arrays by scoring are passed after those
        by_episode = (Axis(UNLIMITED, 0, episodes), Axis(episodes, 0, 1))
        keys = len(self.info_keys)
        by_key = (Axis(UNLIMITED, 0, episodes * keys), Axis(episodes, 0, keys), Axis(keys, 0, 1))
        totals = []
        for place, measured in enumerate(self.info_keys):
            assert code.outputs.info
            given = Array(placed[code.outputs.info], (), column=place)
            totals.append(info_total(measured, given, place, placed[code.fault], self.module.sites))
        return {
            "info_totals": tuple(totals),
            "info": Array(Buffer("info", FLOAT64, Space.ARRAYS, first + 3), by_key),
            "first_reset": Routine(code.start, homes),
            "later_reset": Routine(code.reset, homes),
            "take_step": Routine(code.step, homes),
            "choose": Routine(self.rule.choose, homes),
            "np_random": Instance(Generator, {"state": Field(placed[code.random])}),
            "action": _whole(placed[self.rule.action]),
            "reward": _whole(placed[code.outputs.reward]),
            "terminated": _whole(placed[code.outputs.terminated]),
            "truncated": _whole(placed[code.outputs.truncated]),
            "fault": _whole(placed[code.fault]),
            "rule_fault": _whole(placed[self.rule.fault]),
            "episodes": episodes,
            "gamma": self.playing.gamma,
            "keys": Array(Buffer("keys", UINT64, Space.ARRAYS, first), (Axis(UNLIMITED, 0, 1),)),
            "returns": Array(Buffer("returns", FLOAT64, Space.ARRAYS, first + 1), by_episode),
            "lengths": Array(Buffer("lengths", INT, Space.ARRAYS, first + 2), by_episode),
        }

    def play(self, positions: tuple[int, ...], keys: NumpyArray, horizon: int, most_cut: int = UNLIMITED) -> Episodes:
        """Play a scoring for each key, until the horizon has cut so many episodes."""
        memory = Memory(self.shared)
        fault, rule_fault, given_positions, limits = memory.values()
        given_positions[: len(positions)] = positions
        limits[HORIZON] = horizon
        limits[CUTS_LEFT] = most_cut
        returns = np.zeros((len(keys), self.playing.episodes))
        lengths = np.zeros(returns.shape, np.int32)
        info = np.zeros((*returns.shape, len(self.info_keys)))
        self._run(addresses([*memory.values(), keys, returns, lengths, info]), 0, len(keys))
        site = None
        if fault[0]:
            site = self.module.sites[fault[0] - 1]
        elif rule_fault[0]:
            site = self.rule.sites[rule_fault[0] - 1]
        return Episodes(returns, lengths, info, site)
