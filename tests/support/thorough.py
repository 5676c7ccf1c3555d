"""A pytest plugin for `--thorough`, which adds the tests that CI has no time for."""

from collections import Counter

import pytest


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="also run the tests that are marked thorough")


def pytest_collection_modifyitems(config, items):
    if config.option.thorough:
        return
    kept = []
    left_out = []
    cases_seen = Counter()
    for item in items:
        mark = item.get_closest_marker("thorough")
        test = item.nodeid.partition("[")[0]
        if mark is None or (mark.kwargs and cases_seen[test] % mark.kwargs["but_one_in"] == 0):
            kept.append(item)
        else:
            left_out.append(item)
        cases_seen[test] += 1
    config.hook.pytest_deselected(items=left_out)
    items[:] = kept


def alternating(cases, variants):
    """Cross the cases with the variants. Without `--thorough` every case still runs, but the variants take turns."""
    crossed = []
    for place, case in enumerate(cases):
        for turn, variant in enumerate(variants):
            is_its_turn = place % len(variants) == turn
            crossed.append(pytest.param(case, variant, marks=() if is_its_turn else pytest.mark.thorough))
    return crossed
