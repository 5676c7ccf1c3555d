"""One agent whose simulator is stepped in Python."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from gpu_core.agents.records import CHUNK
from gpu_core.agents.task import Task
from gpu_core.backends.cpu.population import CpuPopulation
from gpu_core.compiler.emit.native import addresses
from gpu_core.environments.simulators.failures import failure
from gpu_core.environments.simulators.lasting.scored_state import ScoredState
from gpu_core.environments.simulators.parts.stepped import Answers
from gpu_core.validation import Array


class SteppedPopulation(CpuPopulation):
    """Use it while the simulator's prototype is `running`."""

    first_slice_steps = CHUNK

    def __init__(self, task: Task) -> None:
        assert task.agent_count == 1
        self.answers = Answers(task.env, ScoredState.of(task.protocol))
        with self._raising_failures():
            super().__init__(task, threads=1)

    def _inputs(self) -> Array:
        return addresses(self._input_arrays(), self.answers.callback)

    def _share_out(self, work: Callable[[int, int], None], most: int, scratch_bytes: int = 1) -> None:
        """On the caller's thread, where the user's code expects to run and Ctrl-C reaches it."""
        work(0, 1)

    @contextmanager
    def _raising_failures(self) -> Iterator[None]:
        yield
        if isinstance(error := self.answers.error, Exception | SystemExit):
            raise failure(self.task.env.name, error) from error
        # Python's is the first site. With no error kept, Ctrl-C came just as the callback was entered.
        if self.fault and self.fault[0] == 1:
            raise error or KeyboardInterrupt

    def advance(self, log_goal: int, allowance: int) -> tuple[int, int]:
        with self._raising_failures():
            return super().advance(log_goal, allowance)

    def score(self, point: int) -> None:
        """In a copy whose `NormalizeObservation`, if it has one, is frozen as training has left it."""
        training = self.answers.stepper
        if self.task.env.normalisation:
            self.statistics = training.normalisers.statistics()
            self.answers.statistics = self.statistics
        with self.task.env.prototype.running(), self._raising_failures():
            super().score(point)
        self.answers.stepper = training

    def restore(self, state: Mapping[str, Array]) -> None:
        """Only so that a kept agent can be scored: the simulator's own state is not restored."""
        super().restore(state)
        [statistics] = state["statistics"]
        self.answers.stepper.normalisers.freeze(statistics)
