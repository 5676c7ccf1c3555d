"""Which agents to train and where: the sweep file, search, executors, the results folder and MLflow."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sweeps.runner import run
    from sweeps.tune_trainable import trainable
    from sweeps.watching import watch

__all__ = ["run", "trainable", "watch"]


def __getattr__(name: str) -> Any:
    # Imported when first used, so that `qsweep --help` and Ray's workers start quickly.
    if name == "run":
        from sweeps.runner import run

        return run
    if name == "trainable":
        from sweeps.tune_trainable import trainable

        return trainable
    if name == "watch":
        from sweeps.watching import watch

        return watch
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
