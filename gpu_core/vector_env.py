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
from gpu_core.backends.vector_devices import VECTOR_DEVICES
from gpu_core.environments.kinds import traits_of
from gpu_core.environments.loading import load_with_warnings
from gpu_core.errors import InputError
from gpu_core.validation import Number

NUM_ENVS = Number(1, 2**26, integer=True)
DLPACK_CUDA = 2  # DLPack's number for a CUDA device


class VectorEnv(gymnasium.vector.VectorEnv):
    """Many copies of an environment, as a Gymnasium vector environment.

    Arrays are CuPy's on a GPU and NumPy's on the CPU, with the same values for a seed. Where an action may be illegal,
    the info has `action_mask`, of int8. For a table, `legal` is [state, action]. A simulator's observations are flat,
    and on a GPU those of over 64 numbers are in column-major order. It stays on the GPU that it was made on, and steps
    on CuPy's current stream there.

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
        loaded = load_with_warnings(env)
        self.num_envs = NUM_ENVS.check("num_envs", num_envs)
        self.device = open_device(device).kind
        self._started = False
        self._stream: Any = nullcontext()
        if self.device == "cuda":
            self._stream = CallersStream()
            # CuPy would hand this one's memory to another stream while a last step was still writing to it.
            weakref.finalize(self, self._stream.wait).atexit = False

        self._copies = traits_of(loaded).vector(self.num_envs, VECTOR_DEVICES[self.device])
        for name, value in self._copies.attributes.items():
            setattr(self, name, value)
        self.single_observation_space = self._copies.observation_space
        self.single_action_space = gymnasium.spaces.Discrete(self._copies.action_count)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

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
        streams = generator_states(self.np_random.integers(2**63, size=self.num_envs, dtype=np.uint64))
        with self._stream:
            self._copies.seed(streams)
            self._started = True
            observations, *_, info = self._copies.step(None)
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
            return self._copies.step(self._checked(actions))

    def _checked(self, actions: Any) -> Any:
        """Return the actions as an array of the device's own kind."""
        xp = self._copies.xp
        if not isinstance(actions, xp.ndarray):
            is_on_gpu = self.device == "cuda" and _is_on_gpu(actions)
            actions = xp.from_dlpack(actions) if is_on_gpu else xp.asarray(actions)
        if actions.shape != (self.num_envs,) or actions.dtype.kind not in "iu":
            raise InputError(
                f"actions is {actions.dtype} shaped {actions.shape}, but must be {self.num_envs} integers."
            )
        if self.device == "cuda":
            self._stream.check_actions(actions)
        return actions


def _is_on_gpu(array: Any) -> bool:
    """Say whether it is another library's array in a GPU's memory, which CuPy can then use where it lies."""
    if not hasattr(array, "__dlpack__"):
        return False
    device_type, _ = array.__dlpack_device__()
    return bool(device_type == DLPACK_CUDA)
