"""The library's keywords are generated from the settings."""

import runpy

from kit import ROOT

from wheelproof.commands.options import Options
from wheelproof.project.settings import DECLARATIONS


def test_options_has_every_setting():
    script = runpy.run_path(str(ROOT / "scripts/generate_options.py"))
    for path, text in script["generate"]().items():
        assert path.read_text("utf-8") == text
    assert list(Options.__annotations__) == list(DECLARATIONS)
