"""A simulator that is stepped in Python. Its compiled part only asks for each reset and each step."""

import ctypes
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any

import numpy as np

from gpu_core.agents.environment import Host
from gpu_core.compiler.emit.native import Callback
from gpu_core.compiler.frontend.builder import Module
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Array, Axis, Field, Instance
from gpu_core.compiler.ir import FLOAT64, INT, UINT64, Buffer, Site, Space, Variable
from gpu_core.compiler.library.primitives import call_python, fail_unless
from gpu_core.compiler.library.random import Generator
from gpu_core.environments.simulators.compiling import SimulatorCode, outputs_for
from gpu_core.environments.simulators.failures import failure
from gpu_core.environments.simulators.given_policies import scored_simulator
from gpu_core.environments.simulators.lasting.scored_state import ScoredState
from gpu_core.environments.simulators.normalising.statistics import join_statistics
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import Stepper

START, RESET, STEP, START_SCORING = range(4)
# Python is given a seed or an action, and the copy. It answers with these, then the observation, the mask, and in
# scoring what is measured of `info`.
ANSWERED, COPY, REWARD, LEARNED_REWARD, TERMINATED, TRUNCATED, OBSERVATION = range(7)
SCORED_COPY = -1
NO_ANSWER = 1  # the site at which compiled code stops without one
YES = -1  # which is no seed and no action


class Requests:
    np_random: Generator
    copy: int  # Python's number for it, which is all the state that compiled code keeps
    observation: tuple[Any, ...]
    outcome: tuple[Any, ...]
    legal: Any  # None where there are no masks
    learned_reward: Any  # None where it is the reward
    info: Any  # None where nothing of it is measured
    exchanged: Any  # the numbers that go to Python and come back
    first_request: int

    def start(self) -> None:
        self._ask(self.first_request, self.np_random.bits() >> 1)

    def reset(self) -> None:
        self._ask(RESET, self.np_random.bits() >> 1)

    def step(self, action: int) -> None:
        self._ask(STEP, action)

    def _ask(self, request: int, given: Any) -> None:
        numbers = self.exchanged
        numbers[ANSWERED] = given
        numbers[COPY] = self.copy if request in (STEP, RESET) else 0
        call_python(request, numbers)
        fail_unless(numbers[ANSWERED] == YES, "Python did not answer")
        self.copy = int(numbers[COPY])
        reward, terminated, truncated = self.outcome
        reward[()] = numbers[REWARD]
        terminated[()] = numbers[TERMINATED] != 0
        truncated[()] = numbers[TRUNCATED] != 0
        for first, observed in enumerate(self.observation):
            observed[:] = numbers[OBSERVATION + first : OBSERVATION + first + len(observed)]
        if self.learned_reward is not None:
            self.learned_reward[()] = numbers[LEARNED_REWARD]
        info_at = len(numbers) if self.info is None else len(numbers) - len(self.info)
        if self.legal is not None:
            self.legal[:] = numbers[info_at - len(self.legal) : info_at] != 0
        if self.info is not None:
            self.info[:] = numbers[info_at:]


def _size(simulator: Simulator) -> int:
    mask = simulator.actions if simulator.has_masks else 0
    return OBSERVATION + len(simulator.observations.dimensions) + mask + len(simulator.info)


