"""Where agents train, when that is not where they are scored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gpu_core.errors import InputError
from gpu_core.parameters import Columns

Choice = tuple[float | str, ...]  # a value for each `env_` parameter, as their columns hold it


@dataclass(frozen=True)
class TrainedIn:
    """The environment that scores agents holds this. All of these have its kind, its observations and its actions.

    Attributes:
        usual: The one for settings that make no choice.
        names: The parameters by which a setting chooses another.
        by_choice: Those others.
    """

    usual: Any
    names: tuple[str, ...] = ()
    by_choice: Mapping[Choice, Any] = field(default_factory=dict)

    def for_setting(self, setting: Mapping[str, Any]) -> Any:
        """Return the environment of a setting, which gives one value for each parameter."""
        if not any(name in setting for name in self.names):
            return self.usual
        choice = tuple(setting[name] for name in self.names)
        if choice not in self.by_choice:
            values = " ".join(f"{name}={setting[name]}" for name in self.names)
            raise InputError(f"the search chose {values}, which is not among the values under parameters.")
        return self.by_choice[choice]

    @property
    def environments(self) -> list[Any]:
        return [self.usual, *self.by_choice.values()]

    @property
    def used(self) -> list[Any]:
        """Those in which some setting trains."""
        return list(self.by_choice.values()) or [self.usual]

    def with_each(self, change: Callable[[Any], Any]) -> "TrainedIn":
        by_choice = {choice: change(env) for choice, env in self.by_choice.items()}
        return TrainedIn(change(self.usual), self.names, by_choice)


def training_environment(env: Any, columns: Columns) -> Any:
    """Return the environment in which the first setting trains, where `env` scores it."""
    if env.trained_in is None:
        return env
    setting = {name: columns[name][0].item() for name in env.trained_in.names if name in columns}
    return env.trained_in.for_setting(setting)
