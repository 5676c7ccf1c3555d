"""One sweep at a time on an object store's address.

pyarrow has no write that fails where a file exists, but S3, GCS and Azure all list a file as soon as it is written.
So a sweep writes a claim of its own and then lists the claims: of two that do so at once, at least one sees the other.
The holder writes its claim again every few seconds. One that has not been written for LAPSE_SECONDS is taken over.
"""

import hashlib
import random
import re
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import filelock
from pyarrow import fs

from analysis.object_store import CLAIM_PREFIX, Mirror
from gpu_core import InputError

RENEWAL_SECONDS, LAPSE_SECONDS = 3.0, 20.0
PARTING_SECONDS = 2  # for the claim's removal. One that is left lapses
# A claim's name has its generation, which is one more than that of any claim that it took over, and its owner.
CLAIM = re.compile(rf"{CLAIM_PREFIX}(\d+)-(\w+)")


def _generation(name: str) -> int:
    """Returns -1 for a file that was written only to read the store's clock."""
    claim = CLAIM.fullmatch(name)
    return int(claim[1]) if claim else -1


class Lease:
    def __init__(self, mirror: Mirror) -> None:
        self.mirror = mirror
        self.place = mirror.key(mirror.folder.store)
        self.name = ""
        self.confirmed = 0.0  # by the wall clock, which goes on while a machine sleeps
        self.is_lost = False
        self.ending = threading.Event()

    @contextmanager
    def held(self, say: Callable[[str], None]) -> Iterator[None]:
        """Hold the address, or raise InputError where a live sweep has it. `say` is told of any wait."""
        beside = self.mirror.folder.path.parent
        beside.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(beside / ".lock", blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise self._refusal() from None
        renewing = threading.Thread(target=self._keep, daemon=True)
        try:
            self._take(self._owner(), say)
            renewing.start()
            yield
        finally:
            self.ending.set()
            if renewing.is_alive():
                renewing.join(PARTING_SECONDS)
            lock.release()

    def _refusal(self) -> InputError:
        return InputError(
            f"out is {self.mirror.address}, which another qsweep is using. Wait, or choose another address."
        )

    def _owner(self) -> str:
        """Return a name that is the same for each sweep that works in this local folder, as only one can at a time."""
        path = self.mirror.folder.path.parent / ".owner"
        if not path.exists():
            path.write_text(uuid.uuid4().hex)
        # A cache may have been copied, or be shared by machines that do not see each other's locks.
        return hashlib.sha256(f"{path.read_text()} {path} {socket.gethostname()}".encode()).hexdigest()[:32]

    def _list(self) -> dict[str, float]:
        """Returns when each claim was last written, by the store's clock."""
        selector = fs.FileSelector(self.place, allow_not_found=True)
        files = self.mirror.call(lambda: self.mirror.filesystem.get_file_info(selector))
        return {file.base_name: file.mtime_ns / 1e9 for file in files if file.base_name.startswith(CLAIM_PREFIX)}

    def _write(self, name: str) -> None:
        self.mirror.call(lambda: self.mirror.filesystem.open_output_stream(f"{self.place}/{name}").close())

    def _remove(self, name: str) -> None:
        with suppress(OSError):  # another has removed it, or else it lapses
            self.mirror.call(lambda: self.mirror.filesystem.delete_file(f"{self.place}/{name}"))

    def _take(self, owner: str, say: Callable[[str], None]) -> None:
        while True:
            lapsed = self._wait_for_lapse(owner, say)
            self.name = f"{CLAIM_PREFIX}{max(map(_generation, lapsed), default=-1) + 1}-{owner}"
            self.confirmed = time.time()
            self._write(self.name)
            others = {name: written for name, written in self._list().items() if name != self.name}
            if all(lapsed.get(name) == written or _generation(name) < 0 for name, written in others.items()):
                for name in lapsed:
                    self._remove(name)
                return
            # Another came at the same moment, and may give way too. The first to come back has the address.
            self._remove(self.name)
            time.sleep(random.SystemRandom().uniform(0, RENEWAL_SECONDS))

    def _wait_for_lapse(self, owner: str, say: Callable[[str], None]) -> dict[str, float]:
        """Returns the claims that are there, once all have lapsed. One that is renewed meanwhile is a live sweep's."""

        def of_others(claims: dict[str, float]) -> dict[str, float]:
            # With the local lock held, a claim of this owner's can only be a dead sweep's.
            return {name: claims[name] for name in claims if _generation(name) >= 0 and not name.endswith(owner)}

        claims = self._list()
        first = of_others(claims)
        if not first:
            return claims
        # The store's clock may differ from this machine's.
        clock = f"{CLAIM_PREFIX}clock-{owner}"
        self._write(clock)
        now = self._list().get(clock, max(first.values()))
        self._remove(clock)
        remaining = min(LAPSE_SECONDS, max(first.values()) + LAPSE_SECONDS - now)
        if remaining > 0:
            say(f"up to {remaining:.0f} s, to see whether the last sweep on {self.mirror.address} is still running")
        deadline = time.monotonic() + remaining
        while True:
            claims = self._list()
            if not of_others(claims).items() <= first.items():
                raise self._refusal()
            if not of_others(claims) or time.monotonic() >= deadline:
                return claims
            time.sleep(RENEWAL_SECONDS / 6)

    def _is_held(self) -> bool:
        claims = self._list()
        if self.name not in claims or max(map(_generation, claims)) > _generation(self.name):
            self.is_lost = True
        return not self.is_lost

    def _renew(self) -> None:
        # It looks first, so as not to revive a claim that was taken over, and after, in case that has just begun.
        started = time.time()
        if self._is_held() and not self.ending.is_set():
            self._write(self.name)
            if self._is_held():
                self.confirmed = started

    def _keep(self) -> None:
        while not self.ending.wait(RENEWAL_SECONDS) and not self.is_lost:
            with suppress(OSError):  # the store may be back in time, and if not the next upload says so
                self._renew()
        self._remove(self.name)

    def confirm(self, afresh: bool = False) -> None:
        """Raise OSError if the claim is lost. Call it before each write.

        Unless `afresh`, it asks the store only where the claim may be about to lapse.
        """
        if not self.is_lost and (afresh or not 0 <= time.time() - self.confirmed < LAPSE_SECONDS / 2):
            self._renew()
        if self.is_lost:
            raise OSError(
                f"this sweep has lost its claim on {self.mirror.address}, and writes no more there. Another takes an "
                f"address over from one that is silent for {LAPSE_SECONDS:.0f} s."
            )
