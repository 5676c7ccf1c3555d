"""Training in this process, on one device."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing

from analysis.wording import counted
from gpu_core import InputError
from gpu_core.engine import count_cores, open_device
from sweeps.environments import Environment
from sweeps.errors import SweepError
from sweeps.execution.executor import Executor
from sweeps.execution.pack_run import PackProgress, PackRun, Update
from sweeps.execution.packing import Pack, Packer
from sweeps.execution.placement import Placement

MOST_FAILURES = 3


class LocalExecutor(Executor):
    name = "local"
    workers = 1

    def __init__(self, placement: Placement, environments: Sequence[Environment]) -> None:
        self.save_seconds = placement.checkpoint_seconds
        self.environments = environments
        self.backend = open_device(placement.device)
        self.backend.free_bytes()  # finds a busy or full GPU before anything is written
        self.device = self.backend.kind
        self.hardware = self.backend.name
        self.remark = f" (no GPU: {self.backend.why_not_cuda})" if self.backend.why_not_cuda else ""
        threads = count_cores() if self.device == "cpu" else 1
        self.packer = Packer(environments, self.device, placement.pack_size, threads, self.backend.capacity)

    def _train(self, pack: Pack, is_stopping: Callable[[], bool]) -> Iterator[Update]:
        progress = PackProgress(pack)
        environment = self.environments[pack.environment]
        run = PackRun(
            pack, progress.remaining, environment.loaded, environment.protocol, self.backend, self.save_seconds
        )
        with closing(run):
            is_last = False
            while not (run.is_finished or is_last):
                try:
                    run.train(0)
                except Exception:
                    yield progress.update(run.report(is_last=True))  # the agents that did finish are kept
                    raise
                is_last = is_stopping()
                yield progress.update(run.report(is_last))
        self.packer.note(pack, run.seconds)

    def run(self, wanted: Sequence[Pack], is_stopping: Callable[[], bool]) -> Generator[Update, None, None]:
        self.packer.begin(wanted)
        failures: list[Exception] = []
        while self.packer.waiting and len(failures) < MOST_FAILURES and not is_stopping():
            try:
                yield from self._train(self.packer.next(1), is_stopping)
            except InputError:  # a fault in the user's own code, which other packs would only repeat
                raise
            except Exception as error:  # the other packs may still train, and are then kept
                failures.append(error)
        if failures:
            cause = f"{type(failures[0]).__name__}: {failures[0]}"
            raise SweepError(f"{counted(len(failures), 'pack')} failed. {cause}") from failures[0]

    def close(self) -> None:
        pass
