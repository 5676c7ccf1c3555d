"""One period of a game, in the compiler's subset."""

from typing import Any

import numpy as np

from gpu_core.agents.loop import Environment
from gpu_core.agents.policies.sources import Reach
from gpu_core.compiler.library.primitives import below, within
from gpu_core.learners.declarations import Component, Register


class Seat(Environment):
    """What one player's learner knows of the game: a `Model` reads it."""

    last_reward: Any
    last_state: int
    mask = ()

    def seen_as(self, state: int, mask: Any) -> int:
        return within(state, self._rows, True)

    def random_action(self, row: int, bits: Any) -> int:
        return below(bits, self.n_actions)


class Sight(Component):
    """What one player sees of the game."""

    observations: Any  # [state], with the end; None where it sees the state

    def row_of(self, state: int) -> int:
        """Return the row of the player's tables for one of the game's states."""
        if self.observations is None:
            return state
        return within(int(self.observations[state]), self._rows, True)


class WrittenPolicy(Component):
    """The policy of a player that is not greedy in its Q. Its summaries are of the table that holds that policy."""

    writer: Any  # a `PolicyWriter`
    summaries: Any
    sight: Sight
    reach: Reach
    is_watched = Register(np.int32)  # once it is being kept up to date at every step

    def write_all(self) -> None:
        self.writer.write_all()
        self.summaries.start()

    def begin_watching(self) -> None:
        if not self.is_watched:
            self.write_all()
            self.is_watched = 1

    def follow_step(self, state: int) -> None:
        """Bring it up to date after a step from that state."""
        if self.reach is Reach.OWN_STATE:
            row = self.sight.row_of(state)
            self.writer.write(row)
            self.summaries.scan(row)
        elif self.reach is Reach.ANY_STATE:
            self.write_all()


class Player(Component):
    agent: Any  # a `loop.Agent`
    summaries: Any
    sight: Sight
    against_uniform: Any  # [row, action] or [1, action]: the mean reward that Q starts from; None for q_init
    q_init = Register(np.float32, column="q_init")

    def fill_q(self) -> None:
        """Memory starts at 0, where the end's row stays."""
        learner = self.agent.learner
        for state in range(self._rows - 1):
            for action in range(self.n_actions):
                value = self.q_init
                if self.against_uniform is not None:
                    mean_reward = self.against_uniform[min(state, len(self.against_uniform) - 1), action]
                    value = mean_reward / (1 - learner.gamma)
                if learner.q.ndim == 2:
                    learner.q[state, action] = value
                else:
                    learner.q[:, state, action] = value
        self.summaries.start()

    def learn(self, row: int, action: int, reward: Any, after: int, terminated: bool, truncated: bool) -> None:
        next_row = self.sight.row_of(after)
        self._environment.last_reward = reward
        self._environment.last_state = next_row
        self.agent.learn(row, action, reward, next_row, terminated, truncated)


class Match(Component):
    """The players act, and then learn, in their order. They share one stream of random numbers."""

    players: tuple[Any, ...]
    written_policies: tuple[Any, ...]
    rules: Any
    chunk: Any
    ends: bool
    unchanged_steps: int
    stable_steps: int

    def start(self) -> None:
        for player in self.players:
            player.fill_q()
        self.chunk.state = self.rules.reset()

    def begin(self) -> None:
        for player in self.players:
            player.agent.begin()

    def write_policy(self) -> None:
        self.begin()
        for policy in self.written_policies:
            policy.write_all()

    def take_step(self, step: int) -> None:
        chunk = self.chunk
        rules = self.rules
        players = self.players
        state = within(chunk.state, rules.states + 1, True)
        # Only the test for stability needs these policies between scorings.
        for policy in self.written_policies:
            if self.stable_steps > 0:
                policy.begin_watching()
        rows = [player.sight.row_of(state) for player in players]
        actions = [player.agent.choose(row) for player, row in zip(players, rows, strict=True)]
        outcome = rules.draw(chunk.state, rules.joint(actions))
        following = rules.after(chunk.state, outcome)
        terminated = self.ends and following == rules.states
        at_limit = self.ends and step == chunk.deadline
        truncated = self.ends and at_limit & ~terminated

        self.unchanged_steps = min(self.unchanged_steps + 1, 2**30)
        paid: Any = 0.0
        for number in range(len(players)):
            reward = rules.rewards[outcome, number]
            after = within(following, rules.states + 1, True)
            players[number].learn(rows[number], actions[number], reward, after, terminated, truncated)
            paid += reward * (1 / len(players))
        chunk.total += paid
        if terminated | at_limit:
            for player in players:
                player.agent.end_episode()
            players[0].agent.count_episode(step, terminated)
            following = rules.reset()
        chunk.state = following
        for policy in self.written_policies:
            if self.stable_steps > 0:
                policy.follow_step(state)
        chunk.is_stable = (self.stable_steps > 0) & (self.unchanged_steps >= self.stable_steps)
