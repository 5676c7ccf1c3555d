"""A fixture for tests that load many simulators. A test file has it for all its tests by importing it."""

import pytest

from gpu_core.environments.simulators import describing, stepping
from gpu_core.environments.simulators.checking import first_check


@pytest.fixture(autouse=True)
def with_short_checks(monkeypatch):
    """Loading plays a few hundred steps, and not thousands."""
    monkeypatch.setattr(describing, "UNDECLARED_STEPS", 200)
    monkeypatch.setattr(first_check, "STEPS", 200)
    monkeypatch.setattr(first_check, "SEARCH_RUNS", 100)
    monkeypatch.setitem(stepping.RANDOM_STEPS, "compiled", 100)
    monkeypatch.setitem(stepping.RANDOM_STEPS, "python", 100)
