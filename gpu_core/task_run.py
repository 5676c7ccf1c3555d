"""One task under way on one device: the loop that drives either core, a slice at a time."""

import hashlib
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from gpu_core.agents.task import Task
from gpu_core.backends.batches import bytes_per_agent, shape_of
from gpu_core.backends.devices import Device
from gpu_core.backends.population import CorePopulation
from gpu_core.environments.simulators.copies.shared_state import LargeDataChanged
from gpu_core.environments.simulators.normalising.statistics import join_statistics
from gpu_core.errors import InputError
from gpu_core.metrics import CURVES, DIVERGED, MEASURES
from gpu_core.parameters import count_settings
from gpu_core.training_result import Curve, Training
from gpu_core.validation import Array
from gpu_core.version import CORE_VERSION, NETWORK_VERSION

SLICE_SECONDS = 0.25  # desktop GPUs kill long kernels, and Ctrl-C and the progress bar need the gaps

State = dict[str, Array]


def fits(task: Task, device: Device) -> bool:
    """Whether its agents can train at once. Free memory is only a guess where another program shares the device."""
    if (needed := bytes_per_agent(task)) > (free := device.free_bytes()):
        raise MemoryError(f"one agent needs {needed / 1e9:.3g} GB, and {device.name} has {free / 1e9:.3g} GB free")
    # An agent that is stepped in Python has the process's generators and the user's modules to itself.
    return task.agent_count <= (1 if task.env.kind == "python" else device.capacity(task))


def state_kind(task: Task, device: str) -> str:
    """Tasks of one kind can go on from each other's state. They may differ in the parameters that select no kernel."""
    columns = task.columns
    structure = [
        columns[name][0] for name, each in columns.declared.items() if each.structural and each.used(columns)[0]
    ]
    parts = [CORE_VERSION, NETWORK_VERSION, device, task.env.digest, task.protocol, count_settings(columns), *structure]
    parts += [task.variant, shape_of(task), task.program and task.program.cuda]
    return hashlib.sha256(" ".join(map(str, parts)).encode() + task.streams.tobytes()).hexdigest()


