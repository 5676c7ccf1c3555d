"""What `train`, `Population` and `train_in_python` are given, checked and made into tasks."""

from gpu_core.inputs.checks import SEED, check_learners, check_parameters, check_seeds
from gpu_core.inputs.variants import Tasks

__all__ = ["SEED", "Tasks", "check_learners", "check_parameters", "check_seeds"]
