"""Listing every line that keeps an object from being compiled."""

import re
from functools import partial
from typing import NamedTuple

from gpu_core.compiler.frontend.objects.layers.statements import ObjectTranslator
from gpu_core.compiler.frontend.objects.methods import Bodies, Body, Declined, Methods
from gpu_core.compiler.frontend.values import Scalar

PLACE = re.compile(r"(?P<file>.*?), line (?P<line>\d+)")


class Refusal(NamedTuple):
    where: str  # the file and the line. It is empty where the cause lies in no one line
    reason: str  # the cause, and then what to write instead

    def __str__(self) -> str:
        return f"{self.where}: {self.reason}" if self.where else self.reason


def _from_text(text: str) -> Refusal:
    place = PLACE.match(text)
    if place is None:
        return Refusal("", text)
    return Refusal(place[0], text.removeprefix(f"{place[0]}: "))


def _in_order_of_lines(refusal: Refusal) -> tuple[bool, str, int, str]:
    place = PLACE.match(refusal.where)
    if place is None:
        return True, "", 0, refusal.reason
    return False, place["file"], int(place["line"]), refusal.reason


def _repeats_another(refusal: Refusal, refusals: list[Refusal]) -> bool:
    """Tell whether this is another refusal at the same place, with a sentence added on why the value is needed."""
    others = [other for other in refusals if other.where == refusal.where and other != refusal]
    return any(refusal.reason.startswith(other.reason) for other in others)


def _going_on(body: Body, translator: ObjectTranslator, *parameters: Scalar) -> bool:
    return translator.attempt(partial(body, translator, *parameters)) is True


def gather(methods: Methods, bodies: Bodies) -> list[Refusal]:
    """Translate the bodies, going on past whatever is refused, and return each refusal in the order of the lines."""
    noted: set[tuple[str, str]] = set()
    going_on = {name: (method, partial(_going_on, body), given) for name, (method, body, given) in bodies.items()}
    methods.module.refusals = noted
    try:
        while True:
            try:
                methods.translate(going_on)
                break
            except Declined as declined:
                # Starting again has not met this one. Once it is noted, its statement is passed over as any other is.
                refusal = _from_text(str(declined))
                if refusal in noted:
                    break
                noted.add(refusal)
    finally:
        methods.module.refusals = None
    refusals = sorted((Refusal(*refusal) for refusal in noted), key=_in_order_of_lines)
    return [refusal for refusal in refusals if not _repeats_another(refusal, refusals)]
