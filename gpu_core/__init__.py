"""What an agent does: environments, exact values, and `train` on a CUDA GPU or the CPU."""

from typing import TYPE_CHECKING, Any

from gpu_core.compiler.library.primitives import fma
from gpu_core.compiler.library.slopes import stop_gradient
from gpu_core.environments.games.functions import game_from_function
from gpu_core.environments.games.game import Game
from gpu_core.environments.loading import load_environment
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.tables.exact.solving import Solution
from gpu_core.environments.tables.sources.arrays import table_from_arrays
from gpu_core.environments.tables.sources.functions import table_from_function
from gpu_core.environments.tables.table import Table
from gpu_core.errors import InputError
from gpu_core.evaluation import evaluate, solve
from gpu_core.learners.base import Learner
from gpu_core.learners.declarations import Parameter, PerAction, PerAgent, PerState
from gpu_core.learners.deep import Outputs, ReplayLearner, RolloutLearner
from gpu_core.learners.model import Model
from gpu_core.learners.traces import Traces
from gpu_core.population import Population
from gpu_core.python_training import train_in_python
from gpu_core.training import train
from gpu_core.training_result import Curve, Training

if TYPE_CHECKING:
    from gpu_core.vector_env import VectorEnv

__all__ = [
    "Curve",
    "Game",
    "InputError",
    "Learner",
    "Model",
    "Outputs",
    "Parameter",
    "PerAction",
    "PerAgent",
    "PerState",
    "Population",
    "ReplayLearner",
    "RolloutLearner",
    "Simulator",
    "Solution",
    "Table",
    "Traces",
    "Training",
    "VectorEnv",
    "evaluate",
    "fma",
    "game_from_function",
    "load_environment",
    "solve",
    "stop_gradient",
    "table_from_arrays",
    "table_from_function",
    "train",
    "train_in_python",
]


def __getattr__(name: str) -> Any:
    # Imported when first used, since it needs Gymnasium and training does not.
    if name == "VectorEnv":
        from gpu_core.vector_env import VectorEnv

        return VectorEnv
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
