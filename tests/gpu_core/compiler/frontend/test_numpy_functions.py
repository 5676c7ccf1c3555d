"""The NumPy that only a simulator may use has CPython's bits, types, shapes and views."""

import numpy as np
import pytest

from benchmarks.generated.comparing import translate
from benchmarks.generated.playing import play
from gpu_core.compiler.frontend.objects.functions import numpy_functions as more_numpy
from gpu_core.compiler.frontend.objects.methods import Declined
from tests.support.differential import Stopped, assert_agrees, both_sides, source_of
from tests.support.thorough import alternating

pytestmark = pytest.mark.quick

# One number tells a result's values, in their order, and its type and shape.
HELPERS = """
WEIGHTS = np.sqrt(np.arange(2.0, 400))

def told(result):
    result = np.array(result)
    row = result.astype(float).flatten()
    kind = (result.dtype.kind == "f") + 2 * result.dtype.itemsize + 20 * result.ndim + 100 * sum(result.shape[:1])
    return (row * WEIGHTS[: len(row)]).sum() + kind
"""
OPERANDS = """
u = ((np.arange(6) * t + a) % 5 * 1.1).astype("{kind}"); v = u[::-1].copy(); x = u[1]
m = ((np.arange(12) * t + a) % 7 * 1.1).astype("{kind}").reshape(3, 4)
"""
MOVING = """
np.concatenate([u, [t]]); np.concatenate((m, m[:, :1]), axis=1); np.stack([u, v], axis=1); np.hstack([x, u, 0.5])
np.vstack((m, u[:4])); np.dstack([u, v]); np.column_stack((u, v)); np.append(m, x); np.tile(u, 2); np.repeat(m, 2, 0)
np.delete(u, 1); np.pad(m, 1, constant_values=3); np.pad(u, 2, "wrap"); np.triu(m); np.tril(m); u.repeat(2)
np.squeeze(m[:1]); np.squeeze(u[:1]); np.expand_dims(u, 0); np.transpose(m); np.swapaxes(m, 0, 1); np.moveaxis(m, 0, 1)
np.flip(m); np.fliplr(m); np.flipud(m); np.rot90(m); np.atleast_1d(x); np.atleast_2d(u); m[:1].squeeze(); m.T
m.transpose(); m.swapaxes(0, 1); np.reshape(m, (2, -1)); np.ravel(m.T); m.reshape(4, 3); m.ravel(); np.diag(u)
np.diagonal(m); np.roll(m, a - 2, axis=0); np.roll(m, -t, axis=1); np.roll(m, 5); np.roll(m, (1, 2), (0, 1))
"""
PICKING = """
np.nonzero(m); u.nonzero(); np.where(m > 2); np.flatnonzero(m); np.argwhere(m > 2); np.argwhere(u).ravel(); m[m > 2]
m[[0, a % 3], [t % 4, -1]]; m[:, [a, 1]]; m[u[:3] > 1]; m[np.where(m < 3)]; m[a % 3, u[:4] > 1]; m[None, ..., a]
u[a - 2 : t - 3]; m[t % 3 :, :a]; u[-t::2]; u[u > 1][::-1]; np.take(m, [a, t]); m.reshape(3, 2, 2)[[0, 1], :, a % 2]
"""
COMPUTING = """
np.add(u, 1); np.subtract([t, a], x); np.multiply(t, 2); np.divide(u, 3); np.floor_divide(u, 2); np.mod(u, 3)
np.equal(u, v); np.not_equal(u, x); np.less(a, t); np.less_equal(u, 2); np.greater(u, v); np.greater_equal(u, 2.2)
np.negative(u); np.invert(u > 1); np.bitwise_and(t, 6); np.bitwise_or(u > 1, v > 1); np.bitwise_xor(a, [1, t])
np.allclose(u, v); np.diff(m); np.full_like(u, t); np.logical_xor(u, v); np.outer(u, v); np.ptp(m, 0); np.trace(m)
np.nan_to_num(u / 0.0, posinf=9); np.ravel_multi_index((a, t), (4, 10)); np.unravel_index(m.argmax(), m.shape)
np.ndim(m); np.shape(m); np.size(u); np.isscalar(x); np.argsort(u, kind="stable"); u.argsort(kind="stable")
np.isin(u, [0, t]); np.searchsorted(np.sort(u), v); np.digitize(u, [0, 1.1, 3], right=True); np.digitize(x, [1, 2])
np.matmul(m > 2, u[:4] > 1); np.clip(u, a_min=1, a_max=None); u.clip(max=3); u.round(1)
np.take(u, u > 1)
np.trunc(u * -1.3); np.average(u, weights=v + 1); np.interp(u, [0.5, 2, 3], v[:3]); u.astype(float, copy=False)
"""
ALONG_AXES = """
m.sum(axis=0); m.sum(1, keepdims=True); m.mean(-1); np.var(m, axis=0); np.std(m, axis=1, ddof=1); m.prod(0); u.sum(0)
m.max(0); np.amin(m, 1); m.argmax(axis=0); np.argmin(m); np.any(m > 5, axis=1); m.all(0); np.count_nonzero(m, axis=0)
np.linalg.norm(m, axis=1)
"""


def calls_in(*texts):
    return [call.strip() for text in texts for line in text.strip().splitlines() for call in line.split(";")]


def assert_each_agrees(calls, operands):
    body = operands + "return " + ", ".join(f"told({call})" for call in calls) + ","
    expected, compiled = both_sides(body, helpers=HELPERS)
    differing = [call for at, call in enumerate(calls) if not np.array_equal(expected[:, at], compiled[:, at])]
    assert not differing


