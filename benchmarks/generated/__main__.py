"""Compare generated classes with CPython: python -m benchmarks.generated [--first N] [--count N] [--processes N]

It exits with 1 if any class differs or crashes. `--show SEED` prints one class, shrunk if it does not agree.
"""

import argparse
import re
import sys
import time
from collections import Counter, defaultdict
from functools import partial

from benchmarks.generated.classes import generate
from benchmarks.generated.comparing import Outcome, Verdict, judge_as_seed
from benchmarks.generated.shrinking import shrink
from benchmarks.generated.workers import judge_apart, judge_seeds

CAUSES_SHOWN = 15


def _cause(verdict: Verdict) -> str:
    """The detail, less the line and the names that are one class's own."""
    cause = re.sub(r"^line \d+: (`.*?`:? )?", "", verdict.detail)
    return re.sub(r"(self\.)?\b[a-z]+_?\d\b", "X", cause)[:150]


def show(seed: int) -> bool:
    """Returns whether the class fails."""

    def judge(source: str) -> Verdict:
        return judge_apart(partial(judge_as_seed, seed), [source])[0]

    def still_shows(candidate: str) -> bool:
        verdict = judge(candidate)
        return verdict.outcome is first.outcome and (first.is_failure or _cause(verdict) == _cause(first))

    source = generate(seed)
    first = judge(source)
    if first.outcome is not Outcome.AGREES:
        source = shrink(source, still_shows)
    verdict = judge(source)
    print(source)
    print(f"# Seed {seed} {verdict.outcome.value}. {verdict.detail}")
    return verdict.is_failure


def survey(seeds: range, processes: int) -> bool:
    """Returns whether any class fails."""
    started = time.perf_counter()
    verdicts = {}
    for seed, verdict in judge_seeds(seeds, processes):
        verdicts[seed] = verdict
        if verdict.is_failure:
            print(f"Seed {seed} {verdict.outcome.value}: {verdict.detail}", flush=True)
    compiled = sum(verdict.has_compiled for verdict in verdicts.values())
    print(f"\n{len(seeds):,} classes took {time.perf_counter() - started:,.0f} s, and {compiled:,} compiled.")
    counts = Counter(verdict.outcome for verdict in verdicts.values())
    for outcome in Outcome:
        print(f"{counts[outcome]:8,}  {outcome.value}")
    for outcome in (Outcome.DECLINED, Outcome.STOPPED_ALONE):
        seeds_by_cause = defaultdict(list)
        for seed, verdict in verdicts.items():
            if verdict.outcome is outcome:
                seeds_by_cause[_cause(verdict)].append(seed)
        if seeds_by_cause:
            print(f"\nThe commonest causes of '{outcome.value}':")
        for cause, found in sorted(seeds_by_cause.items(), key=lambda item: -len(item[1]))[:CAUSES_SHOWN]:
            print(f"{len(found):8,}  {cause} (seed {found[0]})")
    return any(verdict.is_failure for verdict in verdicts.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.generated", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=500, help="how many classes")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--show", type=int, metavar="SEED", help="print this seed's class")
    arguments = parser.parse_args()
    if arguments.count < 1 or arguments.processes < 1:
        parser.error("--count and --processes must be at least 1")
    if arguments.show is None:
        has_failed = survey(range(arguments.first, arguments.first + arguments.count), arguments.processes)
    else:
        has_failed = show(arguments.show)
    sys.exit(1 if has_failed else 0)


if __name__ == "__main__":
    main()
