"""Why a program failed: for lack of a module, a name or a packaged file, or for a mistake in its code."""

import ast
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from wheelproof.analysis.grammar import parse
from wheelproof.analysis.wheel import Wheel
from wheelproof.testenv.failures import Failure, FailureKind, Frame, refusal_guards

# When one of these follows a caught exception, the program had gone on, and then failed for another reason.
_UNRELATED = frozenset({"LookupError", "OSError", "EOFError"})
_EXIT_WORDS = frozenset({"sys", "os", "exit", "SystemExit"})
_ARGUMENT_PARSERS = frozenset({"parse_args", "parse_known_args", "getopt", "gnu_getopt", "docopt"})
_MISTAKES = frozenset({"TypeError", "AttributeError", "SyntaxError", "ZeroDivisionError", "RecursionError"})


def fatal_lack(ending: Failure, wheel: Wheel, *, was_write_refused: bool) -> Failure | None:
    """Find the exception about something missing that made a program fail, whether or not it was caught."""

    def is_lack(raised: Failure) -> bool:
        if "FileNotFoundError" in raised.types:  # a program that was refused a write may have been making that file
            return "/" in raised.path and raised.path.partition("/")[0] in wheel.modules and not was_write_refused
        if "UnboundLocalError" in raised.types:  # a variable that this input left unset
            return False
        return bool(raised.attribute) or "ImportError" in raised.types or "NameError" in raised.types

    lacks = list(filter(is_lack, _causes(ending, is_lack)))
    if not lacks:
        return None
    lack = lacks[0]
    if lack.is_import_error:  # it may be a rewording, in which case the original names the module
        return next((raised for raised in lacks if raised.missing), lack)
    if "NameError" in lack.types:  # an import that failed would have defined the name
        return next((each for each in ending.caught if each.missing and f"'{each.missing}'" in lack.message), lack)
    return lack


def is_mistake(failure: Failure, wheel: Wheel) -> bool:
    """Whether no setting or argument would prevent it. A value that is None may be a setting that is not set."""
    if failure.kind is FailureKind.CRASHED:
        return True
    if failure.frames and Path(failure.frames[-1].file).name in ("argparse.py", "optparse.py"):
        return True  # a parser reports wrong arguments by exiting, so an exception means that it was set up wrongly
    is_on_purpose = refusal_guards(wheel, failure) is not None
    return not _MISTAKES.isdisjoint(failure.types) and "NoneType" not in failure.message and not is_on_purpose


def _causes(ending: Failure, is_lack: Callable[[Failure], bool]) -> Iterator[Failure]:
    for raised in (ending, *ending.chain):
        if is_lack(raised):
            yield raised
        elif _is_unrelated(raised):
            return
    for raised in reversed(ending.caught):
        if ending.origin and raised.frames and _handler_leads_to(raised, ending.origin):
            yield raised


def _is_unrelated(raised: Failure) -> bool:
    is_usage_error = any(frame.function in _ARGUMENT_PARSERS for frame in raised.frames)
    return is_usage_error or not _UNRELATED.isdisjoint(raised.types)


def _handler_leads_to(raised: Failure, origin: Frame) -> bool:
    """Whether the line that chose to fail is in the exception's handler, or depends on a flag that the handler set."""
    catcher = raised.frames[0]
    if catcher.file != origin.file:
        return False
    try:
        tree = parse(Path(origin.file).read_bytes(), None).tree
    except OSError:
        return False
    if not tree:
        return False
    handler = _handler_of(tree, catcher.line, raised.types)
    if not handler:
        return False
    return _is_chosen_by(handler, origin.line) or not _flags_set_by(handler).isdisjoint(_deciders(tree, origin.line))


def _handler_of(tree: ast.AST, line: int, types: Sequence[str]) -> ast.ExceptHandler | None:
    attempts = [node for node in ast.walk(tree) if isinstance(node, ast.Try) and _spans(node.body, line)]
    for attempt in reversed(attempts):
        for handler in attempt.handlers:
            if handler.type is None or not _names_in(handler.type).isdisjoint(types):
                return handler
    return None


def _is_chosen_by(handler: ast.ExceptHandler, line: int) -> bool:
    """Whether the handler goes straight to this line. Under a condition, the line is part of a working fallback."""
    conditions = [node for node in ast.walk(handler) if isinstance(node, ast.If)]
    return _spans(handler.body, line) and not _spans(conditions, line)


def _flags_set_by(handler: ast.ExceptHandler) -> set[str]:
    """The names to which a handler gives a constant, or the exception."""
    flags: set[str] = set()
    for statement in handler.body:
        if not isinstance(statement, ast.Assign | ast.AnnAssign) or statement.value is None:
            continue
        if isinstance(statement.value, ast.Constant) or handler.name in _names_in(statement.value):
            flags |= _names_in(statement)
    return flags


def _deciders(tree: ast.AST, line: int) -> set[str]:
    """The names that decide a failure on this line: the nearest condition's, and the one that holds the status."""
    around = [node for node in ast.walk(tree) if isinstance(node, ast.stmt) and _spans([node], line)]
    found: set[str] = set()
    conditions = [node.test for node in around if isinstance(node, ast.If)]
    if conditions and len(_names_in(conditions[-1])) == 1:
        found |= _names_in(conditions[-1])
    if around:
        status_names = _names_in(around[-1]) - _EXIT_WORDS
        if len(status_names) == 1:
            found |= status_names
    return found


def _spans(statements: Sequence[ast.stmt], line: int) -> bool:
    return any(node.lineno <= line <= (node.end_lineno or node.lineno) for node in statements)


def _names_in(node: ast.AST) -> set[str]:
    return {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}
