"""Templates of statements, by what they put to the test. `grammar` explains the holes.

`seen` is a local float that the step observes, so whatever is added to it is compared.
"""

from benchmarks.generated import syntax


def _split(text: str) -> list[str]:
    """A template is a line. In it, `;` starts the next line of code, and each `»` indents that line."""
    lines = [line.strip() for line in text.strip().splitlines()]
    return [line.replace("; ", "\n").replace("»", "    ") for line in lines]


NUMBERS = _split("""
    <@int> = <int> % 97
    <@int> += <int> % 5
    <@int> -= <bool>
    <@int1> *= 3; <@int1> %= 101
    <@int> //= <divisor>
    <@int> ^= <int> & 15
    <@int> |= 1 << self.t % 4
    <@int> &= <int>
    <@int> >>= 1
    <@float> = <float>
    <@float> = <float> % 7.3
    <@float> = min(max(<float>, -5), 5)
    <@float> += 0.1
    <@float> += <float>
    <@float> -= <float> * 0.1
    <@float> *= 0.7
    <@float> /= <real divisor>
    <@float> %= 1.1
    <@float> //= 0.7
    <@float1>, <@float2> = <@float2>, <@float1> + 0.1
    <@float> = <@float> = <float>
    <@bool> = <bool>
    <@bool> ^= <bool>
    <@maybe> = <maybe>
    if <@maybe1> is not None:; »<@maybe1> += 0.1; else:; »<@maybe1> = <float>
    <@text> = <text>
    <new int> = <int>
    <new float> = <float>
    <new bool> = <bool>
    seen += <float>
    seen += <float>
    seen += <float>
    seen += <int>
    seen += <bool>
    seen += (<local1> := <float>) * <local1>
""")

ARRAYS = _split("""
    <@floats>[<position>] = <float>
    <@floats>[<position>] += <float>
    <@floats> += <float>
    <@floats> -= <floats> * 0.1
    <@floats> *= 0.7
    <@floats> /= <real divisor>
    <@floats> %= 1.1
    <@floats>[:] = <floats>
    <@floats>[1:] = <floats>[:-1]
    <@floats1>[1:] = <@floats1>[:-1]
    <@floats1>[1:] += <@floats1>[:-1] * 0.1
    <@floats1>[:2] += <@floats1>[1:3]
    <@floats1>[:] = <@floats1>[::-1]
    <@floats1> -= <@floats1>[0]
    <@floats1>[0], <@floats1>[-1] = <@floats1>[-1], <@floats1>[0]
    <@floats>[::2] = <float>
    <@floats1> = (<floats>).astype(<real type>) % 7.3; seen += <@floats1>[1]
    <@floats1> = <@floats1> * 0.7 + 0.1
    <@floats>.fill(<float>)
    <@ints>[<position>] = <int> % 97
    <@ints>[<position>] += 1
    <@ints> += <mask>
    <@ints> //= 2
    <@ints> ^= <int> & 7
    <@ints>[:] = <ints> % 97
    <@mask>[<position>] = <bool>
    <@mask> ^= <mask>
    <@mask> = <mask>.copy()
    <@small>[<position>] = <int> % 100
    <@grid>[<cell>] = <float>
    <@grid>[<cell>] += 0.1
    <@grid>[self.t % ROWS] *= 0.7
    <@grid>[:, 1] += <float>
    <@grid1>[0] = <@grid1>[-1]
    <@grid>[:] = <grid> % 7.3
    <new floats> = <floats> * 0.7
    <new ints> = <ints> + 1
    <new mask> = ~<mask>
    seen += <floats>.<reduction>()
    seen += <floats>[<position>]
    seen += <ints>[<position>]
""")

CONTAINERS = _split("""
    <@list>[<place>] = <float>
    <@list>[<place>] += 0.1
    <@list> = list(<list>)
    <@list1>.append(<float>); seen += <@list1>.pop(0)
    <@list1>.insert(0, <float>); <@list1>.pop()
    <@list1>.extend([<float>]); del <@list1>[0]
    <@list1> += [<float>]; del <@list1>[1]
    <@list>.reverse()
    <@list>[:2] = [<float>, <int>]
    <new float>, <local1>, <new float> = <list>
    <new list> = list(<list>)
    <@tuple> = <tuple>
    <new int>, <new float> = <tuple>
    <@dict>[<key>] = <float>
    <@dict>[<key>] += 0.1
    <@dict>.update(a=<float>)
    <@dict>.update({'b': <float>})
    seen += <@dict>.setdefault('a', 0.3)
    <@dict1>['b'] = <@dict1>.pop('b') * 0.7
    <new dict> = <dict>.copy()
""")

