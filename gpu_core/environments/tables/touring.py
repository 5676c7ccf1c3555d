"""Steering an environment by its table, from reset() and through real steps, to what is still to be tried."""

import heapq
import math

from gpu_core.environments.tables.comparing import END
from gpu_core.environments.tables.survey import Budget, Goal, Survey

COST_OF_ENDING = 30  # in steps: the way back from the start


def tour(survey: Survey, goal: Goal, budget: Budget, longest: float) -> None:
    """Try the actions that the goal wants, the nearest first, in episodes of at most `longest` steps."""
    route: dict[int, int] = {}
    idle_starts: set[int] = set()  # from which nothing that is wanted can be reached
    survey.reset()
    while budget.spend():
        if survey.is_over or survey.age >= longest:
            survey.reset()
        state = survey.state
        if wanted := survey.wanted(goal, state):
            route = {}
            idle_starts.clear()
            survey.step(min(wanted, key=lambda action: survey.findings.tries[state, action]))
            continue
        if state not in route and not (survey.age == 0 and state in idle_starts):
            steps_left = min(longest, survey.findings.cut_at or math.inf) - survey.age
            route = _route(survey, goal, budget, steps_left)
        if state in route:
            survey.step(route[state])
            continue
        if survey.age == 0:
            if not idle_starts and survey.is_met(goal):
                return
            idle_starts.add(state)
            if len(idle_starts) == len(survey.starts):
                return
        survey.reset()


def _route(survey: Survey, goal: Goal, budget: Budget, steps_left: float) -> dict[int, int]:
    """The action for each state on the easiest way to one that the goal wants, by Dijkstra's search. Empty if none."""
    came_from: dict[int, tuple[int, int]] = {}
    frontier = [(0.0, 0, survey.state, END, 0)]
    while frontier:
        cost, steps, state, previous, taken = heapq.heappop(frontier)
        if state in came_from or steps >= steps_left:
            continue
        if not budget.spend():
            break
        came_from[state] = (previous, taken)
        if survey.wanted(goal, state):
            route = {}
            while state != survey.state:
                state, action = came_from[state]
                route[state] = action
            return route
        for action in survey.legal(state):
            listed = survey.listed(state, action)
            risk = sum(chance for outcome, chance in listed.items() if outcome.state == END)
            for outcome, chance in listed.items():
                if outcome.state != END and outcome.state not in came_from:
                    effort = (1 + COST_OF_ENDING * risk) / chance
                    heapq.heappush(frontier, (cost + effort, steps + 1, outcome.state, state, action))
    return {}
