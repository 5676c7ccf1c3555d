"""What the kinds of experience that train a network share."""

from abc import abstractmethod
from dataclasses import dataclass

from gpu_core.agents.experience.base import Experience
from gpu_core.agents.values.network.costs import cpu_seconds
from gpu_core.agents.values.network.layout import NetworkLayout, Room
from gpu_core.parameters import Columns
from gpu_core.validation import Array

SECONDS_PER_UPDATE = 5e-9  # of a table, on one CPU core


@dataclass(frozen=True)
class NetworkExperience(Experience):
    layout: NetworkLayout  # which has its room too, since the GPU keeps what fits on the chip
    width = 64

    @classmethod
    @abstractmethod
    def room_for(cls, columns: Columns) -> Room:
        pass

    @abstractmethod
    def batches_per_step(self, columns: Columns) -> Array:
        """Return each setting's steps of Adam, for each step of its budget."""

    def updates_per_step(self, columns: Columns, online_updates: int) -> int:
        return int(cpu_seconds(self.layout, float(self.batches_per_step(columns).max())) / SECONDS_PER_UPDATE)
