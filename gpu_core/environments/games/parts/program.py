"""Compiling the learners of one game into one program."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpu_core.agents.allocator import Allocator, EnvironmentShape
from gpu_core.agents.assembly import make_agent
from gpu_core.agents.composing import kept_program
from gpu_core.agents.options import LearnerOptions
from gpu_core.agents.policies.sources import Source, scored_policy_of
from gpu_core.agents.policies.writers import make_writer
from gpu_core.agents.program import Program, make_program, plan_memory
from gpu_core.agents.view import input_array
from gpu_core.compiler.frontend.arrays import over
from gpu_core.compiler.frontend.translator import translate
from gpu_core.compiler.frontend.values import Array, Field, Instance
from gpu_core.compiler.ir import FLOAT32, FLOAT64, INT, Buffer, Space, Variable
from gpu_core.environments.games.parts.arrays import INPUTS, TYPES, Span
from gpu_core.environments.games.parts.rules import ListedRules, RepeatedRules
from gpu_core.environments.games.parts.score import GameScorer
from gpu_core.environments.games.parts.step import Match, Player, Seat, Sight, WrittenPolicy
from gpu_core.learners.algorithms import Algorithm
from gpu_core.learners.declarations import Component, Register
from gpu_core.learners.model import Model, SampledModel
from gpu_core.protocol import MOST_SCORED_GAME_STATES


@dataclass(frozen=True)
class SeatShape(EnvironmentShape):
    n_states: int  # that this player can tell apart
    actions: int  # this player's
    width: int  # the same for all
    pads_rows = True
    tilings = 1
    every_action_is_legal = True
    has_masks = False
    sites = ()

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
    seats: tuple[LearnerOptions, ...]
    starts_from_rivals: tuple[bool, ...]
    states: int
    spans: tuple[Span, ...]
    is_repeated: bool
    has_chance: bool
    ends: bool
    time_limit: int | None
    horizon: int
    gamma: float


def _arrays(spans: tuple[Span, ...]) -> dict[str, Array]:
    buffers = {name: input_array(INPUTS, name, np.dtype(kind)).buffer for name, kind in TYPES.items()}
    return {span.name: replace(over(buffers[span.input_name], span.shape), column=span.first) for span in spans}


def _scorer(allocator: Allocator, shape: GameShape, rules: Instance, players: list[Instance]) -> Instance:
    def result(name: str) -> Field:
        return allocator.register(name, Register(np.float32, math.nan))

    rows = shape.states + 1
    masses = None
    if shape.ends or shape.has_chance:
        masses = over(allocator.words(Buffer("masses", FLOAT64, Space.WORDS, size=2 * rows)), (2, rows))
    return allocator.instance(
        GameScorer,
        rules=rules,
        summaries=tuple(player.attributes["summaries"] for player in players),
        sights=tuple(player.attributes["sight"] for player in players),
        long_run_rewards=tuple(Array(result(f"long_run_reward_{at + 1}").buffer, ()) for at in range(len(players))),
        cycle_length=result("cycle_length"),
        masses=masses,
        chunk=allocator.chunk,
        most_sweeps=MOST_SCORED_GAME_STATES // max(rows, 64),
        **{name: getattr(shape, name) for name in ("ends", "time_limit", "horizon", "gamma")},
    )


def _compile(algorithms: list[Algorithm], shape: GameShape) -> Program:
    # The players' summaries are laid out together, with room for the one that has the most rows.
    tallest = max((seat.environment for seat in shape.seats), key=lambda environment: environment.rows)
    arrays = _arrays(shape.spans)
    allocator = Allocator(tallest, any(seat.may_overflow for seat in shape.seats))
    counts = {
        "unchanged_steps": allocator.register("unchanged_steps", Register(np.int32)),
        "stable_steps": allocator.register("stable_steps", Register(np.int32, column="stable_steps")),
    }
    summary_words = allocator.summary_words(len(algorithms))
    policies = [
        scored_policy_of(algorithm, seat, is_in_game=True)
        for algorithm, seat in zip(algorithms, shape.seats, strict=True)
    ]
    players = []
    written_policies = []
    summaries_of_q = {}  # which the compiler keeps up to date at each write
    for at, (algorithm, seat, policy) in enumerate(zip(algorithms, shape.seats, policies, strict=True)):
        assert algorithm.learner, "a worker is sent the programs that it needs"
        allocator.turn_to(seat.environment, seat.choices, f"{at + 1}:")
        q = allocator.q_and_environment(seat.q_tables, policy.has_table)
        agent = make_agent(allocator, seat, algorithm.learner, q)
        sight = allocator.instance(Sight, observations=arrays.get(f"observations{at}"))
        if allocator.policy_table:
            own_summaries = allocator.summaries(summary_words[at], allocator.policy_table, 1, counts["unchanged_steps"])
            writer = make_writer(allocator, agent, policy.source is Source.ACT)
            written_policies.append(
                allocator.instance(
                    WrittenPolicy, writer=writer, summaries=own_summaries, sight=sight, reach=policy.reach
                )
            )
        else:
            own_summaries = allocator.summaries(summary_words[at], q, seat.q_tables, counts["unchanged_steps"])
            summaries_of_q[q.buffer] = own_summaries
        player = allocator.instance(
            Player,
            agent=agent,
            summaries=own_summaries,
            sight=sight,
            against_uniform=arrays[f"against_uniform{at}"] if shape.starts_from_rivals[at] else None,
        )
        players.append(player)
    actions = tuple(seat.environment.actions for seat in shape.seats)
    rules = allocator.instance(
        RepeatedRules if shape.is_repeated else ListedRules,
        **arrays,
        states=shape.states,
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
    scorer = _scorer(allocator, shape, rules, players)
    memory = plan_memory(allocator, algorithms[0])

    module = allocator.module
    start = translate(module, Match.start, match)  # which fills Q before there is anything to keep up to date
    module.summaries = summaries_of_q
    with allocator.logs.recording(memory.registers.dtype):
        step = translate(module, Match.take_step, match, Variable("step", INT))
    score = translate(module, GameScorer.score_agent, scorer, Variable("first_of_ties", INT))
    functions = [start, translate(module, Match.begin, match), score]
    if written_policies:
        functions.append(translate(module, Match.write_policy, match))
    return make_program(allocator, algorithms[0], memory, [step], functions, policies)


def game_program(algorithms: list[Algorithm], shape: GameShape) -> Program:
    """Return the program. It is kept with a user's learner, if there is one, and so goes with that to the workers."""
    keeper = next((algorithm for algorithm in algorithms if algorithm.digest), algorithms[0])
    return kept_program(keeper, shape, lambda: _compile(algorithms, shape))
