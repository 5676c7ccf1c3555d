"""Training in this process, on one device."""

from collections.abc import Callable, Iterator, Sequence

from gpu_core import InputError, Training
from gpu_core.engine import open_device, train_settings
from sweeps.environments import Environment
from sweeps.errors import SweepError
from sweeps.execution import Executor, Placement, packing
from sweeps.execution.packing import Pack

MOST_FAILURES = 3


class LocalExecutor(Executor):
    name, workers = "local", 1

    def __init__(self, placement: Placement, environments: Sequence[Environment]) -> None:
        self.pack_size, self.environments = placement.pack_size, environments
        self.core = open_device(placement.device)
        self.core.free_bytes()  # finds a busy or full GPU before anything is written
        self.device = self.core.kind
        self.hardware = self.core.name
        self.remark = f" (no GPU: {self.core.why_not_cuda})" if self.core.why_not_cuda else ""

    def run(self, wanted: Sequence[Pack], progress: Callable[[float], None]) -> Iterator[tuple[Pack, Training]]:
        wanted = packing.by_variant(wanted)
        usual = (packing.usual_size(each, self.environments, self.device) for each in wanted)
        fitting = (self.core.capacity(each.task(self.environments)) for each in wanted)
        sizes = [self.pack_size or min(pair) for pair in zip(usual, fitting, strict=True)]
        failures: list[Exception] = []
        for pack in packing.cut(wanted, sizes, 1, 1):
            environment = self.environments[pack.environment]
            arguments = (environment.loaded, environment.protocol, pack.settings.columns, pack.phase, pack.seeds)
            try:
                result = train_settings(*arguments, self.core, pack.q_tables, progress)
            except InputError:  # a fault in the user's own code, which other packs would only repeat
                raise
            except Exception as error:  # the other packs may still train, and are then kept
                failures.append(error)
                if len(failures) == MOST_FAILURES:
                    break
            else:
                yield pack, result
        if failures:
            cause = f"{type(failures[0]).__name__}: {failures[0]}"
            raise SweepError(f"{len(failures)} pack{'s' * (len(failures) > 1)} failed. {cause}") from failures[0]

    def close(self) -> None:
        pass
