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

Problem = tuple[int, str]  # a line, and what is wrong there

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


def parse(data: bytes, minor: int | None) -> tuple[ast.Module | None, Problem | None]:
    """The tree, if this Python can make one, and why Python 3.`minor` cannot. A newer Python is not judged."""
    with _parsing, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if minor is None or minor > sys.version_info.minor:
            return _attempt(data, None)[0], None
        tree, problem = _attempt(data, minor)
        if problem:
            tree, _ = _attempt(data, None)
            if not tree or "Parenthesized context managers" not in problem[1]:
                return tree, problem
            problem = _attempt(data, 9)[1]  # before 3.13, the parser takes even `with (x):` for 3.9's new form
        return tree, problem or (min(_overlooked(tree, text_of(data), minor), default=None) if tree else None)


def text_of(data: bytes) -> str:
    """Only ASCII is looked for in it, and the parser has already judged the encoding."""
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")


def _attempt(data: bytes, minor: int | None) -> tuple[ast.Module | None, Problem | None]:
    try:
        return ast.parse(data, feature_version=(3, minor) if minor else None), None
    except (SyntaxError, ValueError) as error:
        return None, (getattr(error, "lineno", None) or 1, getattr(error, "msg", str(error)))
    except (RecursionError, MemoryError):
        return None, None


def _overlooked(tree: ast.Module, text: str, minor: int) -> Iterator[Problem]:
    if minor < 9 and _MAY_BRACKET_WITH.search(text):
        yield from ((line, "context managers in brackets need Python 3.9") for line in _bracketed_withs(text))
    if minor < 11 and _MAY_STAR.search(text):
        yield from ((line, "a star in a subscript or an annotation needs Python 3.11") for line in _stars(tree))
    if minor < 12 <= sys.version_info.minor and _MAY_BE_NEW_FSTRING.search(text):
        message = "an f-string whose braces hold its own quote, a backslash, a comment or a new line needs Python 3.12"
        yield from ((line, message) for line in _new_fstrings(text))


def _tokens(text: str) -> Iterator[tuple[str, str, int]]:
    """Each with its kind and its line."""
    try:
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            yield tokenize.tok_name[token.type], token.string, token.start[0]
    except (SyntaxError, tokenize.TokenError):  # a name in a legacy encoding
        return


def _bracketed_withs(text: str) -> Iterator[int]:
    depth, start = 0, 0
    for kind, word, line in _tokens(text):
        if kind == "OP":
            depth += (word in "([{") - (word in ")]}")
            start = 0 if word == ":" and not depth else start
        elif (kind, word) == ("NAME", "with"):
            start = line
        elif (kind, word) == ("NAME", "as") and start and depth:
            yield start


def _stars(tree: ast.Module) -> Iterator[int]:
    for node in ast.walk(tree):
        match node:
            case ast.arg(annotation=ast.Starred()):
                yield node.lineno
            case ast.Subscript(slice=ast.Tuple(elts=[first, *_] as items) as index):
                is_bare = (index.lineno, index.col_offset) == (first.lineno, first.col_offset)
                yield from (item.lineno for item in items if is_bare and isinstance(item, ast.Starred))


def _new_fstrings(text: str) -> Iterator[int]:
    quotes: list[str] = []  # of the f-strings that are open, outermost first
    for kind, word, line in _tokens(text):
        around = quotes[:-1] if kind in ("FSTRING_MIDDLE", "FSTRING_END") else quotes
        if any(q in word or "\\" in word or kind == "COMMENT" or (kind == "NL" and len(q) == 1) for q in around):
            yield line
        if kind == "FSTRING_START":
            quotes.append(word.lstrip("fFrR"))
        elif kind == "FSTRING_END":
            quotes.pop()
