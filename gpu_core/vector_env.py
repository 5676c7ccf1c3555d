"""A table or a compiled simulator as a Gymnasium vector environment, for people who bring their own learner."""

import weakref
from contextlib import nullcontext
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import batch_space

from gpu_core.agents.streams import generator_states
from gpu_core.backends.cuda.callers_stream import CallersStream
from gpu_core.backends.devices import open_device
from gpu_core.environments.games.game import Game
from gpu_core.environments.loading import load_with_warnings
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.tables.parts.packing import packed
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.validation import Number


class VectorEnv(gymnasium.vector.VectorEnv):
    """Many copies of an environment, as a Gymnasium vector environment.

    Arrays are CuPy's on a GPU and NumPy's on the CPU, with the same values for a seed. Where an action may be illegal,
    the info has `action_mask`, of int8. For a table, `legal` is [state, action]. A simulator's observations are flat.
    It stays on the GPU that it was made on, and steps on CuPy's current stream there.

    Args:
        env: Anything that `load_environment` takes.
        num_envs: How many copies.
        device: "auto", "cuda" or "cpu".

    Example:
        >>> envs = VectorEnv("FrozenLake-v1", 3, device="cpu")
        >>> envs.single_action_space
        Discrete(4)
    """

    metadata = {"autoreset_mode": gymnasium.vector.AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(self, env: Any, num_envs: int, *, device: str = "auto") -> None:
        loaded, self.num_envs = load_with_warnings(env), Number(1, 2**26, integer=True).check("num_envs", num_envs)
        if isinstance(loaded, Game):
            raise InputError(f"env {loaded.name} is a game, and a VectorEnv has one player.")
        self.device, self._started = open_device(device).kind, False
        self._stream: Any = nullcontext()
        self._masks: Any = None  # [state, action], for a table that has illegal actions
        if self.device == "cuda":
            self._stream = CallersStream()
            # CuPy would hand this one's memory to another stream while a last step was still writing to it.
            weakref.finalize(self, self._stream.wait).atexit = False
        self.single_action_space = gymnasium.spaces.Discrete(loaded.actions)
        self._core = self._for_table(loaded) if isinstance(loaded, Table) else self._for_simulator(loaded)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def _for_simulator(self, simulator: Simulator) -> Any:
        from gpu_core.environments.simulators.vector import VectorSimulators, observed_type

        core, kind = VectorSimulators(simulator, self.num_envs, self.device), observed_type(simulator)
        # Bounds are where the bins end, and an observation may pass them.
        low, high = (np.iinfo(kind).min, np.iinfo(kind).max) if kind.kind == "i" else (-np.inf, np.inf)
        self.single_observation_space = gymnasium.spaces.Box(
            low, high, (len(simulator.observations.dimensions),), kind.type
        )
        return core

    def _for_table(self, table: Table) -> Any:
        self.table, self.single_observation_space = table, gymnasium.spaces.Discrete(table.states)
        # What each outcome is seen as, in the layout's order. Unlike the cores, a learner sees a terminal state too.
        kept = np.repeat(
            np.isin(np.arange(len(table.start)), table.reachable), np.diff(table.offsets[:: table.actions])
        )
        seen_as = np.append(np.arange(table.states), table.hidden)[
            np.append(table.next_state[kept], np.flatnonzero(table.start))
        ]
        if self.device == "cuda":
            from gpu_core.backends.cuda.vector_env import CudaEnvironments

            core: Any = CudaEnvironments(packed(table), table.time_limit, seen_as.astype(np.int64))
        else:
            from gpu_core.backends.cpu.vector_env import CpuEnvironments

            core = CpuEnvironments(packed(table), table.time_limit, seen_as.astype(np.int64))
        self.legal = core.xp.asarray(table.legal[: table.states])
        # An episode's last state may have no action. Any is taken there, since the next step only starts again.
        allowed = table.legal[: table.states] | ~table.legal[: table.states].any(axis=1, keepdims=True)
        if not allowed.all():
            self._masks = core.xp.asarray(allowed.astype(np.int8))
        return core

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Start an episode in every environment.

        Args:
            seed: The seed of all their random streams.
            options: Must be empty.

        Returns:
            The observations, and the info.

        Example:
            >>> envs = VectorEnv("FrozenLake-v1", 3, device="cpu")
            >>> envs.reset(seed=0)[0].tolist()
            [0, 0, 0]
        """
        if options:
            raise InputError(f"options is {options}, but reset takes none.")
        super().reset(seed=seed)
        with self._stream:
            self._core.seed(generator_states(self.np_random.integers(2**63, size=self.num_envs, dtype=np.uint64)))
            self._started = True
            observations, *_, info = self._advance(None)
        return observations, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Step every environment. One whose episode ended on the last step starts again, as is Gymnasium's default.

        Args:
            actions: An integer for each environment, as an array of NumPy, CuPy, PyTorch or JAX. An illegal one raises;
                on a GPU it gives a NaN reward, and raises at a later step.

        Returns:
            The observations, rewards, terminations and truncations, and the info.

        Example:
            >>> envs = VectorEnv("FrozenLake-v1", 3, device="cpu")
            >>> _ = envs.reset(seed=0)
            >>> envs.step([0, 1, 2])[1].tolist()
            [0.0, 0.0, 0.0]
        """
        if not self._started:
            raise gymnasium.error.ResetNeeded("call reset before step")
        with self._stream:
            return self._advance(self._checked(actions))

    def _advance(self, actions: Any) -> Any:
        stepped = self._core.step(actions)
        if self._masks is not None:
            observations, *_, info = stepped
            info["action_mask"] = self._masks[observations]
        return stepped

    def _checked(self, actions: Any) -> Any:
        """The actions as an array of the device's own kind."""
        xp = self._core.xp
        if not isinstance(actions, xp.ndarray):
            on_gpu = self.device == "cuda" and hasattr(actions, "__dlpack__") and actions.__dlpack_device__()[0] == 2
            actions = xp.from_dlpack(actions) if on_gpu else xp.asarray(actions)
        if actions.shape != (self.num_envs,) or actions.dtype.kind not in "iu":
            raise InputError(
                f"actions is {actions.dtype} shaped {actions.shape}, but must be {self.num_envs} integers."
            )
        if self.device == "cuda":
            self._stream.check_actions(actions)
        return actions
