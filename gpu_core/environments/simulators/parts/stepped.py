"""A simulator that is stepped in Python. Its compiled part only asks for each reset and each step."""

import ctypes
from functools import lru_cache
from typing import Any

import numpy as np

from gpu_core.compiler.emit.native import Callback
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Array, Axis, Field, Instance
from gpu_core.compiler.ir import FLOAT64, INT, UINT64, Buffer, Site, Variable
from gpu_core.compiler.library.primitives import call_python, fail_unless
from gpu_core.compiler.library.random import Generator
from gpu_core.environments.simulators.compiling import outputs_for
from gpu_core.environments.simulators.given_policies import scored_simulator
from gpu_core.environments.simulators.lasting.scored_state import ScoredState
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.simulator_code import SimulatorCode
from gpu_core.environments.simulators.stepping import Stepper

START, RESET, STEP, START_SCORING = range(4)
# Python is given a seed or an action in the first number. It answers with these, then the observation and the mask.
ANSWERED, REWARD, LEARNED_REWARD, TERMINATED, TRUNCATED, OBSERVATION = range(6)
YES = -1  # which is no seed and no action


class Requests:
    np_random: Generator
    observation: tuple[Any, ...]
    outcome: tuple[Any, ...]
    legal: Any  # None where there are no masks
    learned_reward: Any  # None where it is the reward
    size: int
    first_request: int

    def start(self) -> None:
        self._ask(self.first_request, self.np_random.bits() >> 1)

    def reset(self) -> None:
        self._ask(RESET, self.np_random.bits() >> 1)

    def step(self, action: int) -> None:
        self._ask(STEP, action)

    def _ask(self, request: int, given: Any) -> None:
        numbers = np.empty(self.size)
        numbers[ANSWERED] = given
        call_python(request, numbers)
        fail_unless(numbers[ANSWERED] == YES, "Python did not answer")
        reward, terminated, truncated = self.outcome
        reward[()], terminated[()], truncated[()] = numbers[REWARD], numbers[TERMINATED] != 0, numbers[TRUNCATED] != 0
        for at, each in enumerate(self.observation):
            each[()] = numbers[OBSERVATION + at]
        if self.learned_reward is not None:
            self.learned_reward[()] = numbers[LEARNED_REWARD]
        if self.legal is not None:
            self.legal[:] = numbers[OBSERVATION + len(self.observation) :] != 0


def _size(simulator: Simulator) -> int:
    return OBSERVATION + len(simulator.observations.dimensions) + simulator.actions * simulator.has_masks


@lru_cache(16)
def code_for_stepped(simulator: Simulator, is_for_scoring: bool = False) -> SimulatorCode:
    outputs, random = outputs_for(simulator, FLOAT64), Buffer("random", UINT64, "outer")
    module = Module(fault := Buffer("fault", INT, "outer"), real=FLOAT64)
    attributes = {
        "np_random": Instance(Generator, {"state": Field(random)}),
        "observation": tuple(Array(each, ()) for each in outputs.observation),
        "outcome": tuple(Array(each, ()) for each in (outputs.reward, outputs.terminated, outputs.truncated)),
        "legal": Array(outputs.legal, (Axis(simulator.actions, 0, 1),)) if simulator.has_masks else None,
        "learned_reward": outputs.learned_reward and Array(outputs.learned_reward, ()),
        "size": _size(simulator),
        "first_request": START_SCORING if is_for_scoring else START,
    }
    requests = Instance(Requests, attributes)
    start, reset = (translate(module, each, requests) for each in (Requests.start, Requests.reset))
    step = translate(module, Requests.step, requests, Variable("action", INT))
    # Its one site is named without our own file's path, which differs from node to node.
    return SimulatorCode(start, reset, step, outputs, [], random, fault, [Site("Python", 0, "it did not answer")])


class Answers:
    """Python's side, for one copy of the simulator at a time."""

    def __init__(self, simulator: Simulator, scored: ScoredState | None = None) -> None:
        self.scored = scored_simulator(simulator, scored or ScoredState())
        self.simulator, self.callback = simulator, Callback(self._answer)
        self.numbers_at = lru_cache(None)((ctypes.c_double * _size(simulator)).from_address)
        self.stepper: Stepper
        self.statistics: np.ndarray | None = None  # at which the next copy's NormalizeObservation is frozen
        self.error: BaseException | None = None

    def _answer(self, request: int, address: int) -> None:
        try:
            numbers = self.numbers_at(address)
            given = int(numbers[ANSWERED])
            if request == STEP:
                observation, mask, reward, terminated, truncated = self.stepper.step(given)
                learned = self.stepper.learned_reward
                numbers[:] = [YES, reward, learned, terminated, truncated, *observation, *(mask or ())]
                return
            if request != RESET:
                self.stepper = Stepper(self.simulator if request == START else self.scored, given)
                self.stepper.normalisers.freeze(self.statistics)
            observation, mask = self.stepper.reset(given)
            numbers[:] = [YES, 0, 0, 0, 0, *observation, *(mask or ())]
        except BaseException as error:  # it cannot pass through compiled code, which stops for want of an answer
            self.error = error
