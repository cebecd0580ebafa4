"""What a wheel's functions are seen to take from another project, and what the guest makes of it."""

import json
import sys
import textwrap

import pytest
from kit.imports import app_wheel

from wheelproof.analysis.names import names_of
from wheelproof.testenv.guest.lookups import look_up

OAK = """
import functools, types
def grow(height, /, fast=False): pass
def any_keyword(**options): pass
@functools.wraps(grow)
def wrapped(*args, **kwargs): pass
def set_up():
    global late
    late = 1
current = None
class Tree:
    girth: int
    def __init__(self, age=0): self.leaves = []
    def prune(self, hard): pass
    @classmethod
    def plant(cls): pass
class Dynamic:
    def __getattr__(self, name): pass
class Factory:
    def __new__(cls, *args): return Tree()
class Model:
    def __init__(self): pass
    def __init_subclass__(cls): cls.__init__ = lambda self, **fields: None
"""
FAULTY = [
    (
        "class A(oak.Tree):\n    def __init__(self, **k): super().__init__(**k)\n"
        "if TYPE_CHECKING:\n    B = object\nelse:\n    B = A\nclass C(B): pass\ndef f(): C(slow=1)",
        "takes no argument slow",
    ),
    ("def f(): oak.gone", "does not exist"),
    ("def f():\n    from oak import gone", "does not exist"),
    ("def f():\n    import oak.gone", "does not exist"),
    ("def f(): oak.Tree().gone()", "does not exist"),
    ("def f(): oak.grow(1, slow=True)", "takes no argument slow"),
    ("def f(): oak.grow(height=1)", "takes no argument height"),
    ("def f(): oak.grow(1, 2, 3)", "takes at most 2 arguments by position, and is given 3"),
    ("def f(): oak.Tree().prune()", "needs the argument hard"),
    ("def f(): oak.Tree.plant(1)", "takes at most 0 arguments by position, and is given 1"),
    ("def f(): oak.grow(1, **{'slow': 1})", "takes no argument slow"),
    ("OPTIONS = dict(slow=1)\ndef f(): oak.grow(1, **OPTIONS)", "takes no argument slow"),
    ("def f(**k):\n    k.setdefault('slow', 1)\n    oak.grow(1, **k)", "takes no argument slow"),
    ("def f(**k):\n    k.update(slow=1)\n    oak.grow(1, **{**k, 'fast': 1})", "takes no argument slow"),
    ("async def a(**k): oak.grow(1, **k)\ndef b(x, **k): a(**k)\ndef f(): b(x=1, slow=1)", "takes no argument slow"),
    ("class Elm(oak.Tree): pass\ndef f(): Elm(slow=1)", "takes no argument slow"),
    ("class Elm(oak.Tree):\n    def __init__(self): super().__init__(slow=1)", "takes no argument slow"),
]
SOUND = [
    "import enum\nclass Kind(enum.Enum):\n    TREE = oak.Tree\ndef f(): Kind.TREE.value()",
    "class Row(oak.Model): pass\ndef f(): Row.objects.all()",
    "class A:\n    rows = oak.Tree()\n    def f(self): self.rows.insert(); type(self).make()",
    "import types\ndef f(): types.SimpleNamespace(g=print).g()",
    "def f(text: str): text.lower().split(); oak.Tree().leaves().anything()",
    "def f(): oak.grow(1, fast=True); oak.any_keyword(slow=1); oak.wrapped(slow=1)",
    "def f(*a, **k): oak.grow(*a); oak.Tree().prune(**k); oak.Tree.prune(*a)",
    "def f(): oak.Tree().leaves.append(1); oak.Tree().girth.real; oak.Dynamic().x(); oak.Factory().prune(1)",
    "def f(): oak.late; oak.current.anything()",
    "def f(tree: oak.Tree): tree.of_a_subclass(); tree.prune(1, 2)",
    "def a(**k):\n    k.pop('slow', 0)\n    oak.grow(1, **k)\ndef f(): a(slow=1)",
    "def a(**k):\n    adapt(options=k)\n    oak.grow(1, **k)\ndef f(): a(slow=1)",
    "@adapt\ndef a(**k): oak.grow(1, **k)\ndef f(): a(slow=1)",
    "def f(new):\n    k = {}\n    if new:\n        k['slow'] = 1\n    oak.grow(1, **k)",
    "import dataclasses\n@dataclasses.dataclass\nclass Elm(oak.Tree):\n    slow: int\ndef f(): Elm(slow=1)",
    "class Row(oak.Model): pass\ndef f(): Row(slow=1)",
    "def f():\n    tree = oak.Tree()\n    tree.hook = print\n    tree.hook()",
    "def f():\n    import absent.module",
]


@pytest.fixture
def complaints(tmp_path, monkeypatch):
    (tmp_path / "oak").mkdir()
    (tmp_path / "oak/__init__.py").write_text(textwrap.dedent(OAK))
    monkeypatch.syspath_prepend(tmp_path)

    def complaints(source):
        uses = names_of(app_wheel(tmp_path, {"app/__init__.py": f"import oak\n{source}"})).uses
        answers = look_up(json.dumps([use.lookup for use in uses]))
        return {complaint for _, complaint, _, is_sure in filter(None, answers.values()) if is_sure}

    yield complaints
    sys.modules.pop("oak", None)


@pytest.mark.parametrize(("source", "complaint"), FAULTY)
def test_faulty(complaints, source, complaint):
    assert complaints(source) == {complaint}


@pytest.mark.parametrize("source", SOUND)
def test_sound(complaints, source):
    assert complaints(source) == set()


def test_data_that_compiled_code_gives_an_instance_is_not_even_doubted():
    assert look_up(json.dumps([["ast.AST", [":", "optional_vars"], False, None]])) == {0: None}
