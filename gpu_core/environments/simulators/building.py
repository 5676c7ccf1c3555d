"""From an environment with `reset` and `step` to a `Simulator`: compiled if it can be, and else stepped."""

from collections.abc import Hashable
from dataclasses import replace

from gpu_core.compiler.frontend.objects.methods import Declined
from gpu_core.compiler.frontend.objects.room import Room
from gpu_core.environments.adapter import layers_of
from gpu_core.environments.simulators.bounds import bounds_over
from gpu_core.environments.simulators.classic_control import CLASSES
from gpu_core.environments.simulators.compiled import compiled
from gpu_core.environments.simulators.compiling import Compiler
from gpu_core.environments.simulators.describing import describe
from gpu_core.environments.simulators.identity.digest import digest_of
from gpu_core.environments.simulators.identity.probe import probe
from gpu_core.environments.simulators.identity.stepped import code_and_data_of
from gpu_core.environments.simulators.lasting.suspicion import seed_restarts
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.simulator_code import SimulatorCode
from gpu_core.environments.simulators.source import Options, Source
from gpu_core.errors import InputError

# Gymnasium's classic control takes these too, and they have no bearing on its dynamics.
IGNORED_KWARGS = ("render_mode", "max_episode_steps")

_built_in_code: dict[Hashable, SimulatorCode] = {}


def simulator_from(source: Source, options: Options, disagreement: str | None = None) -> Simulator:
    """Describe an environment, and compile it if that is possible and wanted.

    Args:
        source: The environment.
        options: The keys under `env`.
        disagreement: How its `step` differs from its table, if it does. It is then compiled only if `options` insist.
    """
    unwrapped = layers_of(source.env)[-1]
    spec = getattr(source.env, "spec", None)
    name = getattr(spec, "id", None) or type(unwrapped).__name__
    try:
        if name in CLASSES and source.env.observation_space is unwrapped.observation_space:
            options = {**options, "bounds": bounds_over(CLASSES[name].bounds, options.get("bounds"))}
        if options.get("id") in CLASSES and options.get("compile") is not False:
            return _built_in(source, name, options)
        return _from_class(source, name, options, disagreement)
    except InputError as error:
        if str(error).startswith(f"env {name}"):
            raise
        cause = f"{disagreement} So it must be stepped, but" if disagreement else f"env {name}:"
        raise InputError(f"{cause} {error}") from error.__cause__


def _built_in(source: Source, name: str, options: Options) -> Simulator:
    """Return a simulator whose code is compiled from our own class, and which is known by its name and arguments.

    Where Python plays it, as for a baseline, it plays Gymnasium's class.
    """
    options = {**options, "precision": options.get("precision") or 32}
    simulator = describe(source, name, options)
    given = source.kwargs or {}
    # Each argument's default is 0 or False, so one that is given as such names the same simulator.
    kwargs = {key: float(value) for key, value in given.items() if key not in IGNORED_KWARGS and value}
    arguments = tuple(sorted(kwargs.items()))
    key = name, arguments, simulator.precision, simulator.action_values
    if key not in _built_in_code:
        _built_in_code[key] = Compiler(simulator, CLASSES[name](**kwargs)).compile()
    simulator = replace(simulator, code=_built_in_code[key])
    return replace(simulator, digest=digest_of(simulator, name, arguments))


def _from_class(source: Source, name: str, options: Options, disagreement: str | None) -> Simulator:
    simulator = describe(source, name, options)
    with source.construction.files.recording():
        seeds_once = seed_restarts(simulator)
    if seeds_once:  # its first steps then went through one episode again and again, and showed too little
        simulator = describe(source, name, options, seeds_once=True)

    wanted = options.get("compile", "auto")
    must_compile = wanted is True
    may_compile = wanted == "auto" and not disagreement
    if not (must_compile or may_compile):
        return _stepped(simulator, source, disagreement or "env.compile is false.")
    try:
        return compiled(simulator, Room())
    except Declined as declined:
        if must_compile:
            raise InputError(f"env.compile is true, but it cannot be compiled. {declined}") from None
        why_stepped = str(declined)
    return _stepped(simulator, source, why_stepped)


def _stepped(simulator: Simulator, source: Source, why: str) -> Simulator:
    """Return the simulator as one that Python steps, which is known by its code, its data and its play."""
    if simulator.precision == 32:
        raise InputError(f"env.precision is 32, which only compiled code can have, and it is stepped in Python: {why}")
    simulator = replace(simulator, why_stepped=why)
    with source.construction.files.recording():
        played = probe(simulator)
    is_repeatable = probe(simulator) == played
    if not is_repeatable:
        played = []  # or it would have another digest each time
        caveat = (
            f"{simulator.name} plays differently on the same seed, so its agents cannot be replayed. Draw from "
            "self.np_random, np.random or random, and keep all state in the instance."
        )
        simulator = replace(simulator, caveats=simulator.caveats | {"not_repeatable": caveat})
    return replace(simulator, digest=digest_of(simulator, code_and_data_of(simulator, source), played))
