"""Wording the finding for one cause of failed imports."""

from typing import NamedTuple

from wheelproof.artifacts.modules import Modules, is_within, lineage
from wheelproof.artifacts.source import Import
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.text import counted, some
from wheelproof.system.secrets import one_line
from wheelproof.trials.cases import ImportContext
from wheelproof.trials.causes import FailureGroup
from wheelproof.trials.failures import Failure, module_at, own_frame
from wheelproof.trials.installed import InstalledPackages
from wheelproof.trials.suppliers import Supplier, extras_supplying, supplier_of


class _Wording(NamedTuple):
    message: str
    hint: str | None = None
    package: str | None = None  # if the finding is about another project than the wheel's


def finding_for(group: FailureGroup, context: ImportContext, installed: InstalledPackages) -> Finding:
    wording = _wording(group, context, installed)
    importer = _importer(group, context.modules)
    message = wording.message
    others = [module for module in group.modules if module != importer]
    if others:
        message += f"; {counted(len(others), 'more module')} affected: {some(others)}"
    return group.fault.rule.at(
        group.place,
        message,
        wording.hint,
        package=wording.package or context.modules.archive.wheel.name,
        module=importer,
        severity=group.fault.severity,
    )


def _wording(group: FailureGroup, context: ImportContext, installed: InstalledPackages) -> _Wording:
    rule = group.fault.rule
    failure = group.failure
    module = group.modules[0]
    if failure is None or rule is Rule.MODULE_MISSING:
        return _module_missing(group, context.modules)
    if rule is Rule.UNDECLARED_DEPENDENCY:
        return _undeclared_dependency(group, failure, context, installed)
    if rule is Rule.IMPORT_ORDER:
        return _Wording(f"{module} can be imported only after its siblings. On its own: {_exception(failure)}")
    return _import_failed(module, failure, installed)


def _importer(group: FailureGroup, modules: Modules) -> str:
    """Name the module whose line asks for what is missing, or else the one that is worst hit."""
    if group.fault.subject and group.failure:
        frame = own_frame(modules, group.failure.frames)
        if importer := module_at(frame):
            return importer
    return group.modules[0]


def _module_missing(group: FailureGroup, modules: Modules) -> _Wording:
    missing = group.fault.subject
    package, _, name = missing.rpartition(".")
    asker = f"{_importer(group, modules)} imports"
    if any(statement.module == package and name in statement.names for statement in _statements(group, modules)):
        return _Wording(
            f"{asker} {name} from {package}, but {missing} is neither a module nor a name there",
            f"define {name} in {package} or correct the import; if it is a module, include it in the build",
        )
    if _is_only_listed(group, modules):
        asker = "the list of API modules names"
    return _Wording(f"{asker} {missing}, which is not in the wheel")


def _statements(group: FailureGroup, modules: Modules) -> list[Import]:
    """The imports on the line that failed."""
    if not group.place or group.place.file not in modules.archive.sources:
        return []
    imports = modules.archive.sources[group.place.file].imports
    return [statement for statement in imports if statement.line == group.place.line]


def _is_only_listed(group: FailureGroup, modules: Modules) -> bool:
    """Whether the module that was tried is itself missing, with no line of the wheel's asking for it."""
    failure = group.failure
    if failure is None or not failure.is_exception:
        return False
    if own_frame(modules, failure.frames):
        return False
    return is_within(group.modules[0], group.fault.subject)


def _undeclared_dependency(
    group: FailureGroup, failure: Failure, context: ImportContext, installed: InstalledPackages
) -> _Wording:
    modules = context.modules
    missing = group.fault.subject
    message = f"{_importer(group, modules)} imports {missing}"
    if dependency := installed.of_file(_innermost_path(failure)):
        message += f" (through {installed.release(dependency)})"
    if extras := extras_supplying(modules, context.target, missing):
        message += f", which only the extra {extras[0]} declares"
    else:
        message += f", which {modules.archive.wheel.name} does not depend on"
    supplier = _supplier(group, modules, installed)
    return _Wording(message, _how_to_declare(supplier.wording, group, context), supplier.package)


def _supplier(group: FailureGroup, modules: Modules, installed: InstalledPackages) -> Supplier:
    """Find who supplies what the line asks for. When a whole namespace is absent, Python names only its top."""
    missing = group.fault.subject
    for statement in _statements(group, modules):
        members = [f"{statement.module}.{name}" for name in statement.names]
        for module in (*members, *reversed(lineage(statement.module))):
            supplier = supplier_of(module, modules, installed)
            if supplier.project and is_within(module, missing):
                return supplier
    return supplier_of(missing, modules, installed)


def _how_to_declare(project: str, group: FailureGroup, context: ImportContext) -> str:
    if group.fault.subject == "pkg_resources":
        return "use importlib.metadata or importlib.resources instead, or add setuptools<81 to dependencies"
    if context.extra and group.modules[0] in context.enabled:
        return f"add {project} to the extra {context.extra}"
    if group.fault.severity == "warning":
        return f"add {project} to dependencies, or to an extra"
    return f"add {project} to dependencies"


def _import_failed(module: str, failure: Failure, installed: InstalledPackages) -> _Wording:
    if failure.is_exception:
        message = f"importing {module} raised {_exception(failure)}"
    else:
        message = f"importing {module} {failure.message}"
    path = _innermost_path(failure)
    if blamed := installed.of_file(path):
        message += f" (in {path} of {installed.release(blamed)})"
    elif blamed := installed.named_in(failure.message):
        message += f" (with {installed.release(blamed)})"
    else:
        return _Wording(message)
    return _Wording(message, f"if that version of {blamed} is too old or too new, tighten the requirement on it")


def _exception(failure: Failure) -> str:
    text = f"{failure.types[0]}: {one_line(failure.message, 300)}"
    return text.removesuffix(": ")


def _innermost_path(failure: Failure) -> str:
    if not failure.frames:
        return ""
    return failure.frames[-1].path
