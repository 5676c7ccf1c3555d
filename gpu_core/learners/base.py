"""The class that every learner extends, ours and the user's."""

from typing import Any, ClassVar

from gpu_core.compiler.library.arrays import best_value, pick


class Learner:
    """A tabular learning rule. Subclass it, define `update`, and give the class as the parameter `algorithm`.

    The methods are compiled for the GPU and the CPU, from a subset of Python. The class is never instantiated. Declare
    hyperparameters and tables on it with `Parameter`, `PerAction`, `PerState`, `PerAgent`, `Traces` and `Model`.

    The policy that is scored and saved is greedy in `policy_values`, which by default is `q`. A class that defines
    `act` and writes no table is a fixed rule, and is scored by its `act`.

    Attributes:
        q: The Q-table, in float32, indexed [state, action]. An illegal action reads -inf.
        alpha, gamma, epsilon: As their schedules have them now.
        np_random: The agent's random numbers, with the methods of NumPy's Generator.
        n_states, n_actions: The environment's counts.
        truncated: Whether a time limit ended the episode on this step.
        on_policy: Set it on the class to have `next_action` chosen before `update`, and then taken.
        q_tables: Set it on the class to keep several Q-tables. `q` is then [table, state, action], and the agent acts
            on their sum. It may be a `Parameter`, and `q` then has that first axis even where the count is 1.
        counts_visits: Set it on the class if `update` calls `alpha_at` for the step's own state and action.
        refuses: Set it on the class to name values of other parameters that make no sense with it.

    Example:
        >>> from gpu_core.learners.rules.sarsa import Sarsa
        >>> issubclass(Sarsa, Learner), train("FrozenLake-v1", {"algorithm": Sarsa}, steps=100).steps.max().item()
        (True, 100)
    """

    on_policy: ClassVar[bool] = False
    q_tables: ClassVar[Any] = 1
    counts_visits: ClassVar[bool] = False
    refuses: ClassVar[dict[str, tuple[str, ...]]] = {}

    q: Any
    alpha: float
    gamma: float
    epsilon: float
    np_random: Any
    n_states: int
    n_actions: int
    next_action: int
    truncated: bool
    _exploration: Any
    _step_sizes: Any
    _tie_multiplier: Any  # turns random bits into those that break a tie: 0 for the first of them

    def update(self, state: int, action: int, reward: float, next_state: int, terminated: bool) -> None:
        """Learn from one step. Every learner but a fixed rule defines this.

        Args:
            state, action, reward: Where the agent stood, what it did, and what it was paid.
            next_state: Where that led. After the end it is `n_states`, one more row of every table, whose Q is 0.
            terminated: Whether the episode came to its end, and was not just cut by a time limit.

        Returns:
            Nothing.

        Example:
            >>> class Mine(Learner):
            ...     def update(self, state, action, reward, next_state, terminated):
            ...         target = reward + self.gamma * self.q[next_state].max()
            ...         self.q[state, action] += self.alpha * (target - self.q[state, action])
        """

    def act(self, state: int) -> int:
        """Choose an action. By default it is the sweep's exploration that chooses.

        Args:
            state: Where the agent stands.

        Returns:
            A legal action.

        Example:
            >>> class Greedy(Learner):
            ...     def act(self, state):
            ...         return self.q[state].argmax()
        """
        return self.explore(state)

    def end_episode(self) -> None:
        """Called after an episode's last update, whether it terminated or was cut. By default it does nothing.

        Returns:
            Nothing.

        Example:
            >>> class Counting(Learner):
            ...     episodes = PerAgent(0)
            ...     def end_episode(self):
            ...         self.episodes += 1
        """

    def explore(self, state: int) -> int:
        """Draw an action by the sweep's `exploration`.

        Args:
            state: Where the agent stands.

        Returns:
            A legal action.

        Example:
            >>> class Homebound(Learner):
            ...     def act(self, state):
            ...         return 0 if state == 0 else self.explore(state)
        """
        return self._exploration.choose(self, state)

    def action_values(self, state: int) -> Any:
        """Give the values that the agent acts on. A class that overrides this must define `policy_values` too.

        Args:
            state: Any state.

        Returns:
            Its row of `q`, or the sum of its rows where there are several tables.

        Example:
            >>> class Greedy(Learner):
            ...     def act(self, state):
            ...         return self.action_values(state).argmax()
        """
        return summed_q(self, state)

    def policy_values(self, state: int) -> Any:
        """Give the values in which the scored and saved policy is greedy. It may neither draw nor write a table.

        Args:
            state: Any state.

        Returns:
            A number for each action: by default its row of `q`, or the sum of its rows. Whatever an illegal action is
            given, it is not taken.

        Example:
            >>> class OfCosts(Learner):
            ...     def policy_values(self, state):
            ...         return -self.q[state]
        """
        return summed_q(self, state)

    def expected_value(self, state: int) -> float:
        """Average a state's values over the actions that the sweep's `exploration` would take there.

        Args:
            state: Any state.

        Returns:
            The mean, as Expected SARSA uses it.

        Example:
            >>> class Expecting(Learner):
            ...     def update(self, state, action, reward, next_state, terminated):
            ...         self.q[state, action] = reward + self.gamma * self.expected_value(next_state)
        """
        return self._exploration.expected_value(self, state)

    def greedy_action(self, values: Any, bits: Any = None) -> int:
        """Pick the best of some values, breaking ties as the sweep's `tie_break` says.

        Args:
            values: A value for each action.
            bits: The 32 random bits that break a tie. By default they are drawn.

        Returns:
            The action.

        Example:
            >>> class Noisy(Learner):
            ...     def act(self, state):
            ...         return self.greedy_action(self.q[state] + self.np_random.normal(size=self.n_actions))
        """
        bits = self.np_random.bits() if bits is None else bits
        return pick(values, best_value(values), bits * self._tie_multiplier)

    def alpha_at(self, state: int, action: int, table: int = 0) -> float:
        """Give the rate for one update of any cell. With `alpha_schedule: visits`, this counts the update.

        Args:
            state, action: The cell.
            table: Which of several Q-tables it is in.

        Returns:
            The rate. With any other schedule it is `alpha`.

        Example:
            >>> class Backward(Learner):
            ...     def update(self, state, action, reward, next_state, terminated):
            ...         self.q[0, 0] += self.alpha_at(0, 0) * (reward - self.q[0, 0])
        """
        return self._step_sizes.count_visit(table, state, action) if self._step_sizes.by_visits else self.alpha

    def log(self, name: str, value: float) -> None:
        """Record a number. Results get a curve `log_NAME` of its mean between points, and a metric of that name.

        Args:
            name: A constant text.
            value: One number. Only the calls that training makes are counted, and not those of scoring.

        Returns:
            Nothing.

        Example:
            >>> class Watched(Learner):
            ...     def update(self, state, action, reward, next_state, terminated):
            ...         error = reward + self.gamma * self.q[next_state].max() - self.q[state, action]
            ...         self.log("td_error", abs(error))
            ...         self.q[state, action] += self.alpha * error
        """


def summed_q(learner: Learner, state: int) -> Any:
    """Give a state's row of `q`, or the sum of its rows, whatever the learner overrides."""
    if learner.q.ndim == 2:
        return learner.q[state]
    total = learner.q[0, state]
    for table in range(1, learner.q_tables):
        total = total + learner.q[table, state]
    return total
