"""Commands that can be pasted."""

from wheelproof.model.text import command_line


def test_each_shell_gets_its_own_quotes():
    words = ["lock", "-P", "oak<2", "my dir\\a.in"]
    assert command_line(words, is_windows=False) == "lock -P 'oak<2' 'my dir\\a.in'"
    assert command_line(words, is_windows=True) == 'lock -P "oak<2" "my dir\\a.in"'
