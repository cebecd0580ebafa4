"""The requirement that the fix for a wrong lower bound gives."""

import pytest
from packaging.version import Version

from wheelproof.checks.ranges import raised_to
from wheelproof.model.pins import parse_requirement


@pytest.mark.parametrize(
    ("stated", "raised"),
    [
        ("oak", "oak>=1.5"),
        ("oak>1,<3,!=2.1", "oak>=1.5,!=2.1,<3"),
        ("oak[bark]~=1.2", "oak[bark]>=1.5,==1.*"),
        ("oak==1.*", "oak>=1.5,==1.*"),
        ("oak>=1; extra == 'x'", "oak>=1.5"),
        ("oak; os_name == 'posix' and extra == 'x'", 'oak>=1.5; os_name == "posix"'),
        ("oak; extra == 'x' and os_name == 'posix'", 'oak>=1.5; os_name == "posix"'),
    ],
)
def test_a_raised_bound_keeps_all_else(stated, raised):
    assert raised_to(parse_requirement(stated), Version("1.5+local")) == raised
