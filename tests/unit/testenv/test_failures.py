"""Which rule a failure breaks, and which module is missing."""

import pytest
from kit.imports import app_wheel, not_found, raised

from wheelproof.model.catalogue import Rule
from wheelproof.testenv.failures import diagnose


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return app_wheel(tmp_path_factory.mktemp("wheel"), {"a.py": "call()\nraise Error"})


def cannot_import(name, module):
    return raised(ImportError, f"cannot import name '{name}' from '{module}'")


@pytest.mark.parametrize(
    ("failure", "rule", "missing"),
    [
        (not_found("app.gone"), Rule.MODULE_MISSING, "app.gone"),
        (cannot_import("gone", "app"), Rule.MODULE_MISSING, "app.gone"),
        (cannot_import("gone", "app.a"), Rule.IMPORT_FAILED, ""),
        (not_found("fir"), Rule.UNDECLARED_DEPENDENCY, "fir"),
        (not_found("distutils"), Rule.UNDECLARED_DEPENDENCY, "distutils"),
        (not_found("tomllib"), Rule.IMPORT_FAILED, ""),
        (not_found("oak.gone", has_parent=True), Rule.IMPORT_FAILED, ""),
        (raised(chain=[not_found("fir")]), Rule.IMPORT_FAILED, ""),
        (raised(chain=[not_found("fir")], line=2), Rule.UNDECLARED_DEPENDENCY, "fir"),
        (raised(ImportError, chain=[not_found("fir")]), Rule.UNDECLARED_DEPENDENCY, "fir"),
    ],
)
def test_diagnosis(wheel, failure, rule, missing):
    fault = diagnose(wheel, failure)
    assert (fault.rule, fault.missing) == (rule, missing)
