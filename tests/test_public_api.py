"""A program written against an earlier release keeps working. Never edit the fixture; add one for a new release."""

import doctest
import inspect
import json
import re
from pathlib import Path

import numpy as np
import pytest

import analysis
import gpu_core
import sweeps
from gpu_core.environments.keys import KEYS as ENV_KEYS
from gpu_core.environments.tables.sources.builtin import BUILT_IN
from gpu_core.environments.tasks import METRICS
from gpu_core.parameters import PARAMETERS
from sweeps.cli.commands import app
from sweeps.spec import parameter_values, sweep
from tests.support.commands import ROOT, run
from tests.support.public_api import arguments_of, command_flags, python_names

RELEASES = {
    file: json.loads((ROOT / "tests/fixtures" / file).read_text()) for file in ("api-0.1.0.json", "3c027de/api.json")
}
PUBLIC = {
    f"{each.__name__}.{name}": getattr(each, name) for each in (gpu_core, analysis, sweeps) for name in each.__all__
}


def released_in(section):
    return [(release, name) for release, api in RELEASES.items() for name in api[section]]


@pytest.mark.parametrize(("release", "name"), released_in("python"))
def test_a_released_name_takes_its_arguments_and_needs_no_more(release, name):
    before, now = RELEASES[release]["python"][name], python_names()[name]
    if before is None:
        return
    assert now[: len(before)] == before
    assert all(default is not None or kind.startswith("VAR") for _, kind, default in now[len(before) :])


@pytest.mark.parametrize("api", RELEASES.values(), ids=RELEASES)
def test_released_commands_flags_and_keys_are_kept(api):
    keys = {"sweep": sweep.KEYS, "env": ENV_KEYS, "values": parameter_values.KEYS}
    keys |= {"metrics": METRICS, "environments": BUILT_IN}
    for released, now in ((api["commands"], command_flags(app)), (api["keys"], keys)):
        assert {name: set(words) - set(now[name]) for name, words in released.items()} == {
            name: set() for name in released
        }


@pytest.mark.parametrize(("release", "name"), released_in("parameters"))
def test_a_released_parameter_keeps_its_default_and_its_values(release, name):
    before, now = RELEASES[release]["parameters"][name], PARAMETERS[name]
    for_dqn = before["default"] if before["dqn_default"] is None else before["dqn_default"]
    defaults = now.as_given(np.array([now.default, now.own_defaults.get("dqn", now.default)]))
    assert defaults.tolist() == [before["default"], for_dqn]
    values = before.get("names") or [before["low"], before["high"]]
    assert now.as_given(now.allowed.column(name, values)).tolist() == values


def documented():
    """Every public function, class and method."""
    found = dict(PUBLIC)
    for name, kind in PUBLIC.items():
        for member in vars(kind) if inspect.isclass(kind) else ():
            if (
                not member.startswith("_")
                and inspect.isroutine(method := getattr(kind, member))
                and hasattr(method, "__code__")
            ):
                found[f"{name}.{member}"] = method
    return found


@pytest.fixture(scope="module")
def sweeps_for_examples(tmp_path_factory):
    grid = {"steps": 20_000, "seeds": 16, "confirm": True, "parameters": {"alpha": [0.1, 0.5], "epsilon": [0.1, 1.0]}}
    several = grid | {"env": ["FrozenLake-v1", "DynaMaze"], "confirm": False}
    grouped = several | {"steps": 2000, "group_by": "epsilon", "parameters": {"epsilon": [0.1, 1.0]}}
    return {
        "results": run(grid, tmp_path_factory.mktemp("one")),
        "several": run(several, tmp_path_factory.mktemp("two")),
        "grouped": run(grouped, tmp_path_factory.mktemp("grouped")),
    }


@pytest.mark.parametrize("name", documented())
def test_a_public_name_has_its_arguments_and_an_example_that_runs(name, sweeps_for_examples):
    value = documented()[name]
    text = inspect.getdoc(value)
    if not (inspect.isclass(value) and issubclass(value, Exception)):
        names = [each for each, *_ in arguments_of(value) if each != "self"]
        assert [each for each in names if not re.search(rf"(?m)^ +(\w+, )*{each}(, \w+)*:", text)] == []
    assert inspect.isclass(value) or "Returns:" in text
    scope = {"analysis": analysis, "gpu_core": gpu_core, "sweeps": sweeps, **sweeps_for_examples}
    scope |= vars(inspect.getmodule(value)) | {each.rpartition(".")[2]: found for each, found in PUBLIC.items()}
    example = doctest.DocTestParser().get_doctest(text, scope | sweeps_for_examples, name, None, None)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert outcome.attempted and not outcome.failed


def test_every_public_name_is_in_the_manual():
    page = (ROOT / "docs/reference/python-api.md").read_text()
    assert [name for name in documented() if not re.search(rf"\b{name.rpartition('.')[2]}\b", page)] == []


def sources(*packages):
    return {
        path.relative_to(ROOT).as_posix(): path.read_text() for each in packages for path in (ROOT / each).rglob("*.py")
    }


def test_one_module_names_the_files_of_a_results_folder():
    names = r"""["'][^"'\s]*(summary\.json|protocol\.json|\.parquet|report\.html|sweep\.yaml|winner-|environment-)"""
    code = {path: re.sub(r'(?s)""".*?"""', "", text) for path, text in sources("sweeps", "analysis").items()}
    assert [path for path, text in code.items() if re.search(names, text)] == ["analysis/format/folder.py"]


def test_one_module_uses_rays_private_names():
    using = [path for path, text in sources("sweeps").items() if re.search(r"\bray(\.\w+)*\._\w", text)]
    assert using == [Path("sweeps/execution/ray_private.py").as_posix()]