@lru_cache(16)
def code_for_stepped(simulator: Simulator, is_for_scoring: bool = False) -> SimulatorCode:
    outputs = outputs_for(simulator, FLOAT64)
    random = Buffer("random", UINT64, Space.OUTER)
    fault = Buffer("fault", INT, Space.OUTER)
    copy = Buffer("copy", INT, Space.OUTER)
    exchanged = Buffer("exchanged", FLOAT64, Space.LOCAL, size=_size(simulator))
    module = Module(fault, real=FLOAT64)
    attributes = {
        "np_random": Instance(Generator, {"state": Field(random)}),
        "copy": Field(copy),
        "observation": tuple(Array(buffer, (Axis(buffer.size, 0, 1),)) for buffer in outputs.observation),
        "outcome": tuple(Array(output, ()) for output in (outputs.reward, outputs.terminated, outputs.truncated)),
        "legal": Array(outputs.legal, (Axis(simulator.actions, 0, 1),)) if simulator.has_masks else None,
        "learned_reward": outputs.learned_reward and Array(outputs.learned_reward, ()),
        "info": outputs.info and Array(outputs.info, (Axis(outputs.info.size, 0, 1),)),
        "exchanged": Array(exchanged, (Axis(exchanged.size, 0, 1),)),
        "first_request": START_SCORING if is_for_scoring else START,
    }
    requests = Instance(Requests, attributes)
    start = translate(module, Requests.start, requests)
    reset = translate(module, Requests.reset, requests)
    step = translate(module, Requests.step, requests, Variable("action", INT))
    # Its one site is named without our own file's path, which differs from node to node.
    return SimulatorCode(start, reset, step, outputs, [copy], random, fault, [Site("Python", 0, "it did not answer")])


class Answers(Host):
    """Python's side, for one agent. Use it while the prototype of the simulator that it trains in is `running`."""

    def __init__(self, simulator: Simulator, scoring: Simulator, state: ScoredState) -> None:
        self.simulator = simulator
        self.scoring_prototype = scoring.prototype
        self.scored = scored_simulator(scoring, state)
        self.callback = Callback(self._answer)
        self.numbers_at = lru_cache(None)((ctypes.c_double * max(_size(simulator), _size(scoring))).from_address)
        self.steppers: dict[int, Stepper] = {}  # by the number that compiled code keeps for each copy
        self.trained_in = 0  # how many copies
        self.statistics: np.ndarray | None = None  # at which a scored copy's NormalizeObservation is frozen
        self.error: BaseException | None = None

    @property
    def stepper(self) -> Stepper:
        """Return the first copy that the agent trains in."""
        return self.steppers[0]

    def _new_copy(self, request: int, seed: int) -> int:
        if request == START_SCORING:
            self.steppers[SCORED_COPY] = Stepper(self.scored, seed)
            self.steppers[SCORED_COPY].normalisers.freeze(self.statistics)
            return SCORED_COPY
        self.steppers[self.trained_in] = Stepper(self.simulator, seed)
        self.trained_in += 1
        return self.trained_in - 1

    def _answer(self, request: int, address: int) -> None:
        try:
            numbers = self.numbers_at(address)
            given = int(numbers[ANSWERED])
            copy = int(numbers[COPY]) if request in (STEP, RESET) else self._new_copy(request, given)
            stepper = self.steppers[copy]
            if request == STEP:
                observation, mask, reward, terminated, truncated = stepper.step(given)
                outcome = reward, stepper.learned_reward, terminated, truncated
                answer = [YES, copy, *outcome, *observation, *(mask or ())]
                if copy == SCORED_COPY:
                    answer += stepper.info_numbers()
            else:
                observation, mask = stepper.reset(given)
                answer = [YES, copy, 0, 0, 0, 0, *observation, *(mask or ())]
            numbers[: len(answer)] = answer
        except BaseException as error:  # it cannot pass through compiled code, which stops for want of an answer
            self.error = error

    def raise_failure(self, site: int) -> None:
        if isinstance(self.error, Exception | SystemExit):
            raise failure(self.simulator.name, self.error) from self.error
        # With no error kept, Ctrl-C came just as the callback was entered.
        if site == NO_ANSWER:
            raise self.error or KeyboardInterrupt

    def scoring(self) -> AbstractContextManager[Any]:
        """Score in a copy whose `NormalizeObservation`, if it has one, is frozen as training has left it."""
        if self.simulator.normalisation:
            self.statistics = self.stepper.normalisers.statistics()
        return self.scoring_prototype.running()

    def with_statistics(self, q: np.ndarray) -> np.ndarray:
        return q if self.statistics is None else join_statistics(q, self.statistics)

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Restore only what a kept agent needs to be scored. The simulator's own state cannot be."""
        [statistics] = state["statistics"]
        self.stepper.normalisers.freeze(statistics)
