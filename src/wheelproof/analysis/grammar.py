"""Parsing source as an older Python would.

`ast.parse(feature_version=...)` lets some new forms through, and which ones depends on the Python that runs it. Those
are looked for here. Tokenizing and walking a tree are slow, so a pattern first rules out most files.
"""

import ast
import io
import re
import sys
import threading
import tokenize
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from wheelproof.dist.startup import source_text

# Each opens with a literal, which makes the search several times faster.
_MAY_BRACKET_WITH = re.compile(r"with[\s\\]*\(")
_MAY_STAR = re.compile(r"\[(?<=[\w\])]\[)(?:[^\[\]]*,)?\s*\*[\w(]|\]\s*,\s*\*[\w.]+[\[\],]|\*\w+\s*:\s*\*")
_MAY_BE_NEW_FSTRING = re.compile(
    r"""[fF](?<![^\WrR].)[rR]?(?:
        (\'\'\'|\"\"\") (?:\\.|(?!\1)[^\\])*?   \{ (?:[^{}]|\{[^{}]*\})*     (?:\1|\\|\#)  |
        (\'|\")         (?:\\.|(?!\2)[^\\\n])*? \{ (?:[^{}\n]|\{[^{}\n]*\})* (?:\2|\\|\n)
    )""",
    re.VERBOSE | re.DOTALL,
)
_parsing = threading.Lock()  # catch_warnings changes global state


class Problem(NamedTuple):
    line: int
    message: str


class Parsed(NamedTuple):
    tree: ast.Module | None
    problem: Problem | None = None


def parse(data: bytes, minor: int | None) -> Parsed:
    """The tree, if this Python can make one, and why Python 3.`minor` cannot. A newer Python is not checked."""
    with _parsing, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if minor is None or minor > sys.version_info.minor:
            return Parsed(_attempt(data, None).tree)
        return _parse_as(data, minor)


def _parse_as(data: bytes, minor: int) -> Parsed:
    tree, problem = _attempt(data, minor)
    if problem:
        tree = _attempt(data, None).tree
        if tree and "Parenthesized context managers" in problem.message:
            problem = _attempt(data, 9).problem  # before 3.13, the parser takes even `with (x):` for 3.9's new form
    if tree and not problem:
        problem = min(_overlooked(tree, source_text(data), minor), default=None)
    return Parsed(tree, problem)


def _attempt(data: bytes, minor: int | None) -> Parsed:
    version = (3, minor) if minor else None
    try:
        return Parsed(ast.parse(data, feature_version=version))
    except SyntaxError as error:
        return Parsed(None, Problem(error.lineno or 1, error.msg))
    except ValueError as error:
        return Parsed(None, Problem(1, str(error)))
    except (RecursionError, MemoryError):
        return Parsed(None)


def _overlooked(tree: ast.Module, text: str, minor: int) -> Iterator[Problem]:
    if minor < 9 and _MAY_BRACKET_WITH.search(text):
        for line in _bracketed_withs(text):
            yield Problem(line, "context managers in brackets need Python 3.9")
    if minor < 11 and _MAY_STAR.search(text):
        for line in _stars(tree):
            yield Problem(line, "a star in a subscript or an annotation needs Python 3.11")
    if minor < 12 <= sys.version_info.minor and _MAY_BE_NEW_FSTRING.search(text):
        message = "an f-string whose braces hold its own quote, a backslash, a comment or a new line needs Python 3.12"
        for line in _new_fstrings(text):
            yield Problem(line, message)


def _tokens(text: str) -> Iterator[tuple[str, str, int]]:
    """The kind, the text and the line of each token."""
    try:
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            yield tokenize.tok_name[token.type], token.string, token.start[0]
    except (SyntaxError, tokenize.TokenError):  # a name in a legacy encoding
        return


def _bracketed_withs(text: str) -> Iterator[int]:
    depth = 0
    start = 0  # the line of the `with` whose colon has not come yet
    for kind, word, line in _tokens(text):
        if kind == "OP" and word in "([{":
            depth += 1
        elif kind == "OP" and word in ")]}":
            depth -= 1
        elif kind == "OP" and word == ":" and not depth:
            start = 0
        elif kind == "NAME" and word == "with":
            start = line
        elif kind == "NAME" and word == "as" and start and depth:
            yield start


def _stars(tree: ast.Module) -> Iterator[int]:
    for node in ast.walk(tree):
        match node:
            case ast.arg(annotation=ast.Starred()):
                yield node.lineno
            case ast.Subscript(slice=ast.Tuple(elts=[first, *_] as items) as index):
                is_bare = (index.lineno, index.col_offset) == (first.lineno, first.col_offset)
                if is_bare:
                    yield from (item.lineno for item in items if isinstance(item, ast.Starred))


def _new_fstrings(text: str) -> Iterator[int]:
    quotes: list[str] = []  # of the f-strings that are open, outermost first
    for kind, word, line in _tokens(text):
        around = quotes[:-1] if kind in ("FSTRING_MIDDLE", "FSTRING_END") else quotes
        if any(_is_new_inside(quote, kind, word) for quote in around):
            yield line
        if kind == "FSTRING_START":
            quotes.append(word.lstrip("fFrR"))
        elif kind == "FSTRING_END":
            quotes.pop()


def _is_new_inside(quote: str, kind: str, word: str) -> bool:
    """Whether Pythons before 3.12 refuse a token in the braces of an f-string that has this quote."""
    if kind == "NL" and len(quote) == 1:
        return True
    return kind == "COMMENT" or quote in word or "\\" in word
