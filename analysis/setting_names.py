"""Settings and groups, named as people read them."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from analysis.results import Results
from analysis.wording import parameter_value

DEFAULT_SETTING = "the default setting"


def _own_defaults(declared: Mapping[str, Any]) -> Mapping[Any, Any]:
    """Return a parameter's defaults for the algorithms that have their own. An older folder has only DQN's."""
    if declared.get("dqn_default") is not None:
        return dict.fromkeys(("dqn", "double_dqn"), declared["dqn_default"])
    return declared.get("own_defaults", {})


def _is_telling(results: Results, name: str, values: Mapping[str, Any]) -> bool:
    """Say whether a parameter's value belongs in its setting's name.

    A value at its default says nothing, unless it is one of several that the sweep lists for such a setting.
    """
    declared = results.summary["declarations"]["parameters"][name]
    default = _own_defaults(declared).get(values.get("algorithm"), declared["default"])
    if name == "algorithm" or values[name] != default:
        return True
    if name not in results.varied:
        return False
    written = results.summary["sweep"]["parameters"]
    blocks = written if isinstance(written, list) else [written]
    given = [block[name] for block in blocks if name in block]
    return not given or any(_may_be(choices, values[name]) for choices in given)


def _may_be(written: Any, value: Any) -> bool:
    if isinstance(written, Mapping):
        return "grid_search" not in written or value in written["grid_search"]
    return value in written if isinstance(written, list) else written in (value, "<sample_from>")


def setting_name(results: Results, values: Mapping[str, Any], names: Sequence[str] | None = None) -> str:
    """Say what sets a setting apart, as in alpha=0.12 gamma=0.99. `names` are shown whatever their values."""
    used = [name for name in names or results.varied or results.parameters if not pd.isna(values.get(name))]
    shown = used if names else [name for name in used if _is_telling(results, name, values)]
    words = (values[name] if name == "algorithm" else f"{name}={parameter_value(values[name])}" for name in shown)
    return " ".join(words) or DEFAULT_SETTING


def group_name(label: Mapping[str, Any]) -> str:
    words = []
    for name, value in label.items():
        if value is None:
            words.append(f"no {name}")
        elif name in ("algorithm", "env"):
            words.append(value)
        else:
            words.append(f"{name}={parameter_value(value)}")
    return " ".join(words)