ALIASES = _split("""
    <new floats1> = <@floats2>; <new floats1>[<position>] += 0.1; seen += <@floats2>[1]
    <new floats1> = <@floats2>; <@floats2> *= 0.7; seen += <new floats1>[1]
    <local1> = <@floats2>; <@floats2> = <@floats2> + 0.1; seen += <local1>[0]
    <new floats1> = <@floats>[::-1]; <new floats1>[0] = <float>
    <local1> = <@floats2>[1:]; <@floats2>[1] = <float>; seen += <local1>[0]
    <local1> = <@floats>[:2]; <local1> += <float>
    <local1> = <@floats2>[0]; <@floats2>[0] += 0.1; seen += <local1>
    <local1> = <@floats2>.copy(); <@floats2> += 0.1; seen += <local1>[1]
    <local1> = np.asarray(<@floats>); <local1>[0] += 0.1
    <local1> = np.asarray(<@floats>, <real type>); <local1>[0] += 0.1
    <local1> = np.array(<@floats>); <local1>[0] += 0.1
    <local1> = <@floats>[[0, 1]]; <local1>[0] += 0.1
    <local1> = <@ints2>[::2]; <local1> += 1; seen += <@ints2>[2]
    <local1> = <@grid>[self.t % ROWS]; <local1>[1] += <float>
    <local1> = <@grid2>[:, 0]; <@grid2> *= 0.7; seen += <local1>[1]
    for <local1> in <@grid>:; »<local1> += 0.1
    <new list1> = <@list2>; <new list1>[<place>] = <float>; seen += <@list2>[0]
    <local1> = <@list2>[:]; <@list2>[0] = <float>; seen += <local1>[0]
    <new dict1> = <@dict2>; <new dict1>['a'] += 0.1; seen += <@dict2>['a']
    <local1> = (<@floats2>, <float>); <local1>[0][1] += <local1>[1]
    <local1> = {'held': <@list2>}; <local1>['held'][1] = <float>
    <local1> = [[0.1, 0.2]] * 2; <local1>[0][1] = <float>; seen += <local1>[1][1]
    <local1> = <@float2>; <local1> += 0.1; seen += <local1> - <@float2>
    bump(<@floats>, <float>)
    seen += bump(<@list>, <float>)[1]
    same(<@floats>)[<position>] = <float>
    seen += <@floats1>[0] + bump(<@floats1>, 0.1)[0]
    seen += (<@floats1> + bump(<@floats1>, 0.1))[0]
""")

CONTROL = _split("""
    if <bool>:; »<block>
    if <bool>:; »<block>; else:; »<block>
    if <rare>:; »<block>
    if <rare>:; »<block>
    if <rare>:; »<block>; elif <bool>:; »<block>
    for <loop int> in range(3):; »<block>
    for <loop int1> in range(<int> % 4):; »if <loop int1> == 1:; »»continue; »<block>
    for <loop int> in range(4, 0, -2):; »<block>; »if <bool>:; »»break; else:; »seen += 0.3
    for <loop float> in <&list>:; »<block>
    for <local1> in <&floats>:; »if <local1> > <threshold>:; »»break; »seen += <local1>
    for <local1>, <local2> in enumerate(<@floats3>):; »<@floats3>[(<local1> + 1) % N] = <local2> * 0.7 + 0.1
    for <local1>, <local2> in enumerate(<@list3>):; »<@list3>[<local1> - 2] = <local2> * 0.7 + 0.1
    for <loop float>, <loop int> in zip(<&list>, <&ints>):; »<block>
    for <local1> in reversed(<@list2>):; »<@list2>[0] = <local1> + 0.1
    for <local1>, <local2> in <@dict3>.items():; »<@dict3>['b'] = <local2> * 0.7 + 0.1
    for <local1> in <@dict2>:; »<@dict2>[<local1>] *= 0.7
    <local1> = 0; while <local1> < 3 and <bool>:; »<local1> += 1; »<block>
    <local1> = 0.0; while <local1> < 0.1 * self.t:; »<local1> += 0.1; seen += <local1>
    <local1> = enumerate(<&list>); for <local2>, <local3> in <local1>:; »seen += <local2> * <local3>
""")

