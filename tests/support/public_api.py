"""The public names, signatures, flags and sweep-file keys, as plain data."""

import dataclasses
import inspect

import typer.main

import analysis
import gpu_core
import sweeps


def arguments_of(function):
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def members_of(kind):
    fields = [each.name for each in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    return sorted({*fields, *(name for name in vars(kind) if not name.startswith("_"))})


def python_names():
    """Each with its arguments, or None for what is not called."""
    found = {}
    for package in (gpu_core, analysis, sweeps):
        for name in package.__all__:
            value, path = getattr(package, name), f"{package.__name__}.{name}"
            is_error = inspect.isclass(value) and issubclass(value, Exception)
            found[path] = None if is_error else arguments_of(value)
            for member in members_of(value) if inspect.isclass(value) else ():
                method = getattr(value, member, None)
                is_own = inspect.isfunction(method) or inspect.ismethod(method)
                found[f"{path}.{member}"] = arguments_of(method) if is_own else None
    return found


def command_flags(app):
    return {
        name: sorted(flag for each in command.params for flag in (*each.opts, *each.secondary_opts))
        for name, command in typer.main.get_command(app).commands.items()
    }