class TaskRun:
    def __init__(self, task: Task, device: Device, state: Mapping[str, Array] | None = None) -> None:
        self.task, self.device, self.state = task, device, state
        self.points = 0 if state is None else int(state["points"])  # of the greedy curve, scored so far
        self.done = 0.0  # the work so far, counted in agents
        # A slice's allowance counts chunks; or for batches, single steps, each of which can be much work.
        self.stride, self.allowance = 1 if shape_of(task) else task.chunk_steps, 1

    @property
    def can_be_saved(self) -> bool:
        """A simulator that is stepped in Python keeps its state to itself."""
        return bool(self.task.env.kind != "python")

    @cached_property
    def population(self) -> CorePopulation:
        """Started when it is first needed, which for a stepped simulator is within `slices`."""
        task, population = self.task, self.device.start(self.task)
        if self.state is not None:
            population.restore({**self.state, "registers": self._with_own_parameters(self.state)})
            self.state = None
        updates = task.agent_count * self.stride * task.updates_per_step * int(task.columns["num_envs"][0])
        if not (task.program and task.program.has_loops):  # nothing says how long a loop is
            self.allowance = min(max(population.first_slice_steps // updates, 1), 2**14 // self.stride)
        return population

    def _with_own_parameters(self, state: Mapping[str, Array]) -> Array:
        """A compiled learner keeps its parameters in registers. Those that have changed since the state are set."""
        if not (program := self.task.program):
            return state["registers"]
        kind = program.registers.dtype
        registers = state["registers"].copy().view(kind).reshape(-1, len(self.task.streams))
        before, now = state["first_registers"].view(kind), self.task.first_registers().view(kind)
        for name in program.columns:
            changed = before[name] != now[name]
            registers[name][changed] = now[name][changed, None]
        return registers.ravel().view(np.uint64)

    def slices(self, points: int | None = None) -> Iterator[None]:
        """Train until so many greedy points are scored; by default, all. It may be saved or left at any yield."""
        if self.can_be_saved:
            yield from self._slices(points)
            return
        prototype = self.task.env.prototype
        try:
            with prototype.state.assuming_large_data_constant(), prototype.running():
                yield from self._slices(points)
        except LargeDataChanged:  # its scorings saw what it changed, so it starts again, and that data is now watched
            self.points = 0
            del self.population
            with prototype.running():
                yield from self._slices(points)

    def _slices(self, points: int | None) -> Iterator[None]:
        task = self.task
        goals, positions = task.protocol.curve_x("greedy").tolist(), task.log_points()["position"]
        while self.points < (points or len(goals)):
            goal = goals[self.points]
            if not self.population.fault:
                self._train_slice(goal, int(np.searchsorted(positions, goal)) + 1)
            if self.population.fault:
                raise _fault_error(task, *self.population.fault)
            yield

    def _train_slice(self, goal: int, log_goal: int) -> None:
        count, started = self.task.agent_count, time.perf_counter()
        pending, distance = self.population.advance(log_goal, self.allowance)
        room = SLICE_SECONDS / (time.perf_counter() - started)
        # A slice in which most agents finished says little about how long a full one takes.
        if room < 1 or 2 * pending > count:
            self.allowance = min(max(int(self.allowance * min(room, 8)), 1), 2**28 // self.stride)
        self.done = (goal * count - distance) / self.task.protocol.budget
        if not pending and not self.population.fault:
            self.population.score(self.points)
            self.points += 1

    def save(self) -> State:
        own = {"points": self.points, "kind": state_kind(self.task, self.device.kind)}
        own["first_registers"] = self.task.first_registers()
        return self.population.save() | {name: np.asarray(value) for name, value in own.items()}

    def latest_scores(self) -> Array:
        """[setting, seed]: the last greedy point that has been scored."""
        return self.population.greedy_scores(self.points - 1).reshape(-1, len(self.task.streams))

    def result(self, tables: int = 0) -> Training:
        """As of the last greedy point that has been scored, with the Q-tables of the first `tables` seeds."""
        task, overflows = self.task, tuple[str, ...]()
        agents = self._agents()
        if task.program and any(each.digest for each in task.algorithms) and (agents["flags"] & DIVERGED).any():
            sites = np.unique(self.population.written("agents")["overflow"])
            overflows = tuple(str(task.program.sites[site - 1]) for site in sites if site)
        return Training(agents, self._curves(), self._q_tables(tables), self.device.kind, overflows)

    def _agents(self) -> dict[str, Array]:
        protocol, shape = self.task.protocol, (count_settings(self.task.columns), len(self.task.streams))
        metrics, counts, flags = self.population.measure(self.points)
        agents = dict(zip(MEASURES, metrics.reshape(-1, *shape), strict=True))
        first, positions = agents.pop("first_reaching"), protocol.curve_x("greedy")
        if positions[self.points - 1] <= protocol.tail_start:
            agents["final_online_return"][:] = np.nan
        if protocol.target is not None:
            # Point -1 is the budget's end.
            steps = positions[np.nan_to_num(first).astype(np.int64)]
            agents |= {
                "reached_target": np.minimum(first + 1, 1),
                "steps_to_target": np.where(np.isnan(first), np.nan, steps),
            }
        steps, episodes = counts.reshape(-1, *shape)
        own = self.task.own_results(self.population, flags & DIVERGED > 0)
        agents |= {name: column.reshape(shape) for name, column in own.items()}
        return agents | {"steps": steps, "episodes": episodes, "flags": flags.reshape(shape)}

    def _curves(self) -> dict[str, Curve]:
        protocol, moments = self.task.protocol, self.population.reduce_curves().reshape(3, -1, self.task.points)
        by_curve = np.split(moments, [protocol.curve_points, 2 * protocol.curve_points], axis=2)
        return {
            name: Curve(protocol.curve_x(name), count.astype(np.int32), mean, std)
            for name, (count, mean, std) in zip(CURVES, by_curve, strict=True)
        }

    def _q_tables(self, seeds: int) -> Array | None:
        if seeds <= 0:
            return None
        task, settings = self.task, count_settings(self.task.columns)
        if settings == 1:  # the other seeds' tables need not leave the device
            task = replace(task, streams=task.streams[:seeds])
        q = task.q_tables(self.population.memory(task.agent_count))[:, :seeds]
        statistics = self.population.statistics
        return q if statistics is None else join_statistics(q, statistics)


def _fault_error(task: Task, site: int, agent: int) -> InputError:
    assert task.program
    columns, row = task.columns, agent // len(task.streams)
    names = ["alpha", "gamma", *columns.algorithm.parameters]
    learners = " or ".join(dict.fromkeys(each.name for each in task.algorithms))
    setting = " ".join(f"{name}={columns[name][row]}" for name in names)
    return InputError(f"{task.program.sites[site - 1]}. That was in {learners}, with {setting}.")
