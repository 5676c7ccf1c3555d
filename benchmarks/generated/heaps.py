"""Templates for inner objects, for collections that grow, and for integers past 32 bits.

| Kind | What it is |
|---|---|
| queue | a list of numbers that grows |
| deque, ring | a deque of numbers, without a maxlen and with one |
| set | a set of integers |
| pairs | a list of tuples |
| rows, jobs | a list of lists of two numbers, and one of objects |
| floors | a list of three lists that grow |
| berths | a list of three, each None or a row |
| frames | a deque of arrays |
| big | an integer that passes 32 bits |
"""

from dataclasses import dataclass

from benchmarks.generated.grammar import Scope
from benchmarks.generated.statements import _split

OWN_SHARE = 0.6  # of the statements in such a class are from here

CLASSES = """\
import collections
import copy
import dataclasses
import heapq


@dataclasses.dataclass
class Job:
    left: int
    worth: float = 0.1

    def work(self, amount):
        self.left -= 1
        self.worth += amount
        return self


class Part:
    wear = 0

    def __init__(self, whole=None):
        self.whole = whole

    def use(self, amount):
        self.wear = (self.wear + amount) % 11
        return self

    @property
    def age(self):
        return self.wear + self.whole.t


class Spare(Part):
    def use(self, amount):
        return super().use(amount + 1)


class Shell:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.inner, name)


def weighed(values):
    total = 0.0
    for position, value in enumerate(values):
        total += value * (position + 1)
    return total


"""
BUILT = [
    "self.part = Part(self)",
    "self.part.core = Spare(self)",
    "self.twin = self.part",
    "self.parts = [self.part, self.part.core]",
    "self.shell = Shell(self.part)",
    "self.made = Spare(self)",
]
MADE_BY_RESET = ["self.made = Spare(self)", "self.other = self.made", "self.made.piece = Part(self.made)"]
# Each owner of attributes, with the other ways to it.
OWNERS = {
    "self": ["self", "self", "self.part.whole"],
    "self.part": ["self.part", "self.twin", "self.parts[0]", "self.shell.inner"],
    "self.part.core": ["self.part.core", "self.shell.core", "self.parts[1]"],
    "self.made": ["self.made", "self.other", "self.made.piece.whole"],
}

# For each kind of attribute: the values that it may start with, and the numbers that show it in the observation.
ATTRIBUTES = {
    "queue": (["[]", "[]", "[0.1, 0.7]", "[0, 1, 2]"], ["len({})", "weighed({})"]),
    "deque": (["collections.deque()", "collections.deque([0, 0.3])"], ["len({})", "weighed({})"]),
    "ring": (["collections.deque(maxlen=3)", "collections.deque([0.0] * 4, 4)"], ["len({})", "weighed({})"]),
    "set": (["set()", "{1, 2}"], ["len({})", "sum({})"]),
    "pairs": (["[]", "[(1, 0.5)]"], ["len({})", "weighed([n + x for n, x in {}])"]),
    "rows": (["[]", "[]", "[[1, 0.5], [1, 0.5]]"], ["len({})", "weighed([row[0] + row[1] for row in {}])"]),
    "jobs": (["[]", "[]", "[Job(2), Job(3)]"], ["len({})", "weighed([job.left + job.worth for job in {}])"]),
    "floors": (["[[], [], []]", "[[0.1], [], [2, 3]]"], ["weighed([weighed(floor) for floor in {}])"]),
    "berths": (["[None] * 3"], ["weighed([-1 if row is None else row[0] + row[1] for row in {}])"]),
    "frames": (["collections.deque([np.zeros(2)] * 2, 2)"], ["{}[0][1]", "{}[-1][0]"]),
    "big": (["1", "12345", "np.int64(7)"], ["{} % 1009"]),
}

