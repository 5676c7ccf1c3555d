"""From an environment with `reset` and `step` to a `Simulator`: compiled if it can be, and else stepped."""

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from gpu_core.compiler.frontend.objects.methods import Declined
from gpu_core.environments.adapter import Adapter, layers_of, time_limit_of, without_plain_wrappers
from gpu_core.environments.seeding import fixed_entropy
from gpu_core.environments.simulators.actions import actions_of
from gpu_core.environments.simulators.checking.first_check import Check
from gpu_core.environments.simulators.classic_control import CLASSES
from gpu_core.environments.simulators.compiling import Compiler, SimulatorCode
from gpu_core.environments.simulators.copies.prototype import Prototype
from gpu_core.environments.simulators.identity import stepped as stepped_identity
from gpu_core.environments.simulators.identity.construction import Construction
from gpu_core.environments.simulators.identity.digest import hashed
from gpu_core.environments.simulators.lasting.in_instructions import lasting_in
from gpu_core.environments.simulators.lasting.suspicion import seed_restarts
from gpu_core.environments.simulators.masks import MaskSurvey
from gpu_core.environments.simulators.normalising.probing import declared_space, with_normalisation
from gpu_core.environments.simulators.observations import bounds_to_paste, observations_of, with_bounds
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.stepping import at_random, random_play, reporting_failures
from gpu_core.environments.tables.table import TIME_LIMIT
from gpu_core.errors import InputError
from gpu_core.validation import refusal

FIRST_STEPS = 200  # that show what its observations and masks are like
UNDECLARED_STEPS = 5_000
_built_in_code: dict[Any, SimulatorCode] = {}


@dataclass(frozen=True)
class Source:
    """An environment as it was built, and where it came from."""

    env: Any
    folder: Path
    construction: Construction
    kwargs: dict[str, Any] | None = None  # None where it was given ready made
    modules: Mapping[str, ModuleType] = field(default_factory=dict)  # the user's own


def _build_bare(build: Callable[[], Any]) -> Any:
    return without_plain_wrappers(build())


def _first_look(simulator: Simulator, masks: MaskSurvey, steps: int) -> list[Any]:
    """Observations as the environment gives them. The survey sees each step."""
    generator, policy, seen, legal = np.random.default_rng(0), at_random(simulator.actions), [], None
    env, age, is_over = Adapter(simulator.prototype.fresh(0)), 0, True
    for step in range(steps):
        if is_over:
            seed = int(generator.integers(2**31))
            with fixed_entropy(seed) if simulator.seeds_once else nullcontext():
                observation, age, is_over = env.reset(None if step and simulator.seeds_once else seed), 0, False
        else:
            action = policy((), legal if legal and any(legal) else None, generator)
            observation, _, terminated, truncated = env.step(copy.copy(simulator.action_values[action]))
            age += 1
            is_over = terminated or truncated or age == simulator.time_limit
        seen += [] if observation is None and is_over else [copy.deepcopy(observation)]
        legal = masks.see(env)
    return seen


def _time_limit(env: Any, bare: Any, options: Mapping[str, Any]) -> int | None:
    if "time_limit" not in options:
        return time_limit_of(env)
    limit = None if options["time_limit"] is None else TIME_LIMIT.check("env.time_limit", options["time_limit"])
    if (inner := time_limit_of(bare)) and (limit is None or limit > inner):
        raise refusal(
            "env.time_limit", limit, f"at most {inner:,}, where a TimeLimit within its wrappers cuts episodes"
        )
    return limit


def _described(source: Source, name: str, options: Mapping[str, Any], seeds_once: bool = False) -> Simulator:
    """All but how it is run."""
    env = without_plain_wrappers(source.env)
    build = None if source.construction.is_made else partial(_build_bare, source.construction.build)
    prototype = Prototype(env, build, source.modules, source.folder, source.construction.luck)
    space, action_space = declared_space(env), getattr(env, "action_space", None)
    values, mask = actions_of(action_space, options.get("actions")), options.get("mask")
    limit = _time_limit(source.env, env, options)
    simulator = Simulator(name, prototype, None, values, False, None, limit, options.get("precision") or 64)  # type: ignore[arg-type]
    simulator = replace(simulator, seeds_once=seeds_once)
    # Taxi's mask only marks the moves that do nothing, which its published results allow.
    is_taxi = any(kind.__name__ == "TaxiEnv" for kind in type(layers_of(env)[-1]).__mro__)
    heeds_masks = not is_taxi if mask is None else mask
    masks = MaskSurvey(action_space, values, heeds_masks)
    with prototype.running(), reporting_failures(name), source.construction.files.recording():
        seen = _first_look(simulator, masks, FIRST_STEPS if space is not None else UNDECLARED_STEPS)
    unseen = f"env.mask is true, but {name} gave no info['action_mask'] at first, and has no action_masks()."
    simulator = replace(
        simulator, heeds_masks=heeds_masks, caveats={"masks_unseen": unseen} if mask and not masks.has_masks else {}
    )
    observations = observations_of(space, seen, masks.form)
    if options.get("bounds") is not None:
        observations = with_bounds(observations, options["bounds"])
    simulator = replace(
        simulator, observations=observations, has_masks=bool(mask or masks.has_masks), mask_form=masks.form
    )
    simulator = with_normalisation(simulator, env)
    if unbounded := [each.name for each in simulator.observations.dimensions if not each.is_bounded]:
        played = np.concatenate([each.observations for each in random_play(simulator)])
        problem = (
            f"has no bounds for {', '.join(unbounded)}, so there is nothing to cut into bins. Give env.bounds. "
            f"These hold {len(played):,} steps of random play, and a good policy may need wider ones. "
            f"{bounds_to_paste(observations, played)}"
        )
        return replace(simulator, bounds_problem=problem)
    return simulator