# Their results are never used. Some change the state on the way.
DEAD = _split("""
    <local1> = <float>
    <local1> = <floats>
    <local1> = np.median(<floats>)
    <local1> = np.percentile(<&floats>, 30)
    <local1> = sorted(<&list>)
    <local1> = f"{<&float>:.2f} at {self.t}"
    <local1> = bump(<@floats>, 0.1)
    <local1> = [bump(<@list>, v) for v in (0.1, 0.2)]
    <local1> = <bool> and bump(<@list>, 0.1)
    <local1> = np.median(bump(<@floats>, 0.1))
    <local1> = <@list2>.pop(); <@list2>.insert(0, 0.3)
    self.history.append(<float>)
    self.history.append((self.t, <floats>.copy()))
    self.history.append(bump(<@floats>, 0.1)[0])
    self.note = {'level': <float>, 'spread': np.ptp(<floats>)}
    print('at', self.t, <float>)
    print(bump(<@list>, 0.1))
    np.clip(<@floats>, 0, 1)
    np.sort(<@floats>)
""")

# A sound compiler may well decline these, so few classes have one.
DARING_STATEMENTS = _split("""
    np.clip(<@floats1>, 0.1, 0.7, <@floats1>)
    <local1> = np.clip(<@floats2>, 0.1, 0.7, <@floats2>)
    <local1> = np.clip(<@floats2>, 0.1, 0.7, out=<@floats2>)
    <local1> = <@floats2>.clip(0.1, 0.7, <@floats2>)
    <local1> = np.cumsum(<@floats2>, 0, None, <@floats2>); <@floats2> %= 1.1
    <local1> = <@floats2>.cumsum(0, None, <@floats2>); <@floats2> %= 1.1
    <local1> = np.add(<@floats2>, 0.1, <@floats2>)
    np.multiply(<@floats1>, 0.7, out=<@floats1>)
    <local1> = np.negative(<@floats2>, <@floats2>)
    <local1> = np.round(<@floats2>, 0, <@floats2>)
    <local1> = np.maximum(<floats>, 0.3, <@floats>)
    <local1> = np.subtract(<@floats2>, 0.1, **{'out': <@floats2>})
    <local1> = np.clip(*(<@floats2>, 0.1, 0.7, <@floats2>))
    <local1> = np.median(<@floats>, overwrite_input=True)
    <local1> = np.median(<@floats>, None, None, True)
    <local1> = np.percentile(<@floats>, 30, overwrite_input=True)
    self.history.append(np.add(<@floats1>, 0.1, <@floats1>)[0])
    print(np.negative(<@floats1>, <@floats1>))
    <local1> = np.add.at(<@floats>, [0, 0], 0.1)
    <local1> = <@floats>.sort()
    <@floats>[::-1].sort()
    <local1> = <@floats>.put(0, <float>)
    <local1> = np.put(<@floats>, [1], <float>)
    <local1> = np.copyto(<@floats>, <floats>)
    <local1> = np.putmask(<@floats>, <mask>, 0.1)
    <local1> = np.fill_diagonal(<@grid>, <float>)
    <local1> = <@list>.sort()
    <@floats>[<mask>] = <float>
    <@floats>[[0, 0, 1]] += 0.1
    <@ints>[<position>] = <float>
    <@small> += 100
    <@small>[<position>] *= <&small>[0].item() % 3
    <local1> = <@grid>.T; <local1>[1, 0] = <float>
    <local1> = <@grid>.ravel(); <local1>[1] += 0.1
    <local1> = <@grid>.T.ravel(); <local1>[1] += 0.1
    <local1> = <@grid>.reshape(-1); <local1> *= 0.7
    <local1> = <@grid2>.reshape(COLUMNS, ROWS); <@grid2> += 0.1; seen += <local1>[1, 0]
    <local1> = np.flip(<@floats>); <local1>[0] = <float>
    <local1> = <@floats>.view(); <local1>.fill(0.3)
    <local1> = <@floats>.astype(<real type>, copy=False); <local1>[0] += 0.1
    <local1> = np.atleast_1d(<@floats>); bump(<local1>, 0.1)
    <@floats> = <@floats>; <@floats>[0] += 0.1
    <@list> = <@list>; <@list>[0] += 0.1
    <@floats1> = <@floats1>[::-1]; <@floats1>[0] += 0.1
    <local1> = <@floats> if <bool> else <@floats>; <local1>[0] += 0.1
    self.note = <@floats1>; self.note[0] += 0.1
    self.history.append(<@floats>); self.history[-1][0] += 0.1
    self.history.append(<float>); seen += len(self.history)
    self.history.append(0.1); seen += sum(1 for v in self.history)
    <local1> = <@dict2>.values(); <@dict2>['a'] = <float>; seen += sum(<local1>)
    <local1> = same(<@dict2>.items()); <@dict2>['b'] += 0.1; seen += sum(v for k, v in <local1>)
    <local1> = [<@dict2>.values()]; <@dict2>['a'] += 0.1; seen += max(<local1>[0])
    <local1> = zip(<&list>, <&list>); seen += sum(v for v, w in <local1>); seen += sum(w for v, w in <local1>)
    <local1> = reversed(<@list2>); <@list2>[0] = <float>; seen += sum(<local1>)
    <local1> = enumerate(<@floats2>); <@floats2> += 0.1; seen += sum(v for i, v in <local1>)
    <local1> = same(reversed(<&list>)); seen += sum(<local1>) + sum(<local1>)
    <local1> = pairs(<@list2>); <@list2>[1] = <float>; seen += sum(v * w for v, w in <local1>)
    <local1> = (v * 0.1 for v in <&list>); seen += sum(<local1>) + sum(<local1>)
    <local1> = (v * seen for v in <&list>); seen += 0.1; seen += sum(<local1>)
    <local1> = tenths(<@list2>); <@list2>[0] = <float>; seen += sum(<local1>)
    <local1> = same(v for v in <@list2>); <@list2>[0] = <float>; seen += sum(<local1>)
    <local1> = (bump(<@list>, v) for v in (0.1, 0.2))
    <local1> = map(abs, <@list2>); <@list2>[0] = <float>; seen += sum(<local1>)
    <local1> = list(map(bump, [<@list>], [0.1]))
    <local1> = iter(<&list>); <local2> = next(<local1>); seen += sum(<local1>)
    <local1> = reversed(<&list>); <local2> = sorted(<local1>); seen += sum(<local1>)
    <local1> = enumerate(<&list>); for <local2> in <local1>:; »break; seen += sum(v for i, v in <local1>)
    <local1> = reversed(<&list>); seen += sum(v * w for v, w in zip(<local1>, <local1>))
    seen += any(bump(<@list>, 0.1)[0] > v for v in (0.3, 9.0, 1.0))
    for <local1> in (v + <@list2>[0] for v in (0.1, 0.2)):; »<@list2>[0] = <local1> * 0.7
    if self.t > 1:; »seen += sum(self.kept); self.kept = <@dict1>.values(); <@dict1>['a'] += 0.1
    if self.t > 1:; »seen += sum(self.kept); self.kept = reversed(<@list1>); <@list1>[0] += 0.1
    if self.t > 1:; »seen += self.kept[0]; self.kept = <@floats1>[1:]; <@floats1>[1] += 0.1
    if self.t == 1:; »self.kept = <@floats1>; <@floats1>[0] += 0.1; seen += self.kept[0]
    if self.t == 1:; »self.kept = <@grid1>[1]; self.kept[0] += 0.1; seen += <@grid1>[1, 0]
    if self.t == 1:; »self.kept = [<@list1>]; self.kept[0][1] += 0.1
    TABLE[0] += 0.1; seen += TABLE[0]
    type(self).rate *= 0.7; seen += self.rate
    self.rate += 0.1; seen += self.rate
""")

# Each raises in CPython on some step, and the compiled code must stop there too. `reward` is always used.
FAULTS = _split("""
    reward += 0.1 / (self.t - 7)
    reward += 0.1 % float(self.t - 7)
    reward += 5 // (self.t - 7)
    reward += math.sqrt(6.5 - self.t)
    reward += (1, 2, 3, 4, 5, 6)[self.t]
    reward += <&list>[self.t // 2]
    reward += <&floats>[N - 7 + self.t]
    assert self.t != 7
""")

SYNTAX = _split(syntax.STATEMENTS)
CONTROL += _split(syntax.CONTROL)
DARING_STATEMENTS += _split(syntax.DARING)

ORDINARY_STATEMENTS = [NUMBERS, NUMBERS, ARRAYS, ARRAYS, CONTAINERS, ALIASES, ALIASES, CONTROL, CONTROL, DEAD]
ORDINARY_STATEMENTS += [SYNTAX] * 3
