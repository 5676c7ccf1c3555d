"""Cells and rows of a constant DataFrame have pandas' values and types."""

import pytest

from gpu_core.compiler.frontend.objects.methods import Declined
from tests.support.differential import Stopped, assert_agrees, both_sides

pytestmark = pytest.mark.quick

HELPERS = """
import pandas as pd

def kind(x):
    return isinstance(x, (int, np.integer)) + 2 * isinstance(x, np.generic) + 4 * isinstance(x, np.float32)
"""
SETUP = """
days = np.arange(20)
self.numbers = pd.DataFrame({"sold": days * 3 % 7, "price": days * 0.1, "cost": (days * 0.3).astype("f4")})
self.mixed = self.numbers.assign(when=pd.date_range("2024-02-27", periods=20, freq="7h"), shop=["n", "s"] * 10)
self.mixed["open"] = days % 3 > 0
self.later = self.numbers[1:]
self.shuffled = self.numbers[::-1]
"""


@pytest.mark.parametrize(
    "body",
    [
        "d = self.numbers; q = [d.loc[t, 'sold'], d.at[t, 'cost'], d.iat[-t, 0], d['price'][t], d.sold.iloc[t]]\n"
        "return q + [kind(x) for x in q]",
        "r = self.numbers.iloc[t]; s = self.mixed.loc[t]; q = [r['sold'], r.cost, s['sold'], s.cost, s['open']]\n"
        "return q + [kind(x) for x in q]",
        "w = self.mixed.iloc[t]['when']; return w.hour, kind(w.hour), w.day, w.weekday(), self.mixed.when[t].month",
        "return self.mixed.loc[t, 'shop'] == 'n', self.numbers.loc[t, 'sold' if a else 'price'], len(self.mixed)",
        "return self.later.loc[t, 'price'], self.later.price.iloc[t], self.later.index[t], self.shuffled.iloc[t, 1]",
        "d = self.numbers; return [*d.iloc[t].values, *d.loc[t, ['cost', 'sold']].to_numpy(), *d.values[t]]",
        "d = self.mixed; return [*np.array(d.iloc[t][['sold', 'price']], dtype='f4'), d['price'].to_numpy()[t]]",
        "d = self.numbers; return [*d.iloc[t : t + 3]['price'].values, d.price[:t].mean()]",
        "d = self.numbers; return d.loc[t - 3 : t, 'sold'].sum(), d.price.max(), d[['price']].iloc[t, a * 0]",
        "r = self.mixed.iloc[t]; info = r.to_dict(), r['when'].isoformat(), str(r.name); return pd.isna(r['price'])",
        "r = self.mixed.iloc[t] if a else self.mixed.iloc[0]; return r['price'], np.max(self.numbers.sold[:t])",
        "try:\n    return self.later.loc[a, 'sold']\nexcept KeyError:\n    return -1",
    ],
)
def test_a_read_has_pandas_value_and_type(body):
    assert_agrees(body, SETUP, HELPERS)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("self.numbers.loc[t, 'sold'] = a; return t", "only while it is read"),
        ("self.numbers['sold'] = a; return t", "only while it is read"),
        ("return self.shuffled.loc[t, 'sold']", "Use iloc"),
        ("return self.mixed.iloc[t].values[0]", "array of objects"),
        ("return self.numbers.price.iloc[:t].median()", "median cannot be compiled for some rows of a Series"),
        ("unused = self.numbers.pop('sold') if t > 99 else 0; return t", "pop"),
    ],
)
def test_what_is_not_compiled_is_declined_in_pandas_words(body, cause):
    with pytest.raises(Declined, match=rf"line \d+: .*{cause}"):
        both_sides(body, SETUP, HELPERS)


def test_a_label_that_is_lacking_stops_with_its_line():
    with pytest.raises(Stopped, match=r"line \d+: a table has no row with this label"):
        both_sides("return self.later.loc[a - 1, 'sold']", SETUP, HELPERS)
