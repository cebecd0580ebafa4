"""Reading a wheel for code that is absent, and a script for the imports that it is sure to make."""

import pytest
from kit import wheel
from kit.imports import LINUX

from wheelproof.analysis.parsing import parse_module
from wheelproof.analysis.payload import missing_code
from wheelproof.analysis.script_imports import sure_imports
from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.archive import inspect
from wheelproof.dist.archive import open_archive
from wheelproof.formats.wheelfile import read_wheel

FINDER = "__editable___app_finder"
PURELIB = "app-1.0.data/purelib"


def read(folder, files, **options):
    package = wheel("app", files=files, **options)
    path = folder / package.filename
    path.write_bytes(package.content)
    return Wheel(open_archive(read_wheel(path)))


@pytest.mark.parametrize(
    ("files", "needs", "severities"),
    [
        ({"app/py.typed": "", "app/a.json": ""}, [], ["error"]),
        ({"app/py.typed": ""}, ["oak"], ["error"]),
        ({"LICENSE": ""}, [], ["error"]),
        ({"app.pth": "/work/app/src\n"}, [], ["error"]),
        ({"app.pth": "C:\\app\r\n", "app/__init__.py": ""}, [], ["error"]),
        ({"a.pth": f"import {FINDER}; {FINDER}.install()", f"{FINDER}.py": "M = {'app': '/src/app'}"}, [], ["error"]),
        ({"a.pth": f"import {FINDER}", f"{PURELIB}/{FINDER}.py": "M = {'app': '/src/app'}"}, [], ["error"]),
        ({"app/a.json": ""}, [], ["warning"]),
        ({"app/__init__.pyi": "", "app/py.typed": ""}, [], ["warning"]),
        ({"app-stubs/__init__.pyi": "", "app-stubs/py.typed": "partial"}, [], []),
        ({"app-1.0.data/scripts/app": "#!/bin/sh"}, [], []),
        ({"app-1.0.data/data/share/app.json": ""}, [], []),
        ({"app/__init__.py": "", "app/weights.pth": "/"}, [], []),
        ({"LICENSE": ""}, ["oak"], []),
    ],
)
def test_missing_code(tmp_path, files, needs, severities):
    assert [finding.severity for finding in missing_code(read(tmp_path, files, needs=needs))] == severities


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("#!python\nmatch x:\n    case 1: pass", ["syntax-error"]),
        ("#!/opt/build/bin/python3\n", ["entry-point-broken"]),
        ("#!/usr/bin/env python3\n", []),
        ("#!/bin/sh\nnot python (", []),
    ],
)
def test_reading_a_script(tmp_path, text, codes):
    built = read(tmp_path, {"app-1.0.data/scripts/app": text}, python=">=3.8")
    assert [finding.code for finding in inspect(built, None, lambda name: None)] == codes


@pytest.mark.parametrize(
    ("source", "modules"),
    [
        ("import a, b\nfrom c import d", "a b c"),
        ("if __name__ == '__main__':\n    import a", "a"),
        ("def main():\n    import a\n    main()\ndef other():\n    import b\nsys.exit(main())", "a"),
        ("def main():\n    if x:\n        return\n    import a\nmain()\nimport b", "b"),
        ("def main():\n    import a\nx and main()", ""),
        ("try:\n    import a\nexcept ImportError:\n    import b", ""),
        ("try:\n    import a\nexcept ImportError:\n    sys.exit('install a')", "a"),
        ("try:\n    import a\nexcept KeyboardInterrupt:\n    pass", "a"),
        ("if sys.platform == 'win32':\n    import a\nelse:\n    import b", "b"),
        ("if sys.platform != 'win32':\n    sys.exit(1)\nimport a", ""),
        ("if flag:\n    import a", ""),
    ],
)
def test_sure_imports(source, modules):
    assert [
        sure.module for sure in sure_imports(parse_module(source.encode(), "__main__.py"), LINUX)
    ] == modules.split()
