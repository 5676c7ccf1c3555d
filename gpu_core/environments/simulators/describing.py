"""Finding out what an environment's actions, observations and masks are, from its spaces and its first steps."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gpu_core.environments.adapter import Adapter, action_space_of, layers_of, time_limit_of, without_plain_wrappers
from gpu_core.environments.info import check_info
from gpu_core.environments.seeding import fixed_entropy
from gpu_core.environments.simulators.actions import ActionValues, actions_of
from gpu_core.environments.simulators.bounds import bounds_to_paste, with_bounds
from gpu_core.environments.simulators.copies.prototype import Prototype
from gpu_core.environments.simulators.failures import reporting_failures
from gpu_core.environments.simulators.info_survey import survey_info
from gpu_core.environments.simulators.mask_survey import MaskSurvey
from gpu_core.environments.simulators.normalising.probing import declared_space, with_normalisation
from gpu_core.environments.simulators.observation_survey import Misfit, observations_of
from gpu_core.environments.simulators.observations import MOST_SEPARATE
from gpu_core.environments.simulators.simulator import Simulator
from gpu_core.environments.simulators.source import Options, Source
from gpu_core.environments.simulators.stepping import SEEDS, at_random, random_play
from gpu_core.environments.tables.table import TIME_LIMIT
from gpu_core.errors import InputError
from gpu_core.validation import refusal

FIRST_STEPS = 200  # that show what its observations and masks are like
UNDECLARED_STEPS = 5_000  # the same, where it declares no observation space


def _build_bare(build: Callable[[], Any]) -> Any:
    return without_plain_wrappers(build())


def _prototype_of(source: Source) -> Prototype:
    """Return what makes copies of the environment, without the wrappers that `gymnasium.make` adds."""
    construction = source.construction
    build = None if construction.is_made else partial(_build_bare, construction.build)
    return Prototype(without_plain_wrappers(source.env), build, source.modules, source.folder, construction.luck)


@dataclass(frozen=True)
class FirstLook:
    """Random play in a copy, before enough is known of its observations and masks for a `Stepper`."""

    action_values: ActionValues
    time_limit: int | None
    seeds_once: bool
    masks: MaskSurvey  # which sees each step

    def play(self, env: Adapter, steps: int) -> list[Any]:
        """Return the observations as the environment gives them. A reset counts as a step."""
        generator = np.random.default_rng(0)
        policy = at_random(len(self.action_values))
        seen = []
        legal = None
        age = 0
        is_over = True
        for step in range(steps):
            if is_over:
                observation = self._reset(env, int(generator.integers(SEEDS)), is_first=step == 0)
                age = 0
                is_over = False
            else:
                action = policy((), legal, generator)
                observation, _, terminated, truncated = env.step(copy.copy(self.action_values[action]))
                age += 1
                is_over = terminated or truncated or age == self.time_limit
            if observation is not None or not is_over:  # an episode may end with no observation
                seen.append(copy.deepcopy(observation))
            legal = self.masks.see(env)
            if legal is not None and not any(legal):
                legal = None  # training reports it, if an agent ever comes here
        return seen

    def _reset(self, env: Adapter, seed: int, is_first: bool) -> Any:
        if self.seeds_once:
            with fixed_entropy(seed):
                observation = env.reset(seed if is_first else None)
        else:
            observation = env.reset(seed)
        if observation is None:
            raise InputError("reset returned None. End it with `return` and the episode's first observation.")
        return observation


def _time_limit(env: Any, options: Options) -> int | None:
    if "time_limit" not in options:
        return time_limit_of(env)
    limit = None
    if options["time_limit"] is not None:
        limit = TIME_LIMIT.check("env.time_limit", options["time_limit"])
    # A TimeLimit within a wrapper that is kept cannot be taken off.
    inner = time_limit_of(without_plain_wrappers(env))
    if inner and (limit is None or limit > inner):
        wanted = f"at most {inner:,}, where a TimeLimit within its wrappers cuts episodes"
        raise refusal("env.time_limit", limit, wanted)
    return limit


def _heeds_masks(env: Any, mask_option: bool | None) -> bool:
    if mask_option is not None:
        return mask_option
    # Taxi's mask only marks the moves that do nothing, which its published results allow.
    unwrapped = layers_of(env)[-1]
    is_taxi = any(kind.__name__ == "TaxiEnv" for kind in type(unwrapped).__mro__)
    return not is_taxi


def _bounds_problem(simulator: Simulator) -> str | None:
    """Say why the observation cannot be cut into bins, if it cannot, and suggest bounds."""
    if simulator.observations.is_wide:
        return (
            f"observes {len(simulator.observations.dimensions):,} numbers, and at most {MOST_SEPARATE} can be cut into "
            "bins. Use a network, as with algorithm: dqn, or wrap the environment so that it observes fewer."
        )
    unbounded = [dimension.name for dimension in simulator.observations.dimensions if not dimension.is_bounded]
    if not unbounded:
        return None
    played = np.concatenate([episode.observations for episode in random_play(simulator)])
    return (
        f"has no bounds for {', '.join(unbounded)}, so there is nothing to cut into bins. Give env.bounds. "
        f"These hold {len(played):,} steps of random play, and a good policy may need wider ones. "
        f"{bounds_to_paste(simulator.observations, played)}"
    )


def describe(source: Source, name: str, options: Options, seeds_once: bool = False) -> Simulator:
    """Return a simulator that lacks only its digest, and either its code or the reason why it is stepped."""
    env = without_plain_wrappers(source.env)
    prototype = _prototype_of(source)
    observation_space = declared_space(env)
    action_space = action_space_of(env)
    action_values = actions_of(action_space, options.get("actions"))
    time_limit = _time_limit(source.env, options)
    heeds_masks = _heeds_masks(env, options.get("mask"))

    masks = MaskSurvey(action_space, action_values, heeds_masks)
    first_look = FirstLook(action_values, time_limit, seeds_once, masks)

    def observed(steps: int) -> list[Any]:
        with prototype.running(), reporting_failures(name), source.construction.files.recording():
            return first_look.play(Adapter(prototype.fresh(0)), steps)

    caveats = {}
    seen = observed(UNDECLARED_STEPS if observation_space is None else FIRST_STEPS)
    try:
        observations = observations_of(observation_space, seen, masks.form)
    except Misfit as misfit:
        observations_of(None, seen, masks.form)  # which refuses, before any more play, what no space would mend
        observations = observations_of(None, observed(UNDECLARED_STEPS), masks.form)
        caveats["space_misfit"] = (
            f"the observation_space of {name} is ignored, since {misfit}. Its observations are taken as they come."
        )
    if options.get("bounds") is not None:
        observations = with_bounds(observations, options["bounds"])
    if options.get("mask") and not masks.has_masks:
        caveats["masks_unseen"] = (
            f"env.mask is true, but {name} gave no info['action_mask'] at first, and has no action_masks()."
        )
    simulator = Simulator(
        name=name,
        prototype=prototype,
        observations=observations,
        action_values=action_values,
        has_masks=bool(options.get("mask") or masks.has_masks),
        mask_form=masks.form,
        time_limit=time_limit,
        precision=options.get("precision") or 64,
        heeds_masks=heeds_masks,
        caveats=caveats,
        seeds_once=seeds_once,
        info=check_info(options.get("info")),
    )
    simulator = with_normalisation(simulator, env)
    if simulator.info:
        survey_info(simulator)
    return replace(simulator, bounds_problem=_bounds_problem(simulator))
