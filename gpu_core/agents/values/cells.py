from dataclasses import fields

from gpu_core.compiler.frontend.values import Array, Axis
from gpu_core.compiler.ir import Buffer


class _Alias(Buffer):
    place = property(lambda self: self.of.place, lambda self, value: None)


def raw_cells(table: Array, rows: int, actions: int) -> Array:
    alias = _Alias(
        **{f.name: getattr(table.buffer, f.name) for f in fields(Buffer)} | {"tilings": 1, "is_masked": False}
    )
    alias.of = table.buffer
    return Array(alias, (Axis(rows, 1, 0), Axis(actions, 0, 1)))
