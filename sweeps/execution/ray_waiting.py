"""Saying that a sweep has no worker. Tune itself would wait for one for ever, in silence."""

import time
from collections.abc import Callable

import ray

from analysis.wording import counted

PATIENCE_SECONDS = 20  # a worker may take this long to start
REMINDER_SECONDS = 60


class WaitingNotice:
    """Says what a sweep waits for. Each trial needs this `share` of the `resource`, which is "CPU" or "GPU"."""

    def __init__(self, resource: str, share: float, say: Callable[[str], None]) -> None:

        self.resource = resource
        self.share = share
        self.say = say
        self.restart()

    def restart(self) -> None:
        """Notes that the sweep has a worker now, or needs none."""
        self.waiting_since = time.monotonic()
        self.next_notice = self.waiting_since + PATIENCE_SECONDS

    def before_first_trial(self) -> None:
        """Give notice at once if the cluster is full. The sweep has asked for nothing yet, so another job has it."""
        if ray.available_resources().get(self.resource, 0) < self.share:
            self._give_notice("")

    def still_waiting(self) -> None:
        now = time.monotonic()
        if now >= self.next_notice:
            self._give_notice(f" ({now - self.waiting_since:,.0f} s so far)")

    def _give_notice(self, so_far: str) -> None:
        total = int(ray.cluster_resources().get(self.resource, 0))
        free = ray.available_resources().get(self.resource, 0)
        if total:
            cause = f"The Ray cluster has {counted(total, self.resource)}, with {free:g} free."
        else:
            cause = f"The Ray cluster has no {self.resource}, so the sweep goes on when a node with one joins."
        self.say(f"for a worker with {self.share:g} {self.resource}{so_far}. {cause}")
        self.next_notice = time.monotonic() + REMINDER_SECONDS
