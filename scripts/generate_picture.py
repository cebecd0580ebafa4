"""Draw docs/prove.svg from a real run of `wheelproof prove dist/` in a terminal. It needs Linux or macOS.

Usage: python scripts/generate_picture.py FOLDER
"""

import contextlib
import html
import os
import pty
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.style import Style
from rich.text import Text

PICTURE = Path(__file__).parents[1] / "docs" / "prove.svg"
ARGUMENTS = ["prove", "dist/"]
COLUMNS = 100
CHARACTER_WIDTH = 8.5
LINE_HEIGHT = 18
MARGIN = 14
FONT = 'font-family="ui-monospace,Menlo,Consolas,DejaVu Sans Mono,monospace" font-size="14"'
BACKGROUND = "#161b22"
PLAIN = "#e6edf3"
DIM = "#8b949e"
ANSI_COLOURS = {1: "#ff7b72", 2: "#56d364", 3: "#e3b341", 6: "#79c0ff"}


def terminal_output(folder: Path) -> str:
    """Run the command with a terminal as its standard output, and return what it wrote there."""
    reader, writer = pty.openpty()
    environment = {**os.environ, "COLUMNS": str(COLUMNS), "TERM": "xterm-256color"}
    environment.pop("NO_COLOR", None)
    command = [sys.executable, "-m", "wheelproof", *ARGUMENTS]
    output = b""
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=writer):
        os.close(writer)
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO
            while chunk := os.read(reader, 4096):
                output += chunk
    os.close(reader)
    return output.decode().replace("\r\n", "\n")


def fill(style: Style) -> str:
    if style.color is not None and style.color.number in ANSI_COLOURS:
        return ANSI_COLOURS[style.color.number]
    if style.dim:
        return DIM
    return PLAIN


def span(text: str, style: Style) -> str:
    attributes = f'fill="{fill(style)}"'
    if style.bold:
        attributes += ' font-weight="bold"'
    return f"<tspan {attributes}>{html.escape(text)}</tspan>"


def picture(screen: str) -> str:
    """Lay coloured terminal text out as SVG."""
    console = Console()
    lines = Text.from_ansi(screen.rstrip()).split(allow_blank=True)
    width = round(COLUMNS * CHARACTER_WIDTH) + 2 * MARGIN
    height = len(lines) * LINE_HEIGHT + 2 * MARGIN
    size = f'width="{width}" height="{height}"'
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {height}" {FONT}>',
        f'<rect {size} rx="8" fill="{BACKGROUND}"/>',
    ]
    for number, line in enumerate(lines, start=1):
        line.rstrip()
        spans = "".join(span(part.text, part.style or Style()) for part in line.render(console))
        baseline = MARGIN // 2 + number * LINE_HEIGHT
        elements.append(f'<text x="{MARGIN}" y="{baseline}" xml:space="preserve">{spans}</text>')
    return "\n".join([*elements, "</svg>", ""])


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    output = terminal_output(Path(sys.argv[1]))
    if not output:
        sys.exit("wheelproof printed no report, so the picture was not changed")
    prompt = " ".join(["$ wheelproof", *ARGUMENTS])
    PICTURE.write_text(picture(f"{prompt}\n{output}"), encoding="utf-8")


if __name__ == "__main__":
    main()
