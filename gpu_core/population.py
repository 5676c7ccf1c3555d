"""`Population`: training that can be stopped, scored, saved and taken up again."""

import warnings
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core.backends.devices import open_device
from gpu_core.environments.kinds import traits_of
from gpu_core.environments.loading import load_with_warnings
from gpu_core.environments.protocols import resolve_protocol
from gpu_core.errors import InputError
from gpu_core.inputs import Tasks, check_learners, check_parameters, check_seeds
from gpu_core.protocol import BUDGET, RANDOM_SEED, Protocol
from gpu_core.rescoring.cut_flags import without_cut_flags
from gpu_core.rescoring.horizons import may_lengthen, protocol_with_horizon
from gpu_core.rescoring.lengthening import horizon_for_training, lengthening_notice, still_cut_notice
from gpu_core.rescoring.statistics import with_statistics_apart
from gpu_core.task_run import State, TaskRun, state_kind
from gpu_core.training_result import Training, join_settings
from gpu_core.validation import Array, Number

THREADS = Number(1, 10_000, integer=True)


class Population:
    """The agents of `train`, trained a part of their budget at a time. In the end they have the same bits.

    They must all fit in the device's memory at once, and an environment that is stepped in Python is refused.
    Where the default horizon cuts episodes that would end, `advance` takes a longer one as `train` does. It then
    trains again what it has trained since the population was made or restored.

    Args:
        env: Anything that `load_environment` takes.
        parameters: One value, or a list of values, for each hyperparameter, as for `train`.
        seeds: A count, or a range of seeds.
        device: "auto", "cuda" or "cpu".
        phase: "search", "confirm" or "final". Each has random streams of its own.
        random_seed: The key of every random stream.
        threads: The most that training on the CPU uses. By default one for each core.
        protocol: The whole budget, as `steps` or `episodes`; and any of `train`'s `curve_points`, `eval_points`,
            `eval_gamma`, `eval_horizon`, `eval_episodes` and `target`.

    Example:
        >>> population = Population("FrozenLake-v1", {"alpha": [0.1, 0.5]}, seeds=8, steps=1000)
        >>> population.advance(300)
        300
        >>> population.score().greedy_return.shape
        (2, 8)
    """

    def __init__(
        self,
        env: Any,
        parameters: Mapping[str, Any] | None = None,
        *,
        seeds: int | range = 32,
        device: str = "auto",
        phase: str = "search",
        random_seed: int = 0,
        threads: int | None = None,
        **protocol: Any,
    ) -> None:
        loaded = load_with_warnings(env, RANDOM_SEED.check("random_seed", random_seed))
        traits_of(loaded).learning.check_can_be_saved()
        if threads is not None:
            threads = THREADS.check("threads", threads)
        self._env = loaded
        self._options = protocol | {"random_seed": random_seed}
        self._protocol = resolve_protocol(loaded, **self._options)
        self._may_lengthen = may_lengthen(loaded, self._protocol, protocol.get("eval_horizon"))
        self._columns = check_parameters(parameters, loaded)
        self._phase = phase
        self._seeds = check_seeds(seeds)
        self._tasks = self._tasks_for(self._protocol)
        check_learners(loaded, self._protocol, self._columns)
        self._device = open_device(device, threads=threads)
        self._stops = self._protocol.curve_x("greedy").tolist()  # where agents are scored, and so can be stopped
        self._runs = [TaskRun(task, self._device) for task in self._tasks.each]
        self._restored: list[State] = []  # what to go back to if the horizon grows; empty for the beginning

    def _tasks_for(self, protocol: Protocol) -> Tasks:
        return Tasks.of(self._env, protocol, self._columns, self._phase, self._seeds)

    @property
    def eval_horizon(self) -> int:
        """The steps that its scores cover at present."""
        return self._protocol.eval_horizon

    @property
    def position(self) -> int:
        """How much of the budget has been trained.

        Example:
            >>> Population("FrozenLake-v1", steps=1000).position
            0
        """
        points = min(run.points for run in self._runs)
        return int(self._stops[points - 1]) if points else 0

    def advance(self, amount: int | None = None) -> int:
        """Train further. Agents stop only where they are scored, so this rounds up to one of the `eval_points`.

        Args:
            amount: In the budget's unit. By default, all that is left.

        Returns:
            The new `position`, which never passes the budget.

        Example:
            >>> Population("FrozenLake-v1", steps=1000, eval_points=4).advance(300)
            500
        """
        goal = self._stops[-1] if amount is None else self.position + BUDGET.check("amount", amount)
        points = min(int(np.searchsorted(self._stops, goal)) + 1, len(self._stops))
        self._train_to(points)
        while self._may_lengthen:
            horizon = self._needed_horizon()
            if horizon is None:
                break
            longer = protocol_with_horizon(self._env, self._options, horizon)
            warnings.warn(lengthening_notice(self._env, self.eval_horizon, horizon), stacklevel=2)
            self._go_back(longer)
            self._train_to(points)
        if self._may_lengthen and points == len(self._stops):
            notice = still_cut_notice(self._env, self._protocol, self._results(q_tables=False))
            if notice:
                warnings.warn(notice, stacklevel=2)
        return self.position

    def _train_to(self, points: int) -> None:
        for run in self._runs:
            for _ in run.slices(points):
                pass

    def _needed_horizon(self) -> int | None:
        trained = self._results(q_tables=False)
        return horizon_for_training(self._env, self._protocol, self._columns, trained, self._tables_of)

    def _tables_of(self, row: int, seeds: Array) -> Array:
        """Return the Q-tables of one setting's agents at these positions."""
        [index] = (index for index, rows in enumerate(self._tasks.positions) if row in rows)
        q = self._runs[index].result(int(seeds.max()) + 1).q
        assert q is not None
        row_in_task = self._tasks.positions[index].tolist().index(row)
        return q[row_in_task, seeds]

    def _go_back(self, protocol: Protocol) -> None:
        """Go back to the state that it was made or restored with, to be scored by this protocol from there on."""
        self._protocol = protocol
        self._tasks = self._tasks_for(protocol)
        states: Sequence[State | None] = self._restored or [None] * len(self._tasks.each)
        self._runs = [TaskRun(task, self._device, state) for task, state in zip(self._tasks.each, states, strict=True)]

    def _results(self, q_tables: bool) -> Training:
        seeds_with_tables = len(self._seeds) if q_tables else 0
        return join_settings([run.result(seeds_with_tables) for run in self._runs], self._tasks.positions)

    def score(self, q_tables: bool = False) -> Training:
        """Return the results so far. `final_online_return` is NaN until the last tenth of the budget has begun.

        Args:
            q_tables: Whether to return the Q-tables too.

        Returns:
            A `Training`, whose curves are NaN beyond `position`.

        Example:
            >>> population = Population("FrozenLake-v1", seeds=2, steps=1000)
            >>> population.advance(500), population.score().steps.tolist()
            (500, [[500, 500]])
        """
        if not self.position:
            raise InputError("this population has not been trained yet. Call advance first.")
        if q_tables:
            self._tasks.check_one_shape()
        return with_statistics_apart(without_cut_flags(self._results(q_tables)), self._env)

    def save(self, path: str | Path) -> None:
        """Write the agents' whole state, for this version of qsweep and this kind of device.

        Args:
            path: The file, which is in NumPy's .npz format.

        Returns:
            Nothing.

        Example:
            >>> population = Population("FrozenLake-v1", steps=1000)
            >>> population.advance(500), population.save("agents.npz")
            (500, None)
        """
        arrays: dict[str, Any] = {}
        for index, run in enumerate(self._runs):
            arrays |= {f"{index}.{name}": array for name, array in run.save().items()}
            arrays[f"{index}.eval_horizon"] = self.eval_horizon
        with Path(path).open("wb") as file:
            np.savez(file, **arrays)

    def restore(self, path: str | Path) -> None:
        """Go on from a saved state. Parameters that select no kernel, such as alpha, keep this population's values.

        Args:
            path: A file that `save` wrote, of a population that is otherwise like this one.

        Returns:
            Nothing. Raises `InputError` where the file is of another kind of population.

        Example:
            >>> first, second = (Population("FrozenLake-v1", {"alpha": rate}, steps=1000) for rate in (0.5, 0.1))
            >>> first.advance(500), first.save("agents.npz"), second.restore("agents.npz"), second.position
            (500, None, None, 500)
        """
        states, kinds, horizon = _read_states(path, self.eval_horizon)
        protocol = self._protocol
        if self._may_lengthen and horizon != self.eval_horizon:
            protocol = protocol_with_horizon(self._env, self._options, horizon)
        if kinds != [state_kind(task, self._device.kind) for task in self._tasks_for(protocol).each]:
            raise InputError(
                f"{path} holds another population. The two must have the same environment, budget, scoring, seeds, "
                "number of settings, kind of device and version of qsweep, and the same parameters that select a "
                "kernel, such as algorithm, or whether priority_exponent or max_grad_norm is 0."
            )
        self._restored = states
        self._go_back(protocol)
        if not self._may_lengthen:
            self._restored = []  # each run lets go of its state once it has started


def _read_states(path: str | Path, default_horizon: int) -> tuple[list[State], list[str], int]:
    """Return each run's state as `Population.save` wrote it, the kind of each, and the horizon that scored them."""
    states: dict[str, State] = {}
    try:
        with np.load(path) as file:
            for key in file:
                index, name = key.split(".")
                states.setdefault(index, {})[name] = file[key]
        kinds = [str(state["kind"]) for state in states.values()]
        [horizon] = {int(state.get("eval_horizon", default_horizon)) for state in states.values()}
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not a saved population.") from error
    return list(states.values()), kinds, horizon
