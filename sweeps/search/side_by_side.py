"""Several searches, one for each condition, whose rounds are trained together so that they fill a device.

A search is a plain function that waits for its agents. So each runs on a thread of its own, which serves only to keep
its place: one thread runs at a time, and all training is done on the caller's.
"""

from collections.abc import Callable, Sequence
from queue import SimpleQueue
from threading import Thread
from typing import NamedTuple

from gpu_core.validation import Array
from sweeps.search.judging import Evaluate, Request
from sweeps.search.phases import SearchResult

Columns = list[dict[str, Array]]  # for each environment, as `Evaluate` gives them
Search = Callable[[Evaluate], SearchResult]


class Asked(NamedTuple):
    """What one search is waiting for."""

    request: Request
    names: tuple[str, ...]


class _Abandoned(BaseException):
    """Ends a search whose agents will never come."""


class _Paused:
    """A search that runs only within `resume`."""

    def __init__(self, search: Search) -> None:
        self.answers: SimpleQueue[Columns | None] = SimpleQueue()
        self.news: SimpleQueue[Asked | SearchResult | BaseException] = SimpleQueue()
        Thread(target=self._run, args=[search], daemon=True).start()

    def _run(self, search: Search) -> None:
        try:
            self._wait()
            self.news.put(search(self._evaluate))
        except BaseException as error:  # which `resume` raises on the caller's thread
            self.news.put(error)

    def _evaluate(self, request: Request, names: tuple[str, ...]) -> Columns:
        self.news.put(Asked(request, names))
        return self._wait()

    def _wait(self) -> Columns:
        answer = self.answers.get()
        if answer is None:
            raise _Abandoned
        return answer

    def resume(self, answer: Columns) -> Asked | SearchResult:
        """Give it what it asked for, and run it until it asks again or has finished."""
        self.answers.put(answer)
        news = self.news.get()
        if isinstance(news, BaseException):
            raise news
        return news

    def abandon(self) -> None:
        self.answers.put(None)


def search_side_by_side(
    searches: Sequence[Search], evaluate: Callable[[dict[int, Asked]], dict[int, Columns]]
) -> list[SearchResult]:
    """Run the searches to their ends. `evaluate` is given all that they wait for in a round, by their places."""
    paused = [_Paused(search) for search in searches]
    results = {}
    answers: dict[int, Columns] = {place: [] for place in range(len(searches))}
    try:
        while answers:
            asked = {}
            for place, answer in answers.items():
                news = paused[place].resume(answer)
                if isinstance(news, Asked):
                    asked[place] = news
                else:
                    results[place] = news
            answers = evaluate(asked) if asked else {}
    finally:
        for search in paused:
            search.abandon()
    return [results[place] for place in range(len(searches))]
