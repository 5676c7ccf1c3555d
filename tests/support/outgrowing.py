"""Simulators that pass the room which they were compiled with, but only later than a short check looks."""

from gymnasium import spaces

LATE = 1_000  # steps of one copy


class Queue:
    """Late in its life, each action 1 adds a customer. It pays for each that is waiting."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Discrete(2)

    def __init__(self, late=LATE):
        self.late = late
        self.age = 0

    def reset(self):
        self.waiting = []
        return 0

    def step(self, action):
        self.age += 1
        if action and self.age > self.late:
            self.waiting.append(self.age % 7)
        return len(self.waiting) % 2, float(sum(self.waiting)), False, {}


class Meter(Queue):
    """Its reading passes 32 bits late in its life."""

    reading = 0

    def step(self, action):
        self.reading += 2**31 // self.late + action
        return self.reading % 2, float(self.reading % 5), False, {}


class Ledger:
    def __init__(self):
        self.entries = []


class School(Queue):
    """An inner object's list gains an entry every tenth episode, up to 40. Each step pays for their number."""

    def __init__(self):
        self.ledger = Ledger()
        self.episodes = 0

    def reset(self):
        self.episodes += 1
        if self.episodes % 10 == 0 and len(self.ledger.entries) < 40:
            self.ledger.entries.append((self.episodes, 1.0))
        return 0

    def step(self, action):
        return 0, sum(pay for _, pay in self.ledger.entries), False, {}


def env_for(kind, **keys):
    return {"python": f"{kind.__module__}:{kind.__name__}", "time_limit": 40, "compile": True, **keys}
