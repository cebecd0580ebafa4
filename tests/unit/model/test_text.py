"""Text for messages."""

import pytest

from wheelproof.model.text import counted, inert, some


@pytest.mark.parametrize(
    ("text", "shown"),
    [("a\r\nb", "a\nb"), ("\x1b[0m", "\\x1b[0m"), (" ::error::", " : :error::"), ("a ##vso[x]", "a ## vso[x]")],
)
def test_foreign_text_is_made_inert(text, shown):
    assert inert(text) == shown


def test_lists_and_counts():
    assert some("abc") == "a, b, c"
    assert some("abcde") == "a, b, c and 2 more"
    assert [counted(count, "pin") for count in range(3)] == ["0 pins", "1 pin", "2 pins"]