def _seeding(simulator: Simulator) -> list[str]:
    """What its digest says of how it is seeded."""
    return ["seeded once"] if simulator.seeds_once else []


def _compiled(simulator: Simulator) -> Simulator:
    """Raises Declined."""
    with simulator.prototype.running():
        *wrappers, env = layers_of(simulator.prototype.fresh(0))
        if wrappers:
            raise Declined(f"it has the wrapper {type(wrappers[0]).__name__}, and only time limits are compiled.")
        compiler = Compiler(simulator, env)
        try:
            code = compiler.compile()
            compiled = replace(simulator, code=code, code_keeps=lasting_in(code, [*compiler.methods.slots.values()]))
            compiled = replace(compiled, digest=hashed(compiled, code.digest, *_seeding(simulator)))
        except RecursionError:
            raise Declined(f"{type(env).__name__} holds itself, or something very deep.") from None
        check = Check(compiler)
        check.run(compiled.digest)
    return replace(compiled, check=check)


def _stepped(simulator: Simulator, source: Source, why: str) -> Simulator:
    if simulator.precision == 32:
        raise InputError(f"env.precision is 32, which only compiled code can have, and it is stepped in Python: {why}")
    simulator = replace(simulator, why_stepped=why)
    with source.construction.files.recording():
        probe = stepped_identity.probe(simulator)
    if probe != stepped_identity.probe(simulator):
        probe = []
        caveat = (
            f"{simulator.name} plays differently on the same seed, so its agents cannot be replayed. Draw from "
            "self.np_random, np.random or random, and keep all state in the instance."
        )
        simulator = replace(simulator, caveats=simulator.caveats | {"not_repeatable": caveat})
    code = stepped_identity.of_stepped(simulator, source.construction, source.kwargs)
    return replace(simulator, digest=hashed(simulator, code, probe, *_seeding(simulator)))


def _bounds_over(own: Sequence[Any], given: Any) -> Any:
    if not isinstance(given, list | tuple) or len(given) != len(own):
        return own if given is None else given
    return [default if pair is None else pair for default, pair in zip(own, given, strict=True)]


def simulator_from(source: Source, options: Mapping[str, Any], disagreement: str | None = None) -> Simulator:
    """`options` are the keys under `env`. Where it disagrees with its table, it is compiled only if they insist."""
    core = layers_of(source.env)[-1]
    name = getattr(getattr(source.env, "spec", None), "id", None) or type(core).__name__
    try:
        wanted, why_stepped = options.get("compile", "auto"), disagreement
        if name in CLASSES and source.env.observation_space is core.observation_space:
            options = {**options, "bounds": _bounds_over(CLASSES[name].bounds, options.get("bounds"))}
        if options.get("id") in CLASSES and wanted is not False:
            return _built_in(source, name, options)
        simulator = _described(source, name, options)
        with source.construction.files.recording():
            seeds_once = seed_restarts(simulator)
        if seeds_once:
            simulator = _described(source, name, options, seeds_once=True)
        if wanted is True or (wanted == "auto" and not why_stepped):
            try:
                return _compiled(simulator)
            except Declined as declined:
                if wanted is True:
                    raise InputError(f"env.compile is true, but it cannot be compiled. {declined}") from None
                why_stepped = str(declined)
        return _stepped(simulator, source, why_stepped or "env.compile is false.")
    except InputError as error:
        if str(error).startswith(f"env {name}"):
            raise
        cause = f"{disagreement} So it must be stepped, but" if disagreement else f"env {name}:"
        raise InputError(f"{cause} {error}") from error.__cause__


def _built_in(source: Source, name: str, options: Mapping[str, Any]) -> Simulator:
    """Our own class is compiled, and is known by its name and arguments. Python plays Gymnasium's, the source."""
    simulator = _described(source, name, {**options, "precision": options.get("precision") or 32})
    ignored = ("render_mode", "max_episode_steps")
    kwargs = {key: float(each) for key, each in (source.kwargs or {}).items() if key not in ignored and each}
    key = name, tuple(sorted(kwargs.items())), simulator.precision, simulator.action_values
    if key not in _built_in_code:
        _built_in_code[key] = Compiler(simulator, CLASSES[name](**kwargs)).compile()
    simulator = replace(simulator, code=_built_in_code[key])
    return replace(simulator, digest=hashed(simulator, *key[:2]))
