"""Translating `match`. Each test of a pattern branches off to the next case, and the path in hand goes on matching."""

import ast
from collections.abc import Callable, Sequence
from enum import Enum
from typing import cast

from gpu_core.compiler.frontend import arrays, unset_names
from gpu_core.compiler.frontend.joins import Path
from gpu_core.compiler.frontend.objects.layers.comprehensions import ComprehensionTranslator
from gpu_core.compiler.frontend.translator import shared_out
from gpu_core.compiler.frontend.values import (
    Items,
    OneOf,
    Scalar,
    Unsupported,
    Value,
    describe,
    is_named_tuple,
    is_number,
)

MATCH_THEMSELVES = (bool, bytes, dict, float, frozenset, int, list, set, str, tuple)  # as in `case int(count)`


def _is_sequence(value: Value) -> bool:
    return type(value) in (tuple, list, Items) or is_named_tuple(value)


def _is_plainly_known(value: Value) -> bool:
    """Tell whether the value is surely a sequence, surely a dict, or surely neither. An array is neither."""
    is_array = arrays.is_array(value) and not arrays.stands_for_list(value)
    return _is_sequence(value) or is_array or is_number(value) or isinstance(value, dict | str | Enum | None)


def _captured(name: str) -> str:
    """Return where a captured value waits. Python assigns no name until the whole pattern has matched."""
    return f"<captured {name}>"


class PatternTranslator(ComprehensionTranslator):
    """Adds `match`. Its methods take `misses`, to which they add the paths on which the pattern does not match."""

    def _Match(self, node: ast.Match) -> None:
        subject = self.evaluate(node.subject)
        finished: list[Path] = []
        for case in node.cases:
            if not self.is_live:
                break
            self.builder.places[-1].line = case.pattern.lineno
            misses: list[Path] = []
            self._match(case.pattern, subject, misses)
            if self.is_live:
                for name in sorted(unset_names.assigned_in(case.pattern)):
                    self.frame.variables[name] = self.frame.variables.pop(_captured(name))
            if self.is_live and case.guard:
                self._require(self.evaluate(case.guard), misses)
            self.run(case.body)
            self._leave(finished)
            self._meet(misses)
        self._leave(finished)
        self._meet(finished)

    def _require(self, test: Value, misses: list[Path]) -> None:
        holds = self.condition(test)
        if isinstance(holds, Scalar):
            self.builder.block, otherwise = self.builder.branch(holds.operand)
            misses.append(Path(otherwise, dict(self.frame.variables)))
        elif not holds:
            self._leave(misses)

    def _match(self, pattern: ast.pattern, value: Value, misses: list[Path]) -> None:
        if self.is_live:
            getattr(self, f"_{type(pattern).__name__}")(pattern, self.current(value), misses)

    def _narrowed(self, value: Value, suits: Callable[[Value], bool], misses: list[Path]) -> Value:
        """Go on only where the value is of a kind that suits, and return it as a value of those kinds."""
        if not isinstance(value, OneOf):
            self._require(suits(value), misses)
            return value
        suitable = [option for option in value.options if suits(option)]
        self._require(self.each_option(suits, value, takes_none=True), misses)
        if len(suitable) <= 1:
            return next(iter(suitable), None)
        # The options must keep their positions, so a suitable one takes the place of each that it can no longer be.
        return OneOf(value.position, tuple(option if suits(option) else suitable[0] for option in value.options))

    def _MatchValue(self, pattern: ast.MatchValue, value: Value, misses: list[Path]) -> None:
        self._require(self.compare(ast.Eq(), value, self.evaluate(pattern.value)), misses)

    def _MatchSingleton(self, pattern: ast.MatchSingleton, value: Value, misses: list[Path]) -> None:
        if pattern.value is None:
            self._require(self.compare(ast.Is(), value, None), misses)
            return
        is_pythons_bool = self.condition(self.call(isinstance, value, bool))
        is_same = self.choose(is_pythons_bool, lambda: self.compare(ast.Eq(), value, pattern.value), lambda: False)
        self._require(is_same, misses)

    def _MatchAs(self, pattern: ast.MatchAs, value: Value, misses: list[Path]) -> None:
        if pattern.pattern:
            self._match(pattern.pattern, value, misses)
        if pattern.name and self.is_live:
            self.frame.variables[_captured(pattern.name)] = value

    def _MatchStar(self, pattern: ast.MatchStar, value: Value, misses: list[Path]) -> None:
        if pattern.name:
            self.frame.variables[_captured(pattern.name)] = value

    def _MatchOr(self, pattern: ast.MatchOr, value: Value, misses: list[Path]) -> None:
        matches: list[Path] = []
        for alternative in pattern.patterns:
            if self.is_live:
                untaken: list[Path] = []
                self._match(alternative, value, untaken)
                self._leave(matches)
                self._meet(untaken)
        self._leave(misses)
        self._meet(matches)

    def _MatchSequence(self, pattern: ast.MatchSequence, value: Value, misses: list[Path]) -> None:
        starred = [isinstance(part, ast.MatchStar) for part in pattern.patterns]

        def shares_of(option: Value) -> tuple[Value, ...] | None:
            _refuse_unless_plainly_known(option)
            shares = shared_out(cast(Sequence[Value], option), starred) if _is_sequence(option) else None
            return None if shares is None else tuple(shares)

        sequence = self._narrowed(value, lambda option: shares_of(option) is not None, misses)
        if self.is_live:
            for part, share in zip(pattern.patterns, self.unpack(self.each_option(shares_of, sequence)), strict=True):
                self._match(part, share, misses)

    def _MatchMapping(self, pattern: ast.MatchMapping, value: Value, misses: list[Path]) -> None:
        if pattern.rest:
            raise Unsupported("** cannot be compiled in a pattern. Name each key that is needed.")

        def is_dict(option: Value) -> bool:
            _refuse_unless_plainly_known(option)
            return isinstance(option, dict)

        entries = self._narrowed(value, is_dict, misses)
        for written, part in zip(pattern.keys, pattern.patterns, strict=True):
            if self.is_live:
                key = self.evaluate(written)
                self._require(self.compare(ast.In(), key, entries), misses)
            if self.is_live:
                self._match(part, self.item(entries, key), misses)

    def _MatchClass(self, pattern: ast.MatchClass, value: Value, misses: list[Path]) -> None:
        kind = self.evaluate(pattern.cls)

        def is_instance(option: Value) -> bool:
            answer = self.condition(self.call(isinstance, option, kind))
            if isinstance(answer, Scalar):
                raise Unsupported("this value's class depends on the path in too many ways. Use if and isinstance().")
            return answer

        instance = self._narrowed(value, is_instance, misses)
        if kind in MATCH_THEMSELVES and len(pattern.patterns) == 1 and not pattern.kwd_attrs:
            self._match(pattern.patterns[0], instance, misses)
            return
        names = getattr(kind, "__match_args__", ())[: len(pattern.patterns)]
        self.builder.note_read("match arguments", kind, names)
        if len(names) < len(pattern.patterns):
            raise Unsupported("this pattern has more parts than its class has __match_args__. Name each attribute.")
        for name, part in zip((*names, *pattern.kwd_attrs), (*pattern.patterns, *pattern.kwd_patterns), strict=True):
            if self.is_live:
                self._match(part, self.attribute(instance, name), misses)


def _refuse_unless_plainly_known(value: Value) -> None:
    if not _is_plainly_known(value):
        raise Unsupported(f"{describe(value)} cannot be taken apart by a pattern. Use if and elif.")
