"""What the loader hands over to be made into a simulator."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from gpu_core.environments.simulators.identity.construction import Construction

# The keys under `env` in a sweep's file, with their values as the user gave them.
Options = Mapping[str, Any]


@dataclass(frozen=True)
class Source:
    """An environment as it was built, and where it came from."""

    env: Any
    folder: Path
    construction: Construction
    kwargs: dict[str, Any] | None = None  # None where it was given ready made
    modules: Mapping[str, ModuleType] = field(default_factory=dict)  # the user's own
