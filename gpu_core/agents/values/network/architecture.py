"""The shape of an agent's network, whatever trains it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from gpu_core.errors import InputError
from gpu_core.learners.network_rules import PLAIN, NetworkRule
from gpu_core.validation import HIDDEN, TRUTH

KERNEL = 3  # the side of the convolution's window
MOST_OUTPUTS = 4096
# The parameters that it follows from, beside any that counts a rule's outputs.
SHAPING = ("hidden", "activation", "layer_norm", "conv", "normalize", "dueling")
# A scaled input is clipped to so much either side of 0.
INPUT_LIMITS = {"bounds": 1.0, "running": 10.0}


class Inputs(NamedTuple):
    """What an environment gives a network."""

    size: int
    is_one_hot: bool = False  # the input is then given as the position of its 1
    shape: tuple[int, ...] = ()  # of the observation, if that is one array of quantities
    unbounded: str = ""  # the name of an input that has no bounds, if any has none


@dataclass(frozen=True)
class Architecture:
    """The fields are as the parameters and `NetworkRule` have them."""

    inputs: Inputs
    actions: int
    hidden: tuple[int, ...]
    activation: str = "relu"
    layer_norm: bool = False
    conv: int = 0
    normalize: str = "none"
    dueling: bool = False
    per_action: int = 1
    reading: str = PLAIN
    has_critic: bool = False

    @classmethod
    def of(cls, setting: Mapping[str, Any], rule: NetworkRule, inputs: Inputs, actions: int) -> "Architecture":
        """Return that of a setting, which has a value for each parameter that it uses."""
        per_action = setting[rule.per_action] if isinstance(rule.per_action, str) else rule.per_action
        architecture = cls(
            inputs=inputs,
            actions=actions,
            hidden=HIDDEN.counts(HIDDEN.check("hidden", setting["hidden"])),
            activation=str(setting["activation"]),
            layer_norm=TRUTH.check("layer_norm", setting["layer_norm"]) == "true",
            conv=int(setting["conv"]),
            normalize=str(setting["normalize"]),
            dueling=TRUTH.check("dueling", setting.get("dueling", False)) == "true",
            per_action=int(per_action),
            reading=rule.reading,
            has_critic=rule.has_critic,
        )
        architecture.check()
        return architecture

    def check(self) -> None:
        inputs = self.inputs
        if self.conv and (len(inputs.shape) != 3 or min(inputs.shape[:2]) < KERNEL):
            found = f"is shaped {inputs.shape}" if inputs.shape else "is no array of quantities"
            raise InputError(
                f"conv is {self.conv}, which needs an observation shaped (height, width, channels), of at least "
                f"{KERNEL} × {KERNEL}. This one {found}."
            )
        if self.normalize != "none" and inputs.is_one_hot:
            raise InputError(f"normalize is {self.normalize}, but a table's states are one-hot, and need no scaling.")
        if self.normalize == "bounds" and inputs.unbounded:
            raise InputError(
                f"normalize is bounds, but {inputs.unbounded} has none. Give env.bounds, or normalize: running."
            )
        if self.outputs > MOST_OUTPUTS:
            raise InputError(f"the network would have {self.outputs:,} outputs, and the limit is {MOST_OUTPUTS:,}.")

    @property
    def outputs(self) -> int:
        """Those of each action in turn, and then a dueling network's for the state."""
        return (self.actions + self.dueling) * self.per_action

    @property
    def positions(self) -> int:
        """The places at which the convolution's window lies."""
        height, width, _ = self.inputs.shape
        return (height - KERNEL + 1) * (width - KERNEL + 1)

    @property
    def layer_shapes(self) -> list[tuple[int, int]]:
        """The inputs and the outputs of each layer that the policy has. A convolution's are of one window."""
        shapes = []
        inputs = self.inputs.size
        if self.conv:
            shapes.append((KERNEL * KERNEL * self.inputs.shape[2], self.conv))
            inputs = self.positions * self.conv
        for units in (*self.hidden, self.outputs):
            shapes.append((inputs, units))
            inputs = units
        return shapes

    @property
    def saved_numbers(self) -> int:
        """The count of numbers in a saved policy. A critic is no part of it."""
        shapes = self.layer_shapes
        count = sum(math.prod(shape) + shape[1] for shape in shapes)
        if self.layer_norm:
            count += sum(2 * units for _, units in shapes[:-1])
        return count if self.normalize == "none" else count + 2 * self.inputs.size
