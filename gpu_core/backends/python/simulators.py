"""An agent in Python whose environment is a simulator, which is stepped just as it is in training."""

from typing import Any

import numpy as np

from gpu_core.backends.python.agent import AgentInPython
from gpu_core.backends.python.memory import entry_to
from gpu_core.compiler.emit.llvm import emit_llvm
from gpu_core.compiler.emit.native import addresses
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Array, Axis
from gpu_core.compiler.ir import FLOAT64, INT, Buffer, Space, Variable
from gpu_core.environments.simulators.lasting.scored_state import ScoredState
from gpu_core.environments.simulators.parts.discretised import SimulatorEnvironment
from gpu_core.environments.simulators.parts.stepped import Answers
from gpu_core.errors import InputError

STATE, REWARD, IS_CUT, ANSWERS = range(4)
EXCHANGE = Array(Buffer("exchange", FLOAT64, Space.ARRAYS, size=ANSWERS), (Axis(ANSWERS, 0, 1),))


# These three are in the compiler's subset.
def start_simulator(environment: SimulatorEnvironment, exchange: Any) -> None:
    environment.fill_q()
    exchange[STATE] = environment.start()


def reset_simulator(environment: SimulatorEnvironment, exchange: Any) -> None:
    exchange[STATE] = environment.reset()


def step_simulator(environment: SimulatorEnvironment, exchange: Any, action: int) -> None:
    reward, state, is_cut = environment.step(0, action)
    exchange[REWARD] = reward
    exchange[STATE] = state
    exchange[IS_CUT] = is_cut


class CalledSimulator(SimulatorEnvironment):
    """What the Python agent steps: each method calls the compiled one. It has bins alone, and no masks."""

    def __init__(self, owner: AgentInPython) -> None:
        instance = owner.allocator.shared["_environment"]
        module = owner.allocator.module
        self.end = instance.attributes["end"]
        self.tiles = ()
        self.mask = ()
        self.sites = module.sites
        self.chunk = owner.memory.chunk
        self.exchange = np.zeros(ANSWERS)
        self._rows = instance.attributes["_rows"]
        # Only a simulator that is stepped in Python asks for these.
        self.answers = Answers(owner.part.env, owner.part.env, ScoredState())
        self.inputs = addresses([self.exchange], self.answers.callback)

        functions = [
            translate(module, start_simulator, instance, EXCHANGE),
            translate(module, reset_simulator, instance, EXCHANGE),
            translate(module, step_simulator, instance, EXCHANGE, Variable("action", INT)),
        ]
        entries = [entry_to(function.name, bool(function.parameters)) for function in functions]
        llvm = emit_llvm(functions) + "".join(entries)
        self.calls = {function.name: owner.memory.bind(llvm, function.name, self.inputs) for function in functions}

    def _call(self, function: Any, action: int = 0) -> int:
        """Returns the state that it leaves the simulator in."""
        self.calls[function.__name__](action)
        if self.answers.error:
            raise self.answers.error
        if site := int(self.chunk["fault"]):
            raise InputError(f"{self.sites[site - 1]}.")
        return int(self.exchange[STATE])

    def start(self) -> int:
        return self._call(start_simulator)

    def reset(self) -> int:
        return self._call(reset_simulator)

    def step(self, state: int, action: int) -> tuple[Any, int, bool]:
        self.last_state = self._call(step_simulator, action)
        self.last_reward = np.float32(self.exchange[REWARD])
        return self.last_reward, self.last_state, bool(self.exchange[IS_CUT])


class SimulatorAgentInPython(AgentInPython):
    """Use it while the simulator's prototype is `running`."""

    def _connect_environment(self) -> Any:
        environment = CalledSimulator(self)
        self.objects.made[self.allocator.shared["_environment"]] = environment
        return environment

    def _start_environment(self, q_init: Any) -> int:
        """The compiled start fills Q, from a register."""
        return self.environment.start()
