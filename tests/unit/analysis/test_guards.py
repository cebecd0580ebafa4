"""The guards of imports and refusals, and what they answer for a target."""

import pytest

from wheelproof.analysis.guards import evaluate
from wheelproof.analysis.parsing import parse_module
from wheelproof.model.targets import Platform, Python, Target

LINUX = Target(Python(11), Platform.parse("linux"))
CONDITIONS = {
    "sys.platform == 'linux'": True,
    "'win32' == sys.platform": False,
    "sys.platform.startswith(('win', 'cygwin'))": False,
    "sys.platform[:3] != 'win'": True,
    "'win' in sys.platform": False,
    "os.name not in {'nt', 'java'}": True,
    "platform.system().lower() in ['linux']": True,
    "sys.version_info > (3, 11)": True,
    "sys.version_info[:2] > (3, 11)": False,
    "(3, 8) <= sys.version_info < (3, 11)": False,
    "sys.version_info[0] == 3 and sys.version_info.minor >= 11": True,
    "not t.TYPE_CHECKING": True,
    "TYPE_CHECKING and FLAG": False,
    "FLAG or os.name == 'posix'": True,
    "FLAG or os.name == 'nt'": None,
    "not FLAG": None,
    "sys.platform is 'linux'": None,
    "sys.version_info > '3'": None,
    "sys.version_info[9]": None,
    "sys.platform.major": None,
    "not a condition": None,
}
SOURCES = {
    "import a": (set(), []),
    "if ('é' and\n    os.name == 'posix'):  # why\n    import a": ({"platform"}, [True]),
    "if os.name == 'nt': pass\nelif TYPE_CHECKING: import a": ({"platform", "typing"}, [True, False]),
    "def f():\n    if sys.version_info > (3,): return\n    import a": ({"function", "version"}, [None, False]),
    "def f(x):\n    if x: import a": ({"function"}, [None, None]),
    "if x:\n    def f(): import a": ({"function"}, [None, None]),
    "def f():\n if x:\n  if os.name: return\n else: import a": ({"function"}, [None, None]),
    "if x: import a": ({"if"}, [None]),
    "match sys.platform:\n    case 'win32': import a": ({"platform"}, [None]),
    "try: import a\nexcept ImportError: pass": ({"try"}, [None]),
    "try: import a\nexcept KeyError: pass": (set(), []),
    "with suppress(ImportError): import a": ({"try"}, [None]),
    "def f(): import a\ntry: f()\nexcept: pass": ({"try", "function"}, [None, None]),
    "for x in y: pass\nelse: import a": ({"if"}, [None]),
}


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_condition_is_true_false_or_unknown(condition):
    assert evaluate(condition, LINUX) is CONDITIONS[condition]


@pytest.mark.parametrize("source", SOURCES)
def test_an_import_keeps_its_guards(source):
    [statement] = parse_module(source.encode(), "app/a.py").imports
    assert (statement.guard_kinds, [guard.holds(LINUX) for guard in statement.guards]) == SOURCES[source]


def test_an_assert_refuses_where_its_test_is_false():
    source = parse_module(b"assert os.name == 'nt'\nraise E\npass", "a.py")
    assert [guard.holds(LINUX) for guard in source.refusals[1]] == [True]
    assert {line: len(guards) for line, guards in source.refusals.items()} == {1: 1, 2: 0}


def test_relative_imports_stop_at_the_top_package():
    source = parse_module(b"from . import a\nfrom ..b import c\nfrom ... import d", "app/sub/m.py")
    assert [statement.module for statement in source.imports] == ["app.sub", "app.b"]


def test_a_bad_escape_in_the_wheel_is_not_warned_of(recwarn):
    assert evaluate(r"sys.platform == '\d'", LINUX) is False
    assert not recwarn.list