LINES = "".join((MOVING, PICKING, COMPUTING, ALONG_AXES)).replace("\n\n", "\n").strip().splitlines()


@pytest.mark.parametrize(("line", "kind"), alternating(LINES, ["f4", "u1"]))
def test_a_function_has_cpythons_bits_type_and_shape(line, kind):
    assert_each_agrees(calls_in(line), OPERANDS.format(kind=kind))


def test_no_function_goes_untested():
    names = {call.partition("(")[0] for call in calls_in(MOVING, PICKING, COMPUTING)}
    tested = {getattr(np, name[3:]) for name in names if name.startswith("np.")}
    tested |= {getattr(np.ndarray, name.rpartition(".")[2], None) for name in names}
    assert not more_numpy.FUNCTIONS.keys() - tested


@pytest.mark.parametrize("shape", [(20, 9), (20, 1), (2, 140), (9, 10, 2)])
def test_a_sum_along_an_axis_is_in_numpys_order(shape):
    operands = f"m = (np.sqrt(np.arange({np.prod(shape)}.0) + t) * 0.1).astype('f4').reshape{shape}\n"
    assert_each_agrees(["m.sum(0)", "m.sum(1)", "m[::-1].mean(0)", "m[:, ::2].var(1)", "m.std(0)"], operands)


WRITES = [
    "self.g[[1, 2]] += a; return self.g",
    "if a == 0:\n return self.g\nif a == 1:\n self.g = np.roll(self.g, 1)\nself.g[a] = t; return self.g + 0",
    "g = self.g + t; g[g > 5] = 0; g[[0, a]] += 0.5; g[g < 4] *= 2; return g",
    "m = np.ones((3, 4), int); m[m > a] = t; m[[0, 2], [a, 1]] = [7, t * 1.5]; m[:, [0]] -= 1; return m",
    "g = self.g + t; g[g > 5] = g[g > 5][::-1]; i = np.array([1, 0, a]); i[i % 3] = [4, 5, 6]; return [*g, *i]",
    "b = self.g > a; b[b[::-1]] = False; c = np.zeros((4, 2), bool); c[:, 1] = self.g * a * 0.1; return [*b, *c.T[1]]",
    "m = np.zeros((2, 6)); m[0, a : t - 2] = 1; m[1, 5 - t : 5] = 2; return m",
    "m = np.zeros((3, 4)); m.T[a, 1] = t; np.flip(m)[0, a] += 1; np.squeeze(m[None])[0] += 2; return m",
    "self.g[self.g > a] += 1; self.g[self.g > 9] = t; self.g.sort(); return self.g",
    "g = np.array([250, t, 3], np.uint8); g[g > a] += 9; g[[1]] = np.array([300]); return g",
]


@pytest.mark.parametrize("body", WRITES)
def test_a_write_changes_what_numpys_does(body):
    assert_agrees(body)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("g = self.g + t; r = g.reshape(2, 2); g[0] = 9; return r", "written since"),
        ("g = self.g + t; g.ravel()[0] = 9; return g", "written since"),
        ("g = self.g[:1] + t; x = np.squeeze(g); g[0] = 0; return x", "view with no dimensions"),
        ("g = self.g[:1] + t; x = np.squeeze(g); x += 1; return g", "no dimensions"),
        ("x = np.squeeze(self.g[:1]); x += 1; return self.g", "no dimensions"),
        ("x = np.squeeze(self.g[:1]) if a else None\nif x is not None: x += 1\nreturn self.g", "no dimensions"),
        ("x = np.asarray(self.z); x += 1; return self.z", "no dimensions"),
        ("if t > 1: self.x += 1\nelse: self.x = np.squeeze(self.g[:1])\nreturn self.g", "no dimensions"),
        ("if t > 1: self.g[0] = t\nelse: self.x = np.squeeze(self.g[:1])\nreturn self.x", "no dimensions"),
        ("return np.argsort(self.g * a)", "differs between computers"),
        ("return (np.ones((9, 9)) * 0.1 * t).T.sum(0)[0]", "transposed"),
    ],
)
def test_what_cannot_keep_its_meaning_is_declined(body, cause):
    with pytest.raises(Declined, match=rf"line \d+: .*{cause}"):
        both_sides(body, "self.x = 0.0; self.z = np.array(1.0)")


def test_a_view_with_no_dimensions_is_kept_where_its_array_is_not():
    assert_agrees("old = self.x; self.x = np.squeeze(self.g[:1] + t); return old", "self.x = 0.0")


def test_an_index_out_of_range_stops_before_anything_is_written():
    with pytest.raises(Stopped, match="out of range"):
        both_sides("g = self.g + t; g[[0, t]] = 1; return g")
    assert_agrees("g = self.g + t\ntry:\n    g[[0, t]] = 1\nexcept IndexError:\n    pass\nreturn g")


def test_an_angle_has_its_quarter_and_its_special_cases():
    body = """
    x = [-0.0, 0.0, -math.inf, -1.0][a]; y = [0.0, -0.0, 1.0, math.inf, -1.0][t % 5]
    return math.atan2(y, x), math.atan2(x, y), math.acos(a % 3 - 1), math.isnan(np.arctan2(y, math.nan))
    """
    assert_agrees(body)


def test_a_large_array_takes_loops_however_short_its_axes_are():
    body = """
    m = np.zeros((16, 16, 16)); m[a, t] = 1; m = np.roll(m * 2, t, axis=1); m[m > 1] = 3
    return m.sum(), m.max(0)[t, 0], np.count_nonzero(m), np.concatenate([m[0], m[a]]).any(), len(np.argwhere(m[a]))
    """
    assert_agrees(body)
    source = source_of(body)
    assert len(list(translate(source, play(source)).step.instructions())) < 10_000
