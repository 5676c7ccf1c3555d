"""One task under way on one device: the loop that drives it, a slice at a time."""

import hashlib
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from gpu_core.agents.task import Task
from gpu_core.backends.devices import Device
from gpu_core.backends.job import Constants, log_points_of
from gpu_core.backends.population import DevicePopulation
from gpu_core.compiler.ir import Site
from gpu_core.errors import InputError
from gpu_core.log_book import LogBook
from gpu_core.metrics import CURVES, DIVERGED, FORMULAS
from gpu_core.parameters import count_settings
from gpu_core.training_result import Curve, Training
from gpu_core.validation import Array
from gpu_core.version import CORE_VERSION, NETWORK_VERSION

SLICE_SECONDS = 0.25  # desktop GPUs kill long kernels, and Ctrl-C and the progress bar need the gaps
MOST_FIRST_STEPS = 2**14  # of each agent, in a slice whose length is only a guess
MOST_STEPS = 2**28  # and in any
MOST_GROWTH = 8  # from one slice to the next
NETWORK_OVERFLOW = (
    "the loss, its slope or a value was huge or NaN. An exp of large values overflows unless their largest is taken "
    "off first, and 0 times an illegal action's -inf is NaN"
)

State = dict[str, Array]


def fits(task: Task, device: Device) -> bool:
    """Tell whether its agents can train at once. Free memory is only a guess where another program shares it."""
    needed = task.bytes_per_agent
    free = device.free_bytes()
    if needed > free:
        raise MemoryError(f"one agent needs {needed / 1e9:.3g} GB, and {device.name} has {free / 1e9:.3g} GB free")
    # An agent that is stepped in Python has the process's generators and the user's modules to itself.
    return task.agent_count <= (1 if task.env.is_stepped else device.capacity(task))


def state_kind(task: Task, device: str) -> str:
    """Name the tasks that can go on from each other's state. They may differ in parameters that select no kernel."""
    columns = task.columns
    parts = [CORE_VERSION, NETWORK_VERSION, device, task.env.digest, task.protocol, count_settings(columns)]
    for name, declaration in columns.declared.items():
        if declaration.selects_program and declaration.used(columns)[0]:
            parts.append(columns[name][0])
    parts += [Constants.of(task), task.program.cuda]
    return hashlib.sha256(" ".join(map(str, parts)).encode() + task.streams.tobytes()).hexdigest()


