"""The values that stand for objects which a simulator makes as it runs."""

from dataclasses import dataclass

from gpu_core.compiler.frontend.values import Instance, Value


@dataclass(eq=False)
class Made(Instance):
    """An object that the code has made, as it stands at one moment.

    It is only a class and a dict of attributes. So it changes, is shared and is kept just as that dict is.
    """


@dataclass(eq=False)
class Inherited(Instance):
    """What super() gives for an object other than the subject."""

    owner: Value = None
