"""Which files a wheel need not ship, going by their paths."""

import posixpath
import re

from wheelproof.artifacts import names
from wheelproof.artifacts.modules import Modules, module_of
from wheelproof.artifacts.paths import is_test_file, is_test_path

_BUILD_SOURCE = re.compile(
    r"(?i).*\.(pyx|pxd|pxi|pyf|c|cc|cpp|cxx|h|hh|hpp|hxx|inc|inl|m|mm|s|asm|f|f77|f90|f95|rs|go|zig|i|cmake|mk|am|ac"
    r"|m4|in|tp|src|bzl|bazel|gyp|vcxproj|sln|def)"
    r"|(gnu)?makefile.*|cmakelists\.txt|meson\.(build|options)|cargo\.(toml|lock)|go\.(mod|sum)|sconscript|build"
)
# These too are usually inputs to a build or notes for developers, but some programs read them.
_SELDOM_READ = re.compile(
    r"(?i).*\.(md|rst|adoc|ipynb|po|pot|proto|fbs|g4|ui|qrc|scss|sass|less|ts|tsx|jsx|vue|map|cu|cuh|patch|diff|sh)"
    r"|dockerfile.*|.*requirements.*\.txt|vendor\.txt"
)
_HOUSEKEEPING = re.compile(
    r"(readme|licen[cs]e|copying|notice|authors|changes|changelog|todo|contributing|owners|codeowners)"
    r"([-_.].*)?|(setup|noxfile)\.py|(pyproject|ruff)\.toml|setup\.cfg|(tox|mypy|pytest)\.ini"
    r"|(package(-lock)?|tsconfig.*)\.json|yarn\.lock|thumbs\.db|.*(\.(pyc|pyo|orig|rej|bak|swp|tmp)|~)"
)
_BINARY = re.compile(r"(?i).*\.(so(\.\d+)*|pyd|dll|dylib|exe|a|lib|o|obj|pdb|exp)|.*\.(dsym|framework)/.*")
_FOR_ONE_SYSTEM = re.compile(r"(?i).*(\.(bat|cmd|ps1|sh|pc)|/bin/[^/.]+)")
_POSIX_WORD = re.compile(r"(?<![a-z])(posix|unix)(?![a-z])")
_UNSHIPPED_FOLDER = re.compile(
    r"/(\.[^/]+|__pycache__|node_modules|(unit|integration|e2e)_?tests?|\w+_tests|__tests__)/"
)
_DOCS_FOLDER = re.compile(r"/docs?/")
_TEMPLATE_SUFFIXES = (".tpl", ".tmpl", ".template", ".j2", ".jinja", ".jinja2", ".mako")


def need_not_ship(path: str, modules: Modules) -> bool:
    """Whether a file that the wheel lacks is no loss, whatever its code says."""
    name = posixpath.basename(path)
    if is_test_path(path) or is_test_file(path) or _UNSHIPPED_FOLDER.search(path):
        return True
    if name.startswith(".") or is_build_source(path) or _BINARY.fullmatch(path) or _is_housekeeping(name):
        return True
    if _is_replaced(path, modules):
        return True
    return not modules.is_pure and _is_for_one_system(path)


def is_build_source(path: str) -> bool:
    return bool(_BUILD_SOURCE.fullmatch(posixpath.basename(path)))


def is_seldom_read(path: str) -> bool:
    """Whether the file matters only if the code names it."""
    return bool(_SELDOM_READ.fullmatch(posixpath.basename(path)) or _DOCS_FOLDER.search(path))


def _is_housekeeping(name: str) -> bool:
    if name.endswith(".py") and name not in ("setup.py", "noxfile.py"):
        return False  # such as license.py
    return bool(_HOUSEKEEPING.fullmatch(name.lower()))


def _is_replaced(path: str, modules: Modules) -> bool:
    """Whether the wheel has what was compiled or generated from the file."""
    stem, suffix = posixpath.splitext(path)
    if suffix not in _TEMPLATE_SUFFIXES:
        return _has_module(path, modules)
    return _has_module(stem, modules) or is_build_source(stem) or bool(modules.archive.member_at(stem))


def _has_module(path: str, modules: Modules) -> bool:
    module = modules.all.get(module_of(path) or "")
    return bool(module and module.path)


def _is_for_one_system(path: str) -> bool:
    if _FOR_ONE_SYSTEM.fullmatch(path) or _POSIX_WORD.search(path):
        return True
    dotted = path.replace("/", ".").replace("-", ".")
    return names.mentions_another_system(dotted, sys_platform="")
