"""Upload rules about the description, which becomes the project's page."""

import functools
import io
import re
from collections.abc import Iterator

from wheelproof.inspection.upload.candidate import STRICT_TWINE, Candidate, Refusal
from wheelproof.system.secrets import one_line

_RST = "text/x-rst"
_DOCUTILS_REPORT = re.compile(r"<string>:(?P<line>\d*): \(\w+/\d\) (?P<text>.*)")
_README_HINT = 'name the readme in pyproject.toml, as in readme = "README.md"'
_TYPE_HINT = f"{_README_HINT}, or set long_description_content_type in setup.py"


def description(file: Candidate) -> Iterator[Refusal]:
    """Only reStructuredText is rendered, as in twine: Markdown and plain text have no syntax errors."""
    if not file.fields or {"description", "description-content-type"} & set(file.unparsed):
        return  # other rules give the cause
    text = file.fields.get("description", "")
    content_type = file.fields.get("description_content_type")
    if text.rstrip() in ("", "UNKNOWN"):
        yield Refusal("there is no description (PyPI itself allows that)", _README_HINT, refuser=STRICT_TWINE)
    elif content_type is None:
        yield _untyped(text)
    elif content_type.partition(";")[0].strip().lower() == _RST:
        fault = _rst_fault(text)
        if fault:
            hint = "correct the readme, or its content type if it is not reStructuredText"
            yield Refusal(f"the description does not render as reStructuredText: {fault}", hint)


def _untyped(text: str) -> Refusal:
    reason = "the description has no Description-Content-Type"
    if fault := _rst_fault(text):
        return Refusal(f"{reason}, and does not render as reStructuredText, the default: {fault}", _TYPE_HINT)
    return Refusal(f"{reason} (PyPI itself allows that)", _TYPE_HINT, refuser=STRICT_TWINE)


@functools.lru_cache(maxsize=4)  # the files of a release share their description
def _rst_fault(text: str) -> str | None:
    """Why the text does not render, with its line."""
    from readme_renderer import rst

    reports = io.StringIO()
    try:
        if rst.render(text, stream=reports) is not None:
            return None
    except RecursionError:
        return "it is nested too deeply"
    report = _DOCUTILS_REPORT.search(reports.getvalue())
    if not report:
        return one_line(reports.getvalue(), 200)
    fault = one_line(report["text"], 200)
    if report["line"]:
        return f"line {report['line']}: {fault}"
    return fault
