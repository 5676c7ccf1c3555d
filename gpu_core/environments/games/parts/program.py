"""Compiling the learners of one game into one program."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpu_core.agents.allocator import Allocator, EnvironmentShape
from gpu_core.agents.loop import Agent
from gpu_core.agents.policies.sources import Source
from gpu_core.agents.policies.writers import make_writer
from gpu_core.agents.program import Program, Specialisation, make_agent, make_program, place, scored_policy_of
from gpu_core.compiler.frontend.arrays import over
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Array, Field, Instance
from gpu_core.compiler.ir import FLOAT32, INT, Buffer, Variable
from gpu_core.environments.games.parts.arrays import TYPES, Part
from gpu_core.environments.games.parts.rules import ListedRules, RepeatedRules
from gpu_core.environments.games.parts.score import GameScorer
from gpu_core.environments.games.parts.step import Match, Player, Seat, WrittenPolicy
from gpu_core.environments.tables.sampling import job_array
from gpu_core.learners.algorithms import Algorithm
from gpu_core.learners.declarations import Component, Register
from gpu_core.learners.model import Model, SampledModel
from gpu_core.protocol import MOST_SCORED_GAME_STATES


@dataclass(frozen=True)
class SeatShape(EnvironmentShape):
    n_states: int
    actions: int  # this player's
    width: int  # the same for all
    pads_rows, tilings, every_action_is_legal, has_masks, sites = True, 1, True, False, ()

    @property
    def rows(self) -> int:  # type: ignore[override]
        return self.n_states + 1

    def component(self, allocator: Allocator, q: Array) -> Instance:
        return allocator.instance(
            Seat,
            end=self.n_states,
            last_reward=allocator.for_one_call("last_reward", FLOAT32),
            last_state=allocator.for_one_call("last_state", INT),
        )

    def instance_for(self, allocator: Allocator, declared: Component) -> Instance:
        """To one player, the others are part of a world that it can only sample."""
        if isinstance(declared, Model):
            return allocator.instance(SampledModel, _masks=())
        return super().instance_for(allocator, declared)


class GameShape(NamedTuple):
    """All that a game's program is compiled for."""

    learners: tuple[str, ...]  # for each player, as are the next two
    seats: tuple[Specialisation, ...]
    starts_from_rivals: tuple[bool, ...]
    parts: tuple[Part, ...]
    is_repeated: bool
    has_chance: bool
    ends: bool
    time_limit: int | None
    horizon: int
    gamma: float


def _arrays(parts: tuple[Part, ...]) -> dict[str, Array]:
    buffers = {field: job_array(field, np.dtype(kind)).buffer for field, kind in TYPES.items()}
    return {each.name: replace(over(buffers[each.field], each.shape), column=each.first) for each in parts}


def _scorer(allocator: Allocator, shape: GameShape, rules: Instance, summaries: list[Instance]) -> Instance:
    def result(name: str) -> Field:
        return allocator.register(name, Register(np.float32, math.nan))

    masses, rows = None, shape.seats[0].environment.rows
    if shape.ends or shape.has_chance:
        masses = over(allocator.words(Buffer("masses", INT, "words", size=4 * rows)), (2, rows, 2))
    return allocator.instance(
        GameScorer,
        rules=rules,
        summaries=tuple(summaries),
        long_run_rewards=tuple(Array(result(f"long_run_reward_{at + 1}").buffer, ()) for at in range(len(summaries))),
        cycle_length=result("cycle_length"),
        masses=masses,
        chunk=allocator.chunk,
        most_sweeps=MOST_SCORED_GAME_STATES // max(rows, 64),
        **{name: getattr(shape, name) for name in ("ends", "time_limit", "horizon", "gamma")},
    )


def _compile(algorithms: list[Algorithm], shape: GameShape) -> Program:
    first, arrays, players = shape.seats[0].environment, _arrays(shape.parts), []
    allocator = Allocator(first, any(each.may_overflow for each in shape.seats))
    counts = {
        "unchanged_steps": allocator.register("unchanged_steps", Register(np.int32)),
        "stable_steps": allocator.register("stable_steps", Register(np.int32, column="stable_steps")),
    }
    summary_words = allocator.summary_words(len(algorithms))
    policies = [
        scored_policy_of(algorithm, seat, is_in_game=True)
        for algorithm, seat in zip(algorithms, shape.seats, strict=True)
    ]
    written_policies = []
    summaries_of_q = {}  # which the compiler keeps up to date at each write
    for at, (algorithm, seat, policy) in enumerate(zip(algorithms, shape.seats, policies, strict=True)):
        assert algorithm.learner, "a worker is sent the programs that it needs"
        allocator.turn_to(seat.environment, seat.choices, f"{at + 1}:")
        q = allocator.q_and_environment(algorithm.q_tables, policy.has_table)
        agent = make_agent(allocator, seat, Agent, algorithm.learner, q)
        if allocator.policy_table:
            own_summaries = allocator.summaries(summary_words[at], allocator.policy_table, 1, counts["unchanged_steps"])
            writer = make_writer(allocator, agent, policy.source is Source.ACT)
            written_policies.append(
                allocator.instance(WrittenPolicy, writer=writer, summaries=own_summaries, reach=policy.reach)
            )
        else:
            own_summaries = allocator.summaries(summary_words[at], q, algorithm.q_tables, counts["unchanged_steps"])
            summaries_of_q[q.buffer] = own_summaries
        player = allocator.instance(
            Player,
            agent=agent,
            summaries=own_summaries,
            against_uniform=arrays[f"against_uniform{at}"] if shape.starts_from_rivals[at] else None,
        )
        players.append(player)
    actions = tuple(each.environment.actions for each in shape.seats)
    rules = allocator.instance(
        RepeatedRules if shape.is_repeated else ListedRules,
        **arrays,
        states=first.n_states,
        actions=actions,
        joint_actions=math.prod(actions),
        has_chance=shape.has_chance,
    )
    match = allocator.instance(
        Match,
        players=tuple(players),
        written_policies=tuple(written_policies),
        rules=rules,
        chunk=allocator.chunk,
        ends=shape.ends,
        **counts,
    )
    summaries = [each.attributes["summaries"] for each in players]
    scorer, module = _scorer(allocator, shape, rules, summaries), allocator.module
    places = place(allocator, algorithms[0])

    start = translate(module, Match.start, match)  # which fills Q before there is anything to keep up to date
    module.summaries = summaries_of_q
    step = translate(module, Match.take_step, match, Variable("step", INT))
    score = translate(module, GameScorer.score_agent, scorer, Variable("first_of_ties", INT))
    functions = [start, translate(module, Match.begin, match), step, score]
    if written_policies:
        functions.append(translate(module, Match.write_policy, match))
    return make_program(allocator, algorithms[0], places, functions, steps=[step], policies=policies)


def game_program(algorithms: list[Algorithm], shape: GameShape) -> Program:
    """It is kept with a user's learner, if there is one, and so goes with that to the workers."""
    keeper = next((each for each in algorithms if each.digest), algorithms[0])
    if shape not in keeper.programs:
        keeper.programs[shape] = _compile(algorithms, shape)
    return keeper.programs[shape]
