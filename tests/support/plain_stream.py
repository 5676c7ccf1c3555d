"""An agent's random stream in plain Python."""

from gpu_core.compiler.library.random import MULTIPLIER


class Stream:
    def __init__(self, state):
        self.state = int(state)

    def bits(self):
        value, carry = self.state % 2**32, self.state >> 32
        self.state = value * MULTIPLIER + carry
        return value ^ carry
