"""Templates of Python's less common syntax, and of NumPy's masks, axes and views. `grammar` explains the holes.

They are written as those of `statements` and `expressions` are, whose lists they join.
"""

# What a module needs for these templates.
HELPERS = """\
import collections

Pair = collections.namedtuple("Pair", "count level")
HALF, TRIPLE = lambda value: value / 2, lambda value: value * 3
LEVELS = {0: 0.1, 2: 0.7, 3: 2}


def checked(value):
    if value > 1.1:
        raise ValueError("too large")
    return value


def average(values):
    if not values:
        return 0.0
    return sum(values) / len(values)
"""

EXPRESSIONS = {
    "int": """
        len([v for v in <&list> if v > <threshold>]); sum(1 for v in <&floats> if v > <threshold>)
        next((i for i in range(5) if i > <int> % 7), -1); max(range(3), key=lambda i: <&list>[i])
        min(<int>, <int>, key=abs); sorted([<int>, <int>, 2])[<place>]; Pair(<int>, <float>).count; round(<int>, 1)
        <&grid>.argmax(); <&grid>.argmin(axis=1)[0]; len(np.argwhere(<grid> > <threshold>)); (<grid> > 1).sum(0)[1]
        np.digitize(<float>, [0.1, 0.3, 1.0]); np.searchsorted(TABLE, <float>); np.add(<int>, <bool>)
        np.argsort(<&floats>[:3], kind='stable')[<place>]; np.nonzero(<grid> > <threshold>)[1].sum()
    """,
    "float": """
        round(<float>, 1); round(<float>, 2); HALF(<float>); TRIPLE(<float>); (lambda v, w=<float>: v - w)(<float>)
        sum(v for v in <&list> if v > <threshold>); sum(v * 0.1 for v in range(<int> % 5)); sorted(<list>)[<place>]
        max(<list>, key=lambda v: -v); sorted(<&list>, key=abs, reverse=<bool> == 1)[0]
        max((<int>, <float>), <tuple>)[1]
        {**<&dict>, 'b': <float>}[<key>]; {'a': <float>, **<&dict>}['a']; Pair(*<tuple>).level
        <grid>.<reduction>(axis=0)[1]; <grid>.<reduction>(axis=1)[-1]; np.<reduction>(<&grid>, -1, keepdims=True)[0, 0]
        <&grid>[<&grid> > <threshold>].sum(); <&grid>[[0, 1], [1, <int> % 2]][1]; <&grid>.T[1, self.t % ROWS]
        <&floats>[<int> % 5 - 2 : <int> % 7].sum(); np.hstack([<float>, <&floats>[:2], <int>])[self.t % 4]
        np.squeeze(<grid>[:1])[1]; <grid>.reshape(-1)[self.t % 4]; np.stack([<floats>, <ints>]).sum(0)[<position>]
        np.diff(<floats>)[1]; np.ptp(<floats>); np.std(<floats>, ddof=1)
        np.vstack([<&grid>, <grid>])[-1 - self.t % 4, 1]
    """,
    "bool": """
        (<tuple> <order> <tuple>); any(i * 0.1 > <float> for i in range(<int> % 4)); np.allclose(<floats>, <floats>)
        (Pair(<int>, <float>) == <tuple>); np.any(<grid> > <threshold>, axis=0)[1]
    """,
    "floats": """
        np.roll(<floats>, <int>); np.append(<&floats>[1:], <float>); np.concatenate((<&floats>[2:], <&ints>[:2]))
        np.flip(<floats>).copy(); np.multiply(<floats>, <float>); np.full_like(<floats>, <float>)
        np.pad(<&floats>[1:], (1, 0)); np.tile(<&floats>, 2)[1 : N + 1].copy()
    """,
    "ints": "np.roll(<ints>, -1); np.append(<&ints>[1:], <int>); np.digitize(<floats>, [0, 0.3, 1.1])",
    "mask": "np.isin(<ints>, [0, 2]); np.logical_xor(<mask>, <floats>); np.roll(<mask>, self.t)",
    "grid": "np.roll(<grid>, <int>, axis=0); np.roll(<grid>, self.t, axis=1); np.fliplr(<grid>).copy()",
    "list": "sorted(<list>); sorted(<&list>, key=lambda v: v % 0.3)",
    "dict": "{**<&dict>}; {**<&dict>, 'a': <float>}",
}

