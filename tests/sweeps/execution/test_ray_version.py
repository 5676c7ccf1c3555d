"""Ray is capped at the last version whose private names are tested. Nothing here starts Ray."""

import inspect
import tomllib
from importlib import import_module, metadata

from packaging.requirements import Requirement

from sweeps.execution.ray_private import LAST_TESTED_RAY
from tests.support.commands import ROOT


def required_ray():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    [ray] = [requirement for requirement in map(Requirement, dependencies) if requirement.name == "ray"]
    return ray.specifier


def test_the_cap_is_the_last_tested_version():
    major, minor = LAST_TESTED_RAY
    assert f"{major}.{minor}.99" in required_ray()
    assert f"{major}.{minor + 1}.0" not in required_ray()


def test_the_ray_under_test_is_one_that_users_can_get():
    assert metadata.version("ray") in required_ray()


def test_tune_looks_up_its_count_of_callbacks_where_we_replace_it():
    from ray.air._internal import usage

    tune = import_module("ray.tune.tune")
    assert tune.air_usage is usage
    assert "air_usage.tag_callbacks(" in inspect.getsource(tune)
