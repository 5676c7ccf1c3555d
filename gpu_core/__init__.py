"""What an agent does: environments, exact values, and `train` on a CUDA GPU or the CPU."""

from gpu_core.environments.arrays import table_from_arrays
from gpu_core.environments.functions import table_from_function
from gpu_core.environments.loading import load_environment
from gpu_core.environments.solving import Solution, solve
from gpu_core.environments.table import Table
from gpu_core.errors import InputError
from gpu_core.outputs import Curve, Training
from gpu_core.training import train

__all__ = [
    "Curve",
    "InputError",
    "Solution",
    "Table",
    "Training",
    "load_environment",
    "solve",
    "table_from_arrays",
    "table_from_function",
    "train",
]
