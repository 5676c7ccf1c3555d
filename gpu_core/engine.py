"""What `sweeps` needs of this package, beside its public names, `parameters`, `metrics` and `validation`.

These names are not public, and may change with any release.
"""

from gpu_core.backends.batches import bytes_per_agent, reward_unit, shape_of
from gpu_core.backends.devices import DEVICES, count_gpus, open_device
from gpu_core.backends.job import Task
from gpu_core.backends.streams import mix
from gpu_core.environments.loading import check_keys, is_bare_table
from gpu_core.environments.tables.horizon import HORIZON
from gpu_core.environments.tables.policies import greedy_policy, share_never_ending
from gpu_core.errors import DeviceError
from gpu_core.learners.schedules import schedule_value, time_to_floor
from gpu_core.protocol import BUDGET, PHASES, POINTS, RANDOM_SEED, SEEDS, Protocol, least_reaching
from gpu_core.text import read_text
from gpu_core.training import train_settings
from gpu_core.training_result import pool_curves
from gpu_core.user_learners import UserLearners
from gpu_core.version import CORE_VERSION, VERSION

__all__ = [
    "BUDGET",
    "CORE_VERSION",
    "DEVICES",
    "HORIZON",
    "PHASES",
    "POINTS",
    "RANDOM_SEED",
    "SEEDS",
    "VERSION",
    "DeviceError",
    "Protocol",
    "Task",
    "UserLearners",
    "bytes_per_agent",
    "check_keys",
    "count_gpus",
    "greedy_policy",
    "is_bare_table",
    "least_reaching",
    "mix",
    "open_device",
    "pool_curves",
    "read_text",
    "reward_unit",
    "schedule_value",
    "shape_of",
    "share_never_ending",
    "time_to_floor",
    "train_settings",
]
