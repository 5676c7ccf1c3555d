"""`Population`: training that can be stopped, scored, saved and taken up again."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core.backends.devices import open_device
from gpu_core.environments.loading import load_with_warnings
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.errors import InputError
from gpu_core.inputs import Tasks, check_learners, check_parameters, check_seeds
from gpu_core.protocol import BUDGET, RANDOM_SEED, Protocol
from gpu_core.task_run import TaskRun, state_kind
from gpu_core.training_result import Training, join_settings
from gpu_core.validation import Number


class Population:
    """The agents of `train`, trained a part of their budget at a time. In the end they have the same bits.

    They must all fit in the device's memory at once, and an environment that is stepped in Python is refused.

    Args:
        env: Anything that `load_environment` takes.
        parameters: One value, or a list of values, for each hyperparameter, as for `train`.
        seeds: A count, or a range of seeds.
        device: "auto", "cuda" or "cpu".
        phase: "search", "confirm" or "final". Each has random streams of its own.
        random_seed: The key of every random stream.
        threads: The most that the CPU core uses. By default one for each core.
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
        if isinstance(loaded, Simulator) and loaded.kind == "python":
            raise InputError(
                f"env {loaded.name} is stepped in Python, so its agents cannot be stopped and saved. Use train or "
                f"sweeps.run. {loaded.why_stepped}"
            )
        threads = None if threads is None else Number(1, 10_000, integer=True).check("threads", threads)
        resolved = Protocol.resolve(loaded, random_seed=random_seed, **protocol)
        columns = check_parameters(parameters, loaded)
        self._tasks = Tasks.of(loaded, resolved, columns, phase, check_seeds(seeds))
        check_learners(loaded, resolved, columns)
        self._device, self._stops = open_device(device, threads=threads), resolved.curve_x("greedy").tolist()
        self._runs = [TaskRun(task, self._device) for task in self._tasks.each]

    @property
    def position(self) -> int:
        """How much of the budget has been trained.

        Example:
            >>> Population("FrozenLake-v1", steps=1000).position
            0
        """
        return int([0, *self._stops][min(run.points for run in self._runs)])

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
        for run in self._runs:
            for _ in run.slices(min(int(np.searchsorted(self._stops, goal)) + 1, len(self._stops))):
                pass
        return self.position

    def score(self, q_tables: bool = False) -> Training:
        """The results so far. `final_online_return` is NaN until the last tenth of the budget has begun.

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
        results = [run.result(len(run.task.streams) if q_tables else 0) for run in self._runs]
        return join_settings(results, self._tasks.positions)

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
        with Path(path).open("wb") as file:
            np.savez(file, **arrays)

    def restore(self, path: str | Path) -> None:
        """Go on from a saved state. Parameters that select no kernel, such as alpha, keep this population's values.

        Args:
            path: A file that `save` wrote, of a population that is otherwise like this one.

        Returns:
            Nothing. Raises `InputError` where the file is of another kind of population.

        Example:
            >>> first, second = (Population("FrozenLake-v1", {"alpha": each}, steps=1000) for each in (0.5, 0.1))
            >>> first.advance(500), first.save("agents.npz"), second.restore("agents.npz"), second.position
            (500, None, None, 500)
        """
        states: dict[str, dict[str, Any]] = {}
        try:
            with np.load(path) as file:
                for key in file:
                    index, name = key.split(".")
                    states.setdefault(index, {})[name] = file[key]
            kinds = [str(state["kind"]) for state in states.values()]
        except (zipfile.BadZipFile, ValueError, KeyError, EOFError, TypeError) as error:
            raise InputError(f"{path} is damaged, or is not a saved population.") from error
        if kinds != [state_kind(task, self._device.kind) for task in self._tasks.each]:
            raise InputError(
                f"{path} holds another population. The two must have the same environment, budget, scoring, seeds, "
                "number of settings, kind of device and version of qsweep, and the same parameters that select a "
                "kernel, such as algorithm, or whether priority_exponent or max_grad_norm is 0."
            )
        pairs = zip(self._tasks.each, states.values(), strict=True)
        self._runs = [TaskRun(task, self._device, state) for task, state in pairs]
