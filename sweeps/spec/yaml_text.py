"""YAML and JSON as people type them, with the line of every key."""

import json
import re
from collections.abc import Iterator
from typing import Any, ClassVar

import yaml

from analysis.redaction import mentions_secret
from gpu_core import InputError
from gpu_core.validation import show

MOST_ITEMS = 2_000_000
DEEPEST = 32
# JSON writes an emoji as two escapes, which YAML refuses. An escaped backslash begins none.
SURROGATES = re.compile(r"\\\\|(\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})")
# YAML would take the braces of ${env:NAME} for a mapping's. While it reads, they are characters that no text has.
REFERENCE = re.compile(r"\$\{env:[^{}\n]*\}")
AS_PLAIN = str.maketrans("{:},", "\ufdd0\ufdd1\ufdd2\ufdd3")
AS_TYPED = str.maketrans("\ufdd0\ufdd1\ufdd2\ufdd3", "{:},")

Lines = dict[tuple[Any, ...], int]
_Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Loader(_Base):
    """Numbers are decimal, with or without an exponent. YAML 1.1 reads 1e-3 as text, 010 as 8, and 1:30 as 90."""

    yaml_implicit_resolvers: ClassVar = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(("bool", "null", "merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


_DIGITS = r"[0-9]+(?:_[0-9]+)*"
for _tag, _pattern, _convert in (
    ("int", rf"[-+]?(?=.{{1,100}}$){_DIGITS}$", int),
    ("float", rf"[-+]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]+)?$", float),
):
    Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(_pattern), list("-+.0123456789"))
    Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node, convert=_convert: convert(node.value))
Loader.add_constructor("tag:yaml.org,2002:str", lambda loader, node: loader.construct_scalar(node).translate(AS_TYPED))


def _with_plain_references(text: str) -> str:
    return REFERENCE.sub(lambda reference: reference[0].translate(AS_PLAIN), text)


def scalars_in(text: str) -> Iterator[tuple[int, int, Any, bool]]:
    """Yields where each text or number begins and ends, its value, and whether it is a key."""
    is_key = False
    # Python's own scanner, whose places count characters.
    for token in yaml.scan(_with_plain_references(text), yaml.SafeLoader):
        if isinstance(token, yaml.ScalarToken):
            value = token.value.translate(AS_TYPED)
            if token.plain and re.fullmatch(r"[-+.\d][-+.\deE_]*", value) and value != "-":
                value = parse(value, "a number")[0]
            assert token.start_mark and token.end_mark
            yield token.start_mark.index, token.end_mark.index, value, is_key
        is_key = isinstance(token, yaml.KeyToken)


def parse(text: str, origin: str) -> tuple[Any, Lines]:
    # Pasted from a web page or a word processor.
    text = text.translate({0xA0: " ", 0x2212: "-", 0x200B: None, 0xFEFF: None})
    if text.lstrip().startswith("{"):
        text = text.replace("\t", " ")  # JSON may be indented with tabs
        text = SURROGATES.sub(lambda match: json.loads(f'"{match[0]}"') if match[1] else match[0], text)
    try:
        plain = _with_plain_references(text)
        _check_size(plain, origin)
        loader = Loader(plain)
        root = loader.get_single_node()
        lines = Lines()
        if root is None:
            return None, lines
        _note_lines(root, (), lines, origin)
        return loader.construct_document(root), lines
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        source = [*text.split("\n"), ""][line]
        hint = " Indent with spaces, not tabs." if "\t" in source else ""
        if mentions_secret(f"{origin}={text}"):  # which may be on this line, with its key on another
            column = error.problem_mark.column if error.problem_mark else 0
            problem = re.sub(r" ['\"].{2,}['\"]", "", str(error.problem))
            advice = "Put a value that holds special characters in quotes."
            raise InputError(f"{origin}, line {line + 1}, column {column + 1}: {problem}. {advice}{hint}") from None
        raise InputError(f"{origin}, line {line + 1}: {error.problem}, at {show(source)}.{hint}") from error
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # the last two, for a tag that lies
        if mentions_secret(f"{origin}={text}"):
            raise InputError(
                f"{origin} is not YAML or JSON: it has a character or a tag that is not allowed."
            ) from None
        raise InputError(f"{origin} is not YAML or JSON: {' '.join(str(error).split())}") from error


def _check_size(text: str, origin: str) -> None:
    """Count the items as if aliases were written out, before anything is built."""
    count = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, Loader):
        if isinstance(event, yaml.AliasEvent):
            # An alias inside its own anchor has no size yet, and would expand for ever.
            is_inside_anchor = any(event.anchor == anchor for anchor, _ in opened)
            count += sizes.get(event.anchor, MOST_ITEMS + 1 if is_inside_anchor else 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        else:
            count += 1
        if count > MOST_ITEMS:
            raise InputError(f"{origin} has more than {MOST_ITEMS:,} items once its aliases are expanded.")
        if len(opened) > DEEPEST:
            raise InputError(f"{origin} is nested more than {DEEPEST} levels deep.")


def _note_lines(node: yaml.Node, path: tuple[Any, ...], lines: Lines, origin: str) -> None:
    if len(path) > DEEPEST:
        raise InputError(f"{origin} is nested more than {DEEPEST} levels deep.")
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            if not isinstance(item, yaml.ScalarNode):
                lines[(*path, index)] = item.start_mark.line + 1
                _note_lines(item, (*path, index), lines, origin)
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            here = (*path, str(key.value))
            line = key.start_mark.line + 1
            if here in lines:
                raise InputError(f"{origin}, line {line}: {here[-1]} is given twice, first on line {lines[here]}.")
            lines[here] = line
            _note_lines(value, here, lines, origin)