# These have no blocks.
STATEMENTS = """
    if self.t % 3 == 0:; »<local1> = <float>; elif self.t % 3:; »<local1> = <int>; seen += <local1>
    if self.t > 2:; »<local1> = <floats>; if self.t > 4:; »seen += <local1>[1]
    for <local1> in range(1 + <int> % 3):; »<local2> = <float>; seen += <local1> + <local2>
    <local1> = lambda v: v + seen; seen += <float>; seen += <local1>(<float>)
    def <local1>(v, w=<float>):; »bump(<@list>, w); »return v * seen; seen += <local1>(<float>)
    <local1>, *<local2> = <list>; seen += <local2>[1] - <local1>
    <local1> = Pair(<int>, <float>) if <bool> else Pair(0, <float>); seen += <local1>._replace(count=2).level
    <local1> = Pair(1, <@list>); <local1>.level[0] = <float>
    <@list>.sort(key=lambda v: abs(v - <threshold>))
    <@list>.sort(reverse=True)
    <local1> = max(<@list2>, key=lambda v: bump(<@floats>, 0.1)[0] * v)
    try:; »seen += 0.3 / (self.t % 3); except ZeroDivisionError:; »seen += <float>
    try:; »seen += bump(<@list1>, 0.1)[self.t % 5]; »<@list1>[1] = 0.7; except IndexError:; »seen -= 0.1
    try:; »<local1> = LEVELS[self.t % 4]; except KeyError:; »<local1> = <float>; else:; »seen += 1; seen += <local1>
    <local1> = <float>; try:; »seen += checked(<local1>); except ValueError:; »<@float> = 0.3; finally:; »seen += 1
    try:; »for <local1> in range(self.t):; »»<@floats>[N - 5 + <local1> * 2] += 0.1; except LookupError:; »seen += 2
    match <int> % 4:; »case 0 | 3:; »»seen += <float>; »case <local1> if <bool>:; »»seen += <local1>
    match <tuple>:; »case (0, <local1>) | (2, <local1>):; »»seen += <local1>; »case _:; »»seen -= 0.1
    match <maybe>:; »case None:; »»seen += 0.3; »case <local1>:; »»seen += <local1>
    match <text>, <int> % 2:; »case 'low', 0:; »»seen += 0.1; »case _, 1:; »»seen += <float>
    <@floats>[<mask>] = <float>
    <@floats1>[<@floats1> > <threshold>] *= 0.7
    <@floats>[[0, 0, <position>]] += 0.1
    <local1> = <mask>; <@floats>[<local1>] = <floats>[<local1>]
    <@floats>[<ints> % N] = <floats>
    <@floats>[<int> % 5 - 2 : <int> % 7] = <float>
    <@ints>[<mask>] += 1
    <@ints1>[<@ints1> % N] = <int> % 97
    <@mask>[<mask>] = <float>
    <@mask>[:] = <floats>
    <@small>[<mask>] += 100
    <@grid1>[<@grid1> > <threshold>] = <float>
    <@grid>[[0, 1], [1, <int> % 2]] -= 0.1
    <@grid>[:, [0]] = <float>
    <@grid1> = np.roll(<@grid1>, <int>, axis=1); <@grid1>[0, 0] = <float>
    np.flip(<@floats>)[<position>] = <float>
    <@floats>.sort()
    self.note = average([len(str(v)) for v in self.history]) if self.history else None
    self.note = 0; for <local1> in str(<float>):; »if <local1> > '3':; »»self.note += 1
    self.note = {**<&dict>, self.t: round(<float>, 2), 'text': '{:.1f}'.format(<float>)}
"""

CONTROL = """
    match <int> % 3:; »case 0:; »»<block>; »case 1 if <bool>:; »»<block>
    try:; »seen += (0.1, 0.2)[self.t % 4]; except IndexError:; »<block>; else:; »<block>
"""

# A sound compiler may well decline these, so few classes have one.
DARING = """
    try:; »<block>; »seen += 1 / (self.t % 3); »<block>; except ArithmeticError:; »seen += 0.3
    try:; »seen += <&floats>[N - 3 + self.t % 5] + <float>; except Exception:; »<block>
    try:; »<local1> = np.percentile(<&floats>, self.t * 20); except ValueError:; »seen += 1
    if str(<float>) > '0.5':; »<block>
    if str(<float>) > '0.5':; »bump(<@list>, 0.1)
    for <local1> in str(self.t):; »<@floats>[0] += 0.1
    <local1> = str(self.t) > '5' and bump(<@list>, 0.1)
    <local1> = <@list> if str(self.t) > '5' else [0.1]; <local1>[0] = <float>
    <local1> = [bump(<@list>, 0.1) for v in str(self.t)]
    <local1> = [lambda: v for v in <&list>]; seen += <local1>[0]()
    seen += len([v for v in <&list> if v > <threshold>] + [0.1])
    seen += max((v for v in <&list> if v > <threshold>), default=0.3)
    <local1> = [[0.1], [<float>]]; max(<local1>)[0] += 1; seen += <local1>[0][0]
    <local1> = np.squeeze(<@floats2>[:1]); <@floats2> += 0.1; seen += <local1>
    <local1> = np.squeeze(<@floats>[:1]); <local1> += 0.1
    seen += (<&grid>[:, [1, 0]] * 0.1).sum()
    seen += np.argsort(<ints>)[1]
"""
