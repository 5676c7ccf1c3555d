"""Steering an environment by its table, from reset() and through real steps, to what is still to be tried."""

import heapq
import math
from typing import NamedTuple

from gpu_core.environments.tables.checking.comparing import END
from gpu_core.environments.tables.checking.survey import Budget, Goal, Survey

COST_OF_ENDING = 30  # in steps: the way back from the start


class _Way(NamedTuple):
    """A way from the present state to another. Ways compare by their cost."""

    cost: float  # the steps that it may take, counting those that go astray
    steps: int  # if none does
    state: int
    previous: int  # the state before that
    action: int  # which is taken there


def tour(survey: Survey, goal: Goal, budget: Budget, longest: float) -> None:
    """Try the actions that the goal wants, the nearest first, in episodes of at most `longest` steps."""
    route: dict[int, int] = {}  # the action for each state on the way
    idle_starts: set[int] = set()  # from which nothing that is wanted can be reached
    survey.reset()
    while budget.spend():
        if survey.is_over or survey.age >= longest:
            survey.reset()
        state = survey.state
        wanted = survey.wanted(goal, state)
        if wanted:
            route = {}
            idle_starts.clear()
            survey.step(min(wanted, key=lambda action: survey.findings.tries[state, action]))
            continue
        is_idle_start = survey.age == 0 and state in idle_starts
        if state not in route and not is_idle_start:
            steps_left = min(longest, survey.findings.cut_at or math.inf) - survey.age
            route = _route(survey, goal, budget, steps_left)
        if state in route:
            survey.step(route[state])
            continue
        # Nothing that is wanted can be reached from here. The tour is over once that holds for every start.
        if survey.age == 0:
            if not idle_starts and survey.is_met(goal):
                return
            idle_starts.add(state)
            if len(idle_starts) == len(survey.starts):
                return
        survey.reset()


def _route(survey: Survey, goal: Goal, budget: Budget, steps_left: float) -> dict[int, int]:
    """Return the action for each state on the easiest way to one that the goal wants, by Dijkstra's search.

    It is empty where there is no such way.
    """
    best_ways: dict[int, _Way] = {}
    frontier = [_Way(cost=0.0, steps=0, state=survey.state, previous=END, action=0)]
    while frontier:
        way = heapq.heappop(frontier)
        if way.state in best_ways or way.steps >= steps_left:
            continue
        if not budget.spend():
            break
        best_ways[way.state] = way
        if survey.wanted(goal, way.state):
            route = {}
            while way.state != survey.state:
                route[way.previous] = way.action
                way = best_ways[way.previous]
            return route
        for action in survey.legal(way.state):
            listed = survey.listed(way.state, action)
            risk = sum(chance for outcome, chance in listed.items() if outcome.state == END)
            for outcome, chance in listed.items():
                if outcome.state != END and outcome.state not in best_ways:
                    effort = (1 + COST_OF_ENDING * risk) / chance
                    heapq.heappush(frontier, _Way(way.cost + effort, way.steps + 1, outcome.state, way.state, action))
    return {}