PARTS = _split("""
    self.part.use(<int>); seen += self.twin.wear
    seen += self.parts[<int> % 2].use(<int>).age + self.part.core.wear
    seen += self.shell.use(<int> % 3).wear + self.shell.age
    self.made.use(<int>); seen += self.other.age + self.made.piece.use(1).whole.wear
    self.kept = self.made.piece if <bool> else Part(self); self.kept.use(1); seen += self.other.piece.wear
    <local1> = self.part if <bool> else self.part.core; <local1>.wear += 1; seen += self.shell.wear
    for <local1> in self.parts:; »seen += <local1>.use(1).wear
    <local1> = Job(<int>); <local2> = <local1>; if <bool>:; »<local2>.work(<float>); seen += <local1>.worth
    <local1> = Job(1, <float>); <local2> = copy.copy(<local1>).work(0.1); seen += <local1> == <local2>
    <local1> = Job(0); for <local2> in range(self.t % 4):; »<local1> = Job(<local1>.left + 2); seen += <local1>.left
    <local1> = copy.copy(self.part); self.part.use(1); seen += <local1>.use(2).wear
    seen += getattr(self.part, 'mark', 0.3); if <bool>:; »self.twin.mark = <float>
""")

QUEUES = _split("""
    <@queue>.append(<float>)
    <@queue>.append(<int>)
    if <bool>:; »<@queue>.append(<float>)
    <@queue>.insert(<int> % 7 - 3, <float>)
    if len(<@queue1>) < 9:; »<@queue1> += [<float>, <int>]
    if len(<@queue1>) < 5:; »<@queue1>.extend(<&queue>[:4])
    if <@queue1>:; »seen += <@queue1>.pop()
    if <@queue1>:; »seen += <@queue1>.pop(0)
    if len(<@queue1>) > 1:; »del <@queue1>[<int> % len(<@queue1>)]
    if <@queue1>:; »<@queue1>[<int> % len(<@queue1>) - 1] += <float>
    if <float1> in <@queue2>:; »<@queue2>.remove(<float1>)
    while len(<@queue1>) > 3:; »seen += <@queue1>.pop(1)
    del <@queue>[<int> % 5 - 2 : <int> % 7 - 2]
    <@queue>[<int> % 3 : <int> % 4] = [<float>, 0.3]
    <@queue>.reverse()
    <@queue>.sort()
    if <rare>:; »<@queue>.clear()
    <@queue1> = [v * 0.7 for v in <@queue1> if v > <threshold>] + [<float>]
    <@queue> = (<&queue> + [<float>] * (self.t % 3))[-5:]
    <new queue> = [v for v in <&queue> if v <order> <threshold>]
    <new queue> = <&queue>[<int> % 5 - 2 :]
    <new queue> = [i for i in range(5) if i != <int> % 5]
    <new queue1> = <@queue2>; <new queue1>.append(<float>); seen += len(<@queue2>)
    <local1> = <@queue2>.copy(); <@queue2>.append(0.1); seen += weighed(<local1>)
    <@queue1>, <@queue2> = <@queue2>[:], <@queue1>[::-1]
    for <local1> in <@queue2>:; »if <local1> <order> <threshold>:; »»<@queue2>.remove(<local1>)
    for <local1> in <@queue2>:; »if len(<@queue2>) < 5:; »»<@queue2>.append(<local1> + 0.1)
    for <local1> in reversed(<@queue2>):; »seen += <local1>; »if <bool>:; »»<@queue2>.pop(0)
    for <local1>, <local2> in enumerate(<@queue3>):; »if <local2> > <threshold>:; »»del <@queue3>[<local1>]
    for <local1>, <loop float> in enumerate(<&queue>):; »if <local1> > 9:; »»break; »<block>
    for <loop int> in range(self.t % 4):; »<@queue>.append(<float>); »<block>
    seen += sum(<&queue>) + len(<&queue>)
    seen += max(<&queue1>) - min(<&queue1>) if <&queue1> else 0.3
    seen += np.<reduction>(<&queue1>) if len(<&queue1>) else 0.1
    seen += weighed(sorted(<&queue>, reverse=True))
    seen += sum(v * w for v, w in zip(<&queue>, <&queue>[1:]))
    seen += any(v > <threshold> for v in <&queue>) + <&queue>.count(0.1)
    seen += (<&queue> == <&queue>[::-1]) + (<&queue> != [])
    seen += <&queue1>.index(<&queue1>[-1]) if <&queue1> else -1
""")

