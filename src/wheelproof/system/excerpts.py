"""Short quotations of foreign text, for messages."""

from wheelproof.system.secrets import redact


def one_line(text: str, limit: int = 400) -> str:
    """Fit the text on one line. It is redacted first, since a secret that is cut in two is no longer recognised."""
    text = " ".join(redact(text).split())
    if len(text) <= limit:
        return text
    return text[: limit - 3] + "..."


def last_lines(text: str, count: int = 8) -> str:
    """The end of a program's output, which is where it says what went wrong."""
    lines = [line for line in text.splitlines() if line.strip()]
    return "\n".join(map(one_line, lines[-count:]))