class TaskRun:
    def __init__(self, task: Task, device: Device, state: Mapping[str, Array] | None = None) -> None:
        self.task = task
        self.device = device
        self.state = state
        self.points = 0 if state is None else int(state["points"])  # of the greedy curve, scored so far
        self.done = 0.0  # the work so far, counted in agents
        self.allowance = 1  # the chunks of steps in the next slice
        self._population: DevicePopulation | None = None
        self._logs: LogBook | None = None  # None where nothing is logged

    @property
    def can_be_saved(self) -> bool:
        """Tell whether it can. A simulator that is stepped in Python keeps its state to itself."""
        return not self.task.env.is_stepped

    @property
    def population(self) -> DevicePopulation:
        """Start the agents when they are first needed, which for a stepped simulator is within `slices`."""
        # Before Python 3.12, a `cached_property` would hold one lock for all runs while this one's kernels compile.
        if self._population is None:
            self._population = self._start()
        return self._population

    def _start(self) -> DevicePopulation:
        task = self.task
        population = self.device.start(task)
        if task.program.logs:
            self._logs = LogBook(task, self.state)
        if self.state is not None:
            population.restore(self.state)
            self.state = None
        # Nothing says how long a loop is, or a batch in one thread. Those begin with one chunk, and grow from there.
        if not (task.program.has_loops or population.task.experience.keeps_totals):
            updates = task.agent_count * population.chunk_steps * task.experience.copies * task.updates_per_step
            affordable = max(population.first_slice_updates // updates, 1)
            self.allowance = min(affordable, MOST_FIRST_STEPS // population.chunk_steps)
        return population

    def slices(self, points: int | None = None) -> Iterator[None]:
        """Train until so many greedy points are scored; by default, all. It may be saved or left at any yield."""
        yield from self.task.environment.run(partial(self._slices, points), self._start_again)

    def _start_again(self) -> None:
        self.points = 0
        self._population = None

    def _slices(self, points: int | None) -> Iterator[None]:
        task = self.task
        goals = task.protocol.curve_x("greedy").tolist()
        positions = log_points_of(task.protocol)["position"]
        while self.points < (points or len(goals)):
            if not self.population.fault:
                goal = int(positions[self._logs.passed]) if self._logs else goals[self.points]
                # A slice that is cancelled leaves each agent between two chunks, and the next one goes on from there.
                with suppress(CancelledError):
                    self._train_slice(goal, int(np.searchsorted(positions, goal)) + 1, goal == goals[self.points])
            if self.population.fault:
                raise _fault_error(task, self.population.failed_check, self.population.fault[1])
            yield

    def _train_slice(self, goal: int, log_goal: int, is_scored: bool) -> None:
        count = self.task.agent_count
        started = time.perf_counter()
        pending, distance = self.population.advance(log_goal, self.allowance)
        room = SLICE_SECONDS / (time.perf_counter() - started)
        # A slice in which most agents finished says little about how long a full one takes.
        if room < 1 or 2 * pending > count:
            wanted = max(int(self.allowance * min(room, MOST_GROWTH)), 1)
            self.allowance = min(wanted, MOST_STEPS // self.population.chunk_steps)
        self.done = (goal * count - distance) / self.task.protocol.budget
        if pending or self.population.fault:
            return
        if is_scored:
            self.population.score(self.points)
            self.points += 1
        if self._logs:  # only now, since a scoring that is cancelled must be come to again
            self._logs.take_from(self.population)

    def save(self) -> State:
        own = {"points": self.points, "kind": state_kind(self.task, self.device.kind)}
        state = self.population.save() | {name: np.asarray(value) for name, value in own.items()}
        return state | self._logs.save() if self._logs else state

    def latest_scores(self) -> Array:
        """Return the last greedy point that has been scored, as [setting, seed]."""
        return self.population.greedy_scores(self.points - 1).reshape(-1, len(self.task.streams))

    def result(self, tables: int = 0) -> Training:
        """Return the result as of the last scoring, with the Q-tables of the first `tables` seeds."""
        task = self.task
        overflows: tuple[str, ...] = ()
        agents = self._agents()
        if any(algorithm.digest for algorithm in task.algorithms) and (agents["flags"] & DIVERGED).any():
            overflows = self._overflows()
        curves = self._curves()
        if self._logs:
            curves |= self._logs.curves(agents["flags"].ravel() & DIVERGED > 0)
        return Training(agents, curves, self._q_tables(tables), self.device.kind, overflows)

    def _overflows(self) -> tuple[str, ...]:
        """Say where users' rules diverged. No one line is to blame in a network, which notes none."""
        task = self.task
        if task.values.network:
            return (f"In {task.columns.algorithm.name}, {NETWORK_OVERFLOW}",)
        sites = np.unique(self.population.written("agents")["overflow"])
        return tuple(str(task.program.sites[site - 1]) for site in sites if site)

    def _agents(self) -> dict[str, Array]:
        task = self.task
        protocol = task.protocol
        metrics, counts, flags = self.population.measure(self.points)
        agents = dict(zip(FORMULAS, metrics.reshape(-1, task.agent_count), strict=True))
        first_reaching = agents.pop("first_reaching")
        positions = protocol.curve_x("greedy")
        if positions[self.points - 1] <= protocol.tail_start:
            agents["final_online_return"][:] = np.nan
        if protocol.target is not None:
            steps = positions[np.nan_to_num(first_reaching).astype(np.int64)]  # point -1 is the budget's end
            agents["reached_target"] = np.minimum(first_reaching + 1, 1)
            agents["steps_to_target"] = np.where(np.isnan(first_reaching), np.nan, steps)
        agents |= task.environment.results(self.population.written, task.program, flags & DIVERGED > 0)
        if self._logs:
            agents |= self._logs.metrics(flags & DIVERGED > 0)
        agents["steps"], agents["episodes"] = counts.reshape(2, -1)
        agents["flags"] = flags
        return {name: column.reshape(-1, len(task.streams)) for name, column in agents.items()}

    def _curves(self) -> dict[str, Curve]:
        protocol = self.task.protocol
        moments = self.population.reduce_curves().reshape(3, -1, self.task.points)
        by_curve = np.split(moments, [protocol.curve_points, 2 * protocol.curve_points], axis=2)
        return {
            name: Curve(protocol.curve_x(name), count.astype(np.int32), mean, std)
            for name, (count, mean, std) in zip(CURVES, by_curve, strict=True)
        }

    def _q_tables(self, seeds: int) -> Array | None:
        if seeds <= 0:
            return None
        task = self.task
        if count_settings(task.columns) == 1:  # the other seeds' tables need not leave the device
            task = replace(task, streams=task.streams[:seeds])
        q = task.q_tables(self.population.memory(task.agent_count))[:, :seeds]
        return self.population.host.with_statistics(q)


def _fault_error(task: Task, site: Site, agent: int) -> InputError:
    columns = task.columns
    row = agent // len(task.streams)
    names = ["alpha", "gamma", *columns.algorithm.parameters, *columns.declared.of_environment]
    learners = " or ".join(dict.fromkeys(algorithm.name for algorithm in task.algorithms))
    setting = " ".join(f"{name}={columns[name][row]}" for name in names)
    return InputError(f"{site}. That was in {learners}, with {setting}.")