DEQUES_AND_SETS = _split("""
    <@deque>.append(<float>)
    <@deque>.appendleft(<int>)
    <@deque1>.append(<float>); seen += <@deque1>.popleft()
    if <@deque1> and <bool>:; »seen += <@deque1>.pop()
    while <@deque1> and <@deque1>[0] < <threshold>:; »<@deque1>.popleft()
    <@deque>.rotate(<int>)
    seen += sum(<&deque>) + (0.3 in <&deque>)
    <new queue> = list(<&deque>)
    <@ring>.append(<float>)
    if <bool>:; »<@ring>.appendleft(<float>)
    <@ring>.extend([<float>] * (self.t % 6))
    if <@ring1>:; »<@ring1>[-1] *= 0.7; »seen += np.mean(<@ring1>)
    if <@ring1> and <bool>:; »seen += <@ring1>.popleft()
    for <local1> in range(self.t % 5):; »<@ring>.append(<local1>)
    <@frames>.append(np.array([<float>, 0.1], float))
    <local1> = <&frames>[0] + 0.1; <@frames>.append(<local1>); <@frames>.append(<local1>)
    seen += np.array(<&frames>).sum()
    <@set>.add(<int> % 9)
    <@set>.discard(<int> % 5)
    if <int1> in <@set2>:; »<@set2>.remove(<int1>); else:; »<@set2>.add(<int1>)
    <@set> |= {<int> % 4, 3}
    <@set1> = (<@set1> - {self.t % 4}) | (<&set> & {1, 2})
    <@set1> = {v + 1 for v in sorted(<@set1>) if v < 7}
    seen += max(<&set>, default=0) + (<&set> == {1, 2})
    seen += len(set(<&queue>))
    seen += sum(v * v for v in <&set> if v != 2) + all(v < 5 for v in <&set>)
    for <local1> in <&set>:; »<@floats>[<local1> % N] = 0.3
    <@big1> = (<@big1> * 1103515245 + 12345) % 2**31
    <@big1> = (<@big1> + self.t) % 1000 * 7654321; seen += <@big1> // 1000 % 7
    <@big1> = (<@big1> % 97 << 40) - self.t >> 3; seen += <@big1> % 5 + (<@big1> > 1e9)
    seen += (<&big> % 99991) ** 3 % 11 + abs(-<&big>) % 3
""")

POOLS = _split("""
    <@pairs>.append((<int>, <float>))
    if <@pairs1>:; »<new int>, <new float> = <@pairs1>.pop(0)
    <@pairs1> = [(n - 1, x) for n, x in <@pairs1> if n > 0]
    <@pairs>.sort()
    heapq.heappush(<@pairs>, (<int> % 3, <float>))
    if <@pairs1>:; »seen += heapq.heappop(<@pairs1>)[1]
    heapq.heapify(<@queue>)
    seen += min(<&pairs>, default=(0, 0.1))[1] + ((1, 0.5) in <&pairs>)
    <@rows>.append([<int> % 3, <float>])
    <@rows> += [[1, 0.5]]
    <local1> = [<int>, 0.5]; <@rows>.append(<local1>); <local1>[1] += 0.1
    if <@rows1>:; »<@rows1>[<int> % len(<@rows1>)][self.t % 2] += 1
    if 0 < len(<@rows1>) < 9:; »<@rows1>.append(<@rows1>[0]); »<@rows1>[0][1] += 0.1
    if <@rows1>:; »<local2> = <@rows1>.pop(0); »<local2>[0] += 1; »<@rows>.insert(1, <local2>)
    if <@rows1>:; »<local2> = <@rows1>[-1][:]; »<@rows1>[-1][1] = <float>; »seen += sum(<local2>)
    for <local1> in reversed(<@rows2>):; »<local1>[0] -= 1; »if <local1>[0] < 0:; »»<@rows2>.remove(<local1>)
    for <local1> in <@rows2>:; »if <local1> == [1, 0.5]:; »»<@rows2>.remove(<local1>); »<local1>[1] += 0.1
    <@rows1> = [row for row in <@rows1> if row[0] != <int> % 3]
    <new rows> = <&rows>[-2:]
    <@jobs>.append(Job(<int> % 4, <float>))
    if <bool>:; »<@jobs>.insert(0, Job(2))
    for <local1> in <@jobs2>:; »<local1>.work(<float>); <@jobs2> = [job for job in <@jobs2> if job.left > 0]
    for <local1> in list(<@jobs2>):; »if <local1>.work(0.1).left < 1:; »»<@jobs2>.remove(<local1>)
    if <@jobs1>:; »min(<@jobs1>, key=lambda job: job.left).worth += <float>
    <@jobs>.sort(key=lambda job: -job.worth)
    if <@jobs1>:; »self.held = <@jobs1>[-1]; if hasattr(self, 'held'):; »seen += self.held.work(0.1).worth
    if len(<@jobs1>) > 1:; »seen += (<@jobs1>[0] is <@jobs1>[-1]) + (<@jobs1>[0] == <@jobs1>[1])
    <new jobs> = <&jobs>[::-1]
    <@floors>[<place>].append(<float>)
    <@floors1>[<place>] = []; <@floors1>[<place>].append(0.3)
    <@floors1>[<place>] = [v for v in <@floors1>[<place>] if v <order> <threshold>] + [<int>]
    <local1> = <@floors>[<place>]; if <local1>:; »seen += <local1>.pop(0)
    for <local1> in <@floors2>[<place>]:; »if len(<@floors2>[0]) < 5:; »»<@floors2>[0].append(<local1>)
    <@floors1>[0], <@floors1>[<place2>] = <@floors1>[<place2>], <@floors1>[0]
    <new queue> = <@floors>[<place>]
    seen += sum(<&floors>[<place>]) + max(len(floor) for floor in <&floors>)
    <@berths>[<place>] = [<int>, <float>] if <bool> else None
    <local1> = <@berths>[<place>]; if <local1> is not None:; »<local1>[1] += 0.1
    <@berths1>[0] = <@berths1>[<place>]
    for <local1> in <@berths>:; »if <local1>:; »»<local1>[0] += 1
    <new queue> = [i for i in range(3) if <&berths>[i] == None]
""")

