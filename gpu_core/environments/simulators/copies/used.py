"""Prototypes whose fresh copies are in the state of one that has been played."""

from collections.abc import Callable
from typing import Any

from gpu_core.compiler.identity.description import attributes_of
from gpu_core.environments.adapter import layers_of
from gpu_core.environments.seeding import seed_each
from gpu_core.environments.simulators.copies import copying
from gpu_core.environments.simulators.copies.holders import AttributeHolder, GeneratorHolder, Holder
from gpu_core.environments.simulators.copies.ownership import own_layers
from gpu_core.environments.simulators.copies.prototype import Prototype, sharing
from gpu_core.environments.simulators.copies.reach import Reach
from gpu_core.environments.simulators.normalising.wrappers import add_taps


class ReplayedPrototype(Prototype):
    """Makes each copy by `replay`, which plays one to that state. It shares the classes and globals of `original`."""

    def __init__(self, original: Prototype, replay: Callable[[], Any]) -> None:
        vars(self).update(vars(original))
        self.replay = replay

    def fresh(self, seed: int) -> Any:
        env = self.replay()
        seed_each(self.generators(env), seed)
        return env


def _changes_in(holder: Holder) -> Any:
    """Return the attributes that are new or have changed, or the whole content of a holder of anything else."""
    content = holder.read()
    if not isinstance(holder, AttributeHolder):
        return content
    first = holder.first
    return {name: value for name, value in content.items() if name not in first or value is not first[name]}


def _apply(changes: Any, holder: Holder) -> None:
    """Give a holder what `_changes_in` returned."""
    if isinstance(holder, AttributeHolder):
        holder.write(holder.read() | changes)
    else:
        holder.write(changes)


class UsedPrototype(Prototype):
    """Each copy is a fresh one of `original`, which is then given the used copy's attributes, classes and globals.

    What cannot be pickled, such as a lock or an open file, stays the fresh copy's own. So do Gymnasium's wrappers.
    """

    def __init__(self, original: Prototype, env: Any) -> None:
        """`env` is the copy of `original` that is now running."""
        vars(self).update(vars(original))
        self.original = original
        with self.running():
            self.state.reset()
            outside = Reach(self.package, code=self.code).restorable()
        layers = layers_of(env)
        self._shares = sharing({*outside, *map(id, [*original.shared, *layers])})
        # Generators are left out, since each copy seeds them.
        holders = [holder for holder in self.state.holders if not isinstance(holder, GeneratorHolder)]
        self._changed = [holder for holder in holders if holder.is_changed()]
        changes = {index: _changes_in(holder) for index, holder in enumerate(self._changed)}
        attributes = [dict(attributes_of(layer)) for layer in own_layers(env)]
        if not self._can_be_copied((attributes, changes)):
            attributes = [self._copiable_part(values) for values in attributes]
            changes = self._copiable_part(changes)
        self._used_data, self._used_shared = copying.dumps_to_copy((attributes, changes), self._shares)
        # Where an attribute leads back to the used copy, each new one must lead to itself.
        depths = {id(layer): depth for depth, layer in enumerate(layers)}
        self._depths = [depths.get(id(value)) for value in self._used_shared]

    def _can_be_copied(self, value: object) -> bool:
        try:
            copying.loads(*copying.dumps_to_copy(value, self._shares))
        except Exception:  # pickling fails in many ways
            return False
        return True

    def _copiable_part(self, values: dict[Any, Any]) -> dict[Any, Any]:
        return {key: value for key, value in values.items() if self._can_be_copied(value)}

    def fresh(self, seed: int) -> Any:
        env = self.original.fresh(seed)
        add_taps(layers_of(env))  # which the used copy has among its layers
        layers = layers_of(env)
        shared = []
        for value, depth in zip(self._used_shared, self._depths, strict=True):
            shared.append(value if depth is None else layers[depth])
        with self.luck.repeated():
            attributes, changes = copying.loads(self._used_data, shared)
        for layer, values in zip(own_layers(env), attributes, strict=True):
            for name, value in values.items():
                object.__setattr__(layer, name, value)
        for index, content in changes.items():
            _apply(content, self._changed[index])
        seed_each(self.generators(env), seed)
        return env
