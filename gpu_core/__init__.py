"""What an agent does: environments, exact values, and `train` on a CUDA GPU or the CPU."""

from gpu_core.environments.loading import load_environment
from gpu_core.environments.solving import Solution, solve
from gpu_core.environments.table import Table
from gpu_core.errors import InputError
from gpu_core.outputs import Curve, Training
from gpu_core.training import train

__all__ = ["Curve", "InputError", "Solution", "Table", "Training", "load_environment", "solve", "train"]