# A sound compiler may well decline these.
DARING = _split("""
    for <local1> in <&set>:; »seen = seen * 0.7 + <local1>
    for <local1> in <@deque2>:; »if self.t > 99:; »»<@deque2>.pop()
    for <local1>, <local2> in zip(<@queue3>, <@queue3>):; »if <local1> > 0.3:; »»<@queue3>.pop()
    <local1> = reversed(<@queue2>); <@queue2>.append(0.3); seen += sum(<local1>)
    <local1> = <@queue> if <bool> else <@queue>; <local1>.append(0.1)
    <@queue1> = <@queue2>; <@queue1>.append(0.1)
    <@queue>.append(0.1); self.kept = <@queue>
    self.kept = [self.t, 0.5]; <@rows1>.append(self.kept); self.kept[1] += 0.1; del <@rows1>[:-3]
    if self.t > 1:; »self.kept[0] += 0.1; self.kept = <@floats>
    seen += self.kept[1] if self.t > 1 else 0; self.kept = <@list1>; <@list1> = [v + 0.1 for v in <@list1>]
    if <@rows1>:; »<@rows1>[0].append(0.1)
    <local1> = copy.deepcopy(<@rows2>); for <local3> in <local1>:; »<local3>[0] += 1
    <@frames>[0][1] += 0.1
    <local1> = np.zeros(2); for <local2> in range(self.t % 3):; »<local1> += 0.1; »<@frames>.append(<local1>)
    self.kept = np.full(2, 0.1) if self.t == 1 else self.kept; <@frames>.append(self.kept); self.kept[0] += 0.1
    <local1> = Part(self); <local1>.next = <local1>; <local1>.next.use(3); seen += <local1>.wear
    vars(self.part)['wear'] = self.t; seen += self.twin.wear
""")

STATEMENTS = [PARTS, QUEUES, QUEUES, DEQUES_AND_SETS, POOLS, POOLS]


@dataclass
class HeapScope(Scope):
    """A scope whose statements are often from here."""

    def statement(self) -> str:
        if self.generator.random() > OWN_SHARE:
            return super().statement()
        templates = self.usable([template for group in STATEMENTS for template in group])
        if self.is_nested:
            templates = [template for template in templates if "<block>" not in template]
        return self.fill(self.generator.choice(templates))
