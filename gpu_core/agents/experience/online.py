"""Learning from each transition as it comes."""

from dataclasses import dataclass

from gpu_core.agents.experience.base import Experience, Stepper
from gpu_core.agents.options import LearnerOptions
from gpu_core.agents.values.base import LaidOut
from gpu_core.parameters import Columns


@dataclass(frozen=True)
class Online(Experience):
    allows_summaries = True

    def lay_out(self, laid_out: LaidOut, options: LearnerOptions) -> Stepper:
        return Stepper(laid_out.agent)

    def updates_per_step(self, columns: Columns, online_updates: int) -> int:
        return online_updates
