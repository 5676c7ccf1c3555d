"""What is shown while a sweep trains, by a clock that the tests move."""

import io
from types import SimpleNamespace

import pytest
from rich.console import Console

from gpu_core.compiler.emit import activity
from sweeps.cli import progress

pytestmark = pytest.mark.quick


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100.0)
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr(progress, "time", clock)
    monkeypatch.setattr(activity, "time", clock)
    return clock


def test_the_time_left_goes_by_neither_reused_agents_nor_compiling(clock):
    printed = io.StringIO()
    with progress.Lines(100, Console(file=printed)) as lines:
        lines.advance(50)
        for seconds in (8, 6):
            lines.show_compiling(True)
            clock.now += seconds
            lines.show_compiling(False)
        for agents in (10, 10, 30):
            clock.now += 2
            lines.advance(agents)
    assert printed.getvalue().splitlines() == [
        "Compiling   kernels, which are kept for the next run",
        "Training     60% after 16.0 s, about 0:00:08 left",
        "Training    100% after 20.0 s",
    ]


def test_the_bar_says_when_it_is_compiling(clock):
    with progress.Bar(10, Console(file=io.StringIO())) as bar:
        [task] = bar.bar.tasks
        bar.advance(0)
        bar.show_compiling(True)
        assert (task.description, task.fields["left"]) == ("Compiling", "")
        bar.show_compiling(False)
        clock.now += 30
        bar.advance(2)
        assert (task.description, task.fields["left"]) == ("Training", "about 0:02:00 left")


def test_only_a_long_stretch_of_compiling_is_noticeable(clock):
    compilation = activity.Activity()
    noticed = []
    for _ in range(3):
        compilation.begin()
        clock.now += 0.2
        compilation.end()
        noticed.append(compilation.is_noticeable)
    clock.now += 1
    assert noticed == [False, False, True] and not compilation.is_noticeable
