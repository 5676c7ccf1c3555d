"""The kinds of object that code can change in place. Each can be saved, compared and put back as the same object."""

import array
import copy
import operator
from abc import ABC, abstractmethod
from collections import OrderedDict, deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from types import CellType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from gpu_core.environments.seeding import set_state, state_of

BYTES_PER_ITEM = 256  # of an array, that take as long to compare as one item of a list
BYTES_PER_CELL = 8  # of a data frame


def _are_identical(first: Collection[Any], second: Collection[Any]) -> bool:
    return len(first) == len(second) and all(map(operator.is_, first, second))


class Holder(ABC):
    """Looks after one object, without the objects within it. `first` is its content when the holder was made."""

    is_always_watched = False  # however much else there is to compare

    def __init__(self, target: Any) -> None:
        self.target = target
        self.first = self.read()

    @abstractmethod
    def read(self) -> Any:
        """Return a shallow copy of the object's content."""

    @abstractmethod
    def write(self, content: Any) -> None:
        """Give the object this content, in place. It goes around any methods that a subclass has overridden."""

    @abstractmethod
    def is_changed(self) -> bool:
        """Say whether its content may differ from `first`."""

    def reset(self) -> None:
        self.write(self.first)

    def cost(self) -> int:
        """Return the work of `is_changed`, counted in items of a list."""
        return len(self.first)


class SequenceHolder(Holder):
    def read(self) -> list[Any]:
        return list(self.target)

    def write(self, content: list[Any]) -> None:
        kind: Any = list if isinstance(self.target, list) else deque
        kind.clear(self.target)
        kind.extend(self.target, content)

    def is_changed(self) -> bool:
        return not _are_identical(self.target, self.first)


class SetHolder(Holder):
    def read(self) -> set[Any]:
        return set(self.target)

    def write(self, content: set[Any]) -> None:
        set.clear(self.target)
        set.update(self.target, content)

    def is_changed(self) -> bool:
        return bool(self.target != self.first)


class BufferHolder(Holder):
    def read(self) -> bytearray | array.array:
        return self.target[:]

    def write(self, content: bytearray | array.array) -> None:
        self.target[:] = content

    def is_changed(self) -> bool:
        return bytes(self.target) != bytes(self.first)

    def cost(self) -> int:
        return len(self.first) // BYTES_PER_ITEM


class ArrayHolder(Holder):
    def read(self) -> np.ndarray:
        return self.target.copy()

    def write(self, content: np.ndarray) -> None:
        self.target[...] = content

    def is_changed(self) -> bool:
        # Bits are compared, since NaN equals nothing.
        if self.target.dtype.hasobject or self.target.itemsize not in (1, 2, 4, 8):
            return self.target.tobytes() != self.first.tobytes()
        bits = f"u{self.target.itemsize}"
        return not np.array_equal(self.target.view(bits), self.first.view(bits))

    def cost(self) -> int:
        return self.first.nbytes // BYTES_PER_ITEM


class FrameHolder(Holder):
    """Holds a data frame or a series of pandas."""

    def read(self) -> Any:
        return self.target.copy()

    def write(self, content: Any) -> None:
        self.target.__setstate__(content.copy().__getstate__())

    def is_changed(self) -> bool:
        return not self.target.equals(self.first)

    def cost(self) -> int:
        return BYTES_PER_CELL * self.first.size // BYTES_PER_ITEM


class GeneratorHolder(Holder):
    is_always_watched = True

    def read(self) -> Any:
        return state_of(self.target)

    def write(self, content: Any) -> None:
        set_state(self.target, content)

    def is_changed(self) -> bool:
        return True  # each copy seeds it

    def cost(self) -> int:
        return 1


class DictHolder(Holder):
    """Holds a dict, and is the base of all that hold values by name."""

    def __init__(self, target: Any) -> None:
        super().__init__(target)
        # An iterator, such as itertools.count, cannot be wound back. So it is replaced with a copy.
        self.iterators = {}
        for key, value in self.first.items():
            if hasattr(type(value), "__next__") and not hasattr(value, "__dict__"):
                with suppress(TypeError):
                    self.iterators[key] = copy.deepcopy(value)

    def read(self) -> dict[Any, Any]:
        return dict(self.target.items())

    def write(self, content: dict[Any, Any]) -> None:
        kind: Any = OrderedDict if isinstance(self.target, OrderedDict) else dict
        kind.clear(self.target)
        for key, value in content.items():
            kind.__setitem__(self.target, key, value)

    def is_changed(self) -> bool:
        now = self.read()
        is_same = _are_identical(now, self.first) and _are_identical(now.values(), self.first.values())
        return bool(self.iterators) or not is_same

    def reset(self) -> None:
        self.write(self.first | copy.deepcopy(self.iterators))


class AttributeHolder(DictHolder):
    """Holds attributes, which are set and removed one at a time. A subclass says how."""

    @abstractmethod
    def _set(self, name: str, value: Any) -> None:
        """Give the target this attribute."""

    @abstractmethod
    def _remove(self, name: str) -> None:
        """Take this attribute from the target."""

    def write(self, content: dict[str, Any]) -> None:
        now = self.read()
        for name in now.keys() - content.keys():
            self._remove(name)
        for name, value in content.items():
            if name not in now or now[name] is not value:
                self._set(name, value)


class GlobalsHolder(AttributeHolder):
    """Holds only the globals that the code names, since the rest of a script or a notebook is none of its business."""

    is_always_watched = True

    def __init__(self, target: dict[str, Any], names: Iterable[str]) -> None:
        self.names = sorted(names)
        super().__init__(target)

    def read(self) -> dict[str, Any]:
        return {name: self.target[name] for name in self.names if name in self.target}

    def _set(self, name: str, value: Any) -> None:
        self.target[name] = value

    def _remove(self, name: str) -> None:
        # Python gives a package its submodule only when that is first imported.
        value = self.target[name]
        is_submodule = isinstance(value, ModuleType) and value.__name__ == f"{self.target.get('__name__')}.{name}"
        if not is_submodule:
            del self.target[name]


class ClassHolder(AttributeHolder):
    is_always_watched = True

    def read(self) -> dict[str, Any]:
        return dict(sorted(vars(self.target).items()))

    def _set(self, name: str, value: Any) -> None:
        type.__setattr__(self.target, name, value)

    def _remove(self, name: str) -> None:
        type.__delattr__(self.target, name)


class SlotsHolder(AttributeHolder):
    def _names(self) -> Iterator[str]:
        for kind in type(self.target).__mro__:
            if "__slots__" not in vars(kind):
                continue
            for name, member in vars(kind).items():
                if isinstance(member, MemberDescriptorType):
                    yield name

    def read(self) -> dict[str, Any]:
        content = {}
        for name in self._names():
            with suppress(AttributeError, ValueError):  # it is empty
                content[name] = object.__getattribute__(self.target, name)
        return content

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self.target, name, value)

    def _remove(self, name: str) -> None:
        object.__delattr__(self.target, name)


class CellHolder(SlotsHolder):
    """Holds a variable of a closure."""

    target: CellType

    def _names(self) -> Iterator[str]:
        yield "cell_contents"
