"""A translation leaves the collector of cycles as it found it."""

import gc

import pytest

from gpu_core.compiler.frontend.objects.interpreter import run_quickly

pytestmark = pytest.mark.quick


def test_the_collector_runs_again_after_a_failure():
    with pytest.raises(ZeroDivisionError):
        run_quickly(lambda: 1 / 0)
    assert gc.isenabled()


def test_a_collector_that_was_off_stays_off():
    gc.disable()
    try:
        assert run_quickly(lambda: 7) == 7
        assert not gc.isenabled()
    finally:
        gc.enable()
