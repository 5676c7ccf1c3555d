"""Choosing the values and the experience that a learner's settings ask for."""

from typing import TYPE_CHECKING

import numpy as np

from gpu_core.agents.composing import Parts
from gpu_core.agents.environment import EnvironmentPart
from gpu_core.agents.experience.base import Experience
from gpu_core.agents.experience.online import Online
from gpu_core.agents.options import LearnerOptions, choices_of, schedule_kinds
from gpu_core.agents.records import NO_TIME_LIMIT
from gpu_core.agents.values.base import Values
from gpu_core.agents.values.tabular import TabularValues
from gpu_core.agents.view import TabularView
from gpu_core.learners.algorithms import Algorithm
from gpu_core.learners.rules.q_learning import QLearning
from gpu_core.parameters import Columns
from gpu_core.protocol import EPISODE_CAP

if TYPE_CHECKING:
    from gpu_core.agents.experience.networks import NetworkExperience

# A bounded update adds at most one reward to the largest Q, so below this no budget makes it overflow.
LARGEST_SAFE_REWARD = 1e15


# Each kind but the plainest is imported only when it is needed, so that most sweeps start sooner.
def _network_experience(algorithm: Algorithm) -> "type[NetworkExperience]":
    if algorithm.has_rollouts:
        from gpu_core.agents.experience.rollouts.rollouts import Rollouts

        return Rollouts
    from gpu_core.agents.experience.network_replay import NetworkReplay

    return NetworkReplay


def _values(environment: EnvironmentPart, columns: Columns) -> Values:
    if not columns.algorithm.is_network:
        return TabularValues(environment.as_states())
    from gpu_core.agents.values.network.values import NetworkValues, TabulatedNetworkValues

    view = environment.as_observations()
    room = _network_experience(columns.algorithm).room_for(columns)
    if isinstance(view, TabularView):
        return TabulatedNetworkValues(view, columns, room)
    return NetworkValues(view, columns, room)


def _experience(environment: EnvironmentPart, columns: Columns, values: Values) -> Experience:
    if values.network:
        return _network_experience(columns.algorithm)(values.network)
    copies = int(columns["num_envs"][0])
    if copies == 1 and columns["replay_size"][0] == 0:
        return Online()
    from gpu_core.agents.experience.batches.batches import Batches, IntegerBatches, integers_would_blur

    env = environment.env
    is_plain = columns.algorithm.learner is QLearning and columns["exploration"][0] == "epsilon_greedy"
    if (
        is_plain
        and environment.table
        and not integers_would_blur(env.reward, copies, env.time_limit, environment.protocol)
    ):
        return IntegerBatches.of(columns)
    return Batches.of(columns)


def choose_parts(environment: EnvironmentPart, player: int) -> Parts:
    """Return the parts of one of an agent's learners. Players count from 0."""
    columns = environment.players[player]
    protocol = environment.protocol
    algorithm = columns.algorithm
    values = _values(environment, columns)
    shape = values.view.shapes[player]
    time_limit = environment.env.time_limit
    caps_episodes = protocol.unit == "episodes" and time_limit is None
    largest = max(environment.largest_reward, np.abs(columns["q_init"]).max())
    options = LearnerOptions(
        environment=shape,
        time_limit=time_limit or (EPISODE_CAP if caps_episodes else NO_TIME_LIMIT),
        caps_episodes=caps_episodes,
        by_episodes=protocol.unit == "episodes",
        may_overflow=bool(largest > LARGEST_SAFE_REWARD or not algorithm.is_bounded or shape.tilings > 1),
        exploration=str(columns["exploration"][0]),
        schedules=schedule_kinds(columns, protocol),
        ticks_each_step=bool(columns["schedule_unit"][0] == "step" or not environment.has_episodes),
        choices=choices_of(columns),
        q_tables=columns.q_tables,
    )
    return Parts(algorithm, options, values, _experience(environment, columns, values))
