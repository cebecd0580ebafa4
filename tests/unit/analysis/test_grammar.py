"""Whichever Python runs wheelproof, source is judged as the older Python would judge it."""

import sys

import pytest

from wheelproof.analysis.grammar import parse

# Each with the first minor version that parses it.
SOURCES = {
    "with (a):\n    pass": 8,
    "with (a, b):\n    pass": 8,
    "with (a) as b, c(d):\n    from x import (y as z)": 8,
    "with (a): from x import (y as z)": 8,
    "with (\n    a(':')\n) as (b, c):\n    pass": 8,
    "with (a as b):\n    pass": 9,
    "async def f():\n    async with (\n        a[1:] as b,\n        c,\n    ):\n        pass": 9,
    "with (a): pass\nmatch a:\n    case (1 as b): pass": 10,
    "x[(*a, b)], [*a], x[f(a, *b)], x[lambda a, *b: 1], x[()]": 8,
    "x = tuple[*Ts]": 11,
    "x = tuple[\n    list[int],\n    *Ts,\n]": 11,
    "def f(*args: *Ts): pass": 11,
    r"""f"{a['b']}\n{c:'^9} {'#'} \" {{", f'{f"{a}"}'""": 8,
    "f'''{a['b']}\\n{\n    c\n}'''": 8,
    "f'{a}\\\n{b}'": 8,
    "f'{a['b']}'": 12,
    "f'{a} {f'{b}'}'": 12,
    r"""f"{'\n'.join(a)}" """: 12,
    r"""f"{f'{a}\n'}" """: 12,
    "f'{\n    a\n}'": 12,
    "f'''{a  # why\n}'''": 12,
}


@pytest.mark.parametrize("source", SOURCES)
def test_source_is_refused_only_before_the_python_that_added_its_form(source):
    minors = range(8, sys.version_info.minor + 1)
    assert [minor for minor in minors if parse(source.encode(), minor)[1]] == [m for m in minors if m < SOURCES[source]]


def test_a_problem_has_its_line_and_leaves_the_tree():
    tree, problem = parse(b"\xef\xbb\xbfimport a\r\n\r\nx = tuple[*a]\r\n", 10)
    assert len(tree.body) == 2 and problem[0] == 3
