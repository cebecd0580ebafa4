"""Choosing the packages of an environment: from a lock, or as a user's installer would."""

import contextlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from wheelproof.dist.targets import best_wheel
from wheelproof.formats.locks import read_lock
from wheelproof.index.sources import on_configured_index
from wheelproof.locks.closure import Closure, EvidenceByPin
from wheelproof.locks.closure_checks import as_stale, check_extras
from wheelproof.locks.other_tools import in_tool_terms
from wheelproof.locks.solve import LockOptions, Solver
from wheelproof.locks.trees import Expander, Expansion, as_requirement
from wheelproof.locks.verify import examine
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding, Fix, relock
from wheelproof.model.locks import Lock, Option, TargetInputs
from wheelproof.model.origins import GitOrigin, IndexOrigin, is_commit, is_hashable
from wheelproof.model.pins import Pin, Requirement, Via
from wheelproof.model.releases import IndexFile
from wheelproof.model.targets import Target, expand_tags
from wheelproof.model.text import some
from wheelproof.project.context import Context, shared
from wheelproof.project.inputs import LockInputs
from wheelproof.project.layout import WHEEL, LockSpec
from wheelproof.project.lock_inputs import lock_inputs_for
from wheelproof.project.main_lock import TEST_LOCK_NAMES
from wheelproof.project.planning import input_options, lock_path, target_inputs_for
from wheelproof.project.project import Project
from wheelproof.project.sources import locked_pins
from wheelproof.project.suite import TEST_NAMES, suite_requirements
from wheelproof.resolver.view import IndexView
from wheelproof.testenv.spec import LOWEST, NEWEST, EnvSpec, Locked, Resolved, as_bounds, asked_extras

PYTEST = Requirement("pytest", via=Via("running the tests"))
_BINARY_OPTIONS = ("--only-binary", "--no-binary")
_SYSTEMS = {"linux": "linux", "macosx": "darwin", "win": "win32"}  # by a word in a wheel's platform tag


@dataclass(frozen=True)
class Selection:
    """The packages for one environment."""

    view: IndexView
    source: str  # such as "the lock"
    evidence_by_pin: EvidenceByPin
    closure: Closure
    local_files: Mapping[str, Path]  # the wheels under test that are needed, and those built from folders and git
    findings: Sequence[Finding] = ()  # which do not stop the install
    note: str | None = None

    @property
    def files(self) -> list[IndexFile]:
        return [evidence.file for evidence in self.evidence_by_pin.values() if evidence.file]

    @property
    def versions(self) -> dict[str, Version]:
        return {pin.name: pin.version for pin in self.evidence_by_pin if pin.version}

    def stated_by(self, project: str, name: str) -> list[Requirement]:
        """The requirements that a wheel under test has on a package."""
        edges = self.closure.edges.get(name, ())
        return [edge.requirement for edge in edges if not edge.parent and edge.requirement.via == Via(project)]

    @property
    def wheels_elsewhere(self) -> dict[Pin, set[str]]:
        """For each release that this target takes as an sdist, the systems that it has wheels for."""
        found = {}
        for pin, evidence in self.evidence_by_pin.items():
            if evidence.file and not evidence.file.is_wheel and pin.version and not pin.archive:
                wheels = [file for file in self.view.files(pin.name, pin.version) if file.is_wheel]
                found[pin] = {_system_of(tag.platform) for file in wheels for tag in expand_tags(file.kind)}
        return found

    @property
    def to_compile(self) -> list[Pin]:
        """The releases with wheels for this system, but not this Python or machine. Building one can take minutes."""
        system = self.view.target.platform.sys_platform
        return [pin for pin, systems in self.wheels_elsewhere.items() if system in systems]

    def is_larger_than(self, limit: int) -> bool:
        """Where the index gives no sizes, files are downloaded only until they pass the limit."""
        left = limit - sum(file.size or 0 for file in self.files)
        for file in self.files:
            if file.size is None and left >= 0:
                left -= self.view.index.store.path(file).stat().st_size
        return left < 0


def _system_of(platform_tag: str) -> str:
    return next((system for word, system in _SYSTEMS.items() if word in platform_tag), platform_tag)


@shared
def select(context: Context, spec: EnvSpec) -> Selection:
    """What the subject itself needs. Raises Defect if there is no solution, or if the lock does not cover it."""
    selector = _Selector(context, spec, spec.subject.inputs)
    own = Requirement(spec.package.name, extras=frozenset(filter(None, [spec.extra])))
    wanted = None if spec.subject.needs_all_inputs else [own]
    if isinstance(spec.dependencies, Locked):
        return selector.locked(_choice(spec.dependencies.lock, lambda pin: f"[{spec.extra}]" in pin.groups), wanted)
    how = spec.dependencies
    if wanted and not how.lowest:
        # What the test tools' input asks for may bound the wheel's dependencies, but adds nothing to them.
        asked = [each for each in spec.subject.inputs.requirements if isinstance(each.origin, IndexOrigin)]
        how = replace(how, bounds=how.bounds.union(asked))
    return selector.resolved(how, wanted)


@shared
def select_tools(context: Context, spec: EnvSpec) -> Selection:
    """What is installed, and the tools that the user's tests need. They may move what is installed."""
    subject = spec.subject
    assert subject.suite
    selector = _Selector(context, spec, subject.suite.tools)
    wanted = [Requirement(spec.package.name), *subject.suite.tools.requirements, PYTEST]
    if isinstance(spec.dependencies, Locked) and not subject.needs_all_inputs:
        lock = _choice(spec.dependencies.lock, lambda pin: pin.name == PYTEST.name)
        return selector.locked(lock, [*wanted, *_pinned_tools(lock, spec.target)])
    if not subject.wheel:
        return _application_tools(context, spec)
    extras = asked_extras(context.settings, spec.package)
    try:
        return _with_tools(selector, [*wanted, Requirement(spec.package.name, extras=frozenset(extras))])
    except Defect:
        if len(extras) < 2:
            raise
    return _with_tools(selector, wanted)  # the extras exclude each other


def _with_tools(selector: "_Selector", wanted: Sequence[Requirement]) -> Selection:
    """The tools are those that the project has locked, if they fit. Old dependencies get the same tools as the newest.

    So only the dependencies differ, and where a tool needs a later one, that is lifted no further than it must be.
    """
    context, spec = selector.context, selector.spec
    assert spec.subject.suite
    own = select(context, spec)
    tools: dict[str, Version] = {}
    with contextlib.suppress(Defect):
        if spec.dependencies != NEWEST:
            needed = own.versions | select(context, spec.with_newest()).versions
            tools = {
                name: each
                for name, each in select_tools(context, spec.with_newest()).versions.items()
                if name not in needed
            }
    locked = {
        pin.name: pin.version
        for pin in locked_pins(spec.subject.suite.project)
        if pin.version and spec.target.matches(pin.marker)
    }
    preferred = (*itertools.starmap(Pin, (locked | tools).items()), *own.evidence_by_pin)
    selection = selector.resolved(Resolved(bounds=as_bounds(tools, "=="), preferred=preferred), wanted)
    lifted = {name: old for name, old in own.versions.items() if selection.versions.get(name, old) > old}
    if not lifted or not tools:
        return selection
    held = {name: version for name, version in selection.versions.items() if name not in lifted}
    return selector.resolved(Resolved(lowest=True, bounds=as_bounds(held, "==") | as_bounds(lifted, ">=")), wanted)


def moved_by_tools(context: Context, spec: EnvSpec) -> dict[str, Version]:
    """The dependencies that the tests did not get in the version that was meant, each with the one that they got."""
    meant = select(context, spec).versions
    return {name: got for name, got in select_tools(context, spec).versions.items() if meant.get(name, got) != got}


def _choice(lock: Lock, is_wanted: Callable[[Pin], bool]) -> Lock:
    """Another tool's lock may have choices that conflict. This is the first that has a wanted pin."""
    return next((choice for choice in lock.choices if any(map(is_wanted, choice.pins))), lock)


def _pinned_tools(lock: Lock, target: Target) -> list[Requirement]:
    """All of a lock. Of another tool's, which serves every group at once, those for tests or with pytest."""
    if not lock.tool:
        return _all_pinned(lock, target)
    pins = lock.active(target)
    groups = frozenset(TEST_NAMES).union(*(pin.groups for pin in pins if pin.name == PYTEST.name))
    return [Requirement(pin.name) for pin in pins if pin.groups & groups]


def _all_pinned(lock: Lock, target: Target) -> list[Requirement]:
    return [Requirement(pin.name, extras=pin.extras) for pin in lock.active(target) if not pin.optional]


@dataclass(frozen=True)
class _Selector:
    """Its methods take the requirements to meet, or None for all that the inputs ask for."""

    context: Context
    spec: EnvSpec
    inputs: LockInputs

    def locked(self, lock: Lock, wanted: Sequence[Requirement] | None) -> Selection:
        target = self.spec.target
        # The input's rules on sdists hold too, even if the lock has yet to gain them.
        options = [*(option for option in self.inputs.options if option.name in _BINARY_OPTIONS), *lock.options]
        index = self.context.indexes.pool(options, self.inputs.options, lock=lock)
        inputs = self._target_inputs(wanted, lock)
        if wanted is None:
            inputs = replace(inputs, requirements=(*inputs.requirements, *_all_pinned(lock, target)))
        expansion = self._expanded(replace(inputs, overrides=inputs.overrides or lock.overrides), options, lock)

        verification = examine(index, lock, expansion.inputs, target)
        uncovered = [self._as_uncovered(finding, lock) for finding in verification.findings]
        findings = in_tool_terms([*lock.problems, *uncovered], lock)
        if any(finding.severity == "error" and self.context.settings.fails(finding) for finding in findings):
            raise Defect(*findings)
        if outage := verification.outages.get(target):
            raise Unavailable(outage)
        closure = verification.closures[target]
        source = "the lock" if self.spec.subject.siblings else lock.path
        files = self._local_files(expansion, closure, options)
        return Selection(
            IndexView(index, target), source, verification.evidence_by_pin[target], closure, files, findings
        )

    def resolved(self, how: Resolved, wanted: Sequence[Requirement] | None) -> Selection:
        context = self.context
        target = self.spec.target
        options = input_options(context.project, self.inputs, target.python)
        index = context.indexes.pool(options, self.inputs.options)
        inputs = self._target_inputs(wanted)
        bounds = sorted(how.bounds, key=str)
        expansion = self._expanded(replace(inputs, constraints=(*inputs.constraints, *bounds)), options)

        settings = context.settings
        choosing = LockOptions(pre=settings.pre, lowest=how.lowest, is_ignored=settings.is_ignored, trusts_hints=True)
        solver = Solver(replace(index, reads_wheels=True), context.resolvers, choosing, tuple(options))
        try:
            solution = solver.solve(target, expansion.inputs, how.preferred)
        except Defect as defect:
            raise Defect(*map(self._with_cause, defect.findings)) from None
        return Selection(
            view=IndexView(index, target),
            source="the lowest versions" if how.lowest else "a temporary lock",
            evidence_by_pin=solution.evidence_by_pin,
            closure=solution.closure,
            local_files=self._local_files(expansion, solution.closure, options),
            findings=list(check_extras(solution.closure, solution.evidence_by_pin)),
        )

    def _target_inputs(self, wanted: Sequence[Requirement] | None, lock: Lock | None = None) -> TargetInputs:
        target = self.spec.target
        if wanted is None:
            return target_inputs_for(self.context.project, self.inputs, [target], lock)[target]
        inputs = target_inputs_for(self.context.project, self.inputs, [target], None)[target]
        packages = [sibling.package for sibling in self.spec.subject.siblings]
        best = (best_wheel([each for each in packages if each.name == package.name], target) for package in packages)
        local = {package.name: package for package in (*best, self.spec.package) if package}
        return replace(inputs, requirements=tuple(wanted), local_packages=local)

    def _expanded(self, inputs: TargetInputs, options: Sequence[Option], lock: Lock | None = None) -> Expansion:
        """Add the folders and git requirements. Those of the lock's input supply whatever asks for their names."""
        expander = Expander(self.context.project, options)
        offers = self.inputs.trees
        if lock:
            commits = [pin for pin in lock.pins if isinstance(pin.origin, GitOrigin) and is_commit(pin.origin.revision)]
            expander = replace(expander, inherited=commits, frozen=lock, compares_revisions=lock.header.is_ours)
            # A commit that no hashed pin asks for is fetched only if the subject needs it.
            hashed = {Via(pin.name) for pin in lock.pins if pin.is_exact}
            offers += [as_requirement(pin) for pin in commits if hashed.intersection(pin.via)]
        roots = [requirement for requirement in inputs.requirements if not is_hashable(requirement.origin)]
        rest = tuple(requirement for requirement in inputs.requirements if is_hashable(requirement.origin))
        return expander.expand(replace(inputs, requirements=rest), self.spec.target, roots, offers)

    def _local_files(self, expansion: Expansion, closure: Closure, options: Sequence[Option]) -> dict[str, Path]:
        """Build the trees that the closure reaches, except a workspace's members with `package = false`."""
        project = self.context.project
        files = {}
        for name, package in expansion.inputs.local_packages.items():
            tree = expansion.trees.get(name)
            if name not in closure.reached:
                continue
            if tree and not project.is_virtual(tree.requirement):
                assert project.reader.trees
                files[name] = project.reader.trees.wheel(tree.requirement, options, self.spec.target)
            elif not tree and package.path:
                files[name] = package.path
        return files

    def _as_uncovered(self, finding: Finding, lock: Lock) -> Finding:
        """Report a package that is not pinned as `stale`: whoever asks for it, the lock does not cover the subject."""
        if finding.code == Rule.DEPENDENCY_MISSING.code:
            finding = as_stale(finding)
        if finding.code != Rule.STALE.code:
            return finding
        if lock.tool and finding.package == PYTEST.name:
            return finding.with_fix(relock("add pytest to a dependency group, then run {} and commit the result"))
        if self.spec.extra and not lock.tool:  # a plain `lock` would leave the extra out again
            return finding.with_fix(Fix(f"lock again with `--extra {self.spec.extra}`, and commit the result"))
        return finding

    def _with_cause(self, finding: Finding) -> Finding:
        """A dependency stands for its cause. Otherwise the heading does, since the rest may name the target."""
        own = self.spec.package.name
        is_about_one = finding.code in (Rule.UNRESOLVABLE.code, Rule.BUILD_FAILED.code) and finding.package not in (
            None,
            own,
        )
        finding = self.spec.worded(finding)
        about = finding.package if is_about_one else finding.message.partition("\n")[0]
        return replace(finding, cause=(own, finding.code, about))


def _application_tools(context: Context, spec: EnvSpec) -> Selection:
    """The tools come from a lock if one has them. They never move a package that the application runs with."""
    installed = select(context, spec)
    versions = installed.versions
    tools = tool_inputs(context.project)
    wanted = {each.name for each in (PYTEST, *tools.requirements) if spec.target.matches(each.marker)}
    asks_for_application = spec.package.name in wanted  # and so for its extras
    wanted.discard(spec.package.name)
    if wanted <= versions.keys() and not asks_for_application:
        return installed

    why = f"no lock has {some(sorted(wanted))}"
    if found := _lock_with(context, wanted, spec.target):
        lock, tools = found
        if all(versions.get(pin.name, pin.version) == pin.version for pin in lock.active(spec.target)):
            return _Selector(context, spec, tools).locked(lock, None)
        why = f"{lock.path} pins other versions than {installed.source}"

    via = Via.file(installed.source, constrains=True)
    held = [Requirement(name, SpecifierSet(f"=={version}"), via=via) for name, version in versions.items()]
    own = spec.dependencies.lock.options if isinstance(spec.dependencies, Locked) else ()
    options = [*input_options(context.project, spec.subject.inputs, spec.target.python), *own, *tools.options]
    inputs = replace(tools, requirements=[*tools.requirements, PYTEST], constraints=held, options=options, layers={})
    selection = _Selector(context, spec, inputs).resolved(NEWEST, None)
    if spec.dependencies == LOWEST:  # no lock is meant to go with these versions
        return selection
    advice = "pin them in a lock that the main one constrains"
    return replace(selection, note=f"{why}, so the tests' tools came from a temporary lock; {advice}")


def _lock_with(context: Context, names: set[str], target: Target) -> tuple[Lock, LockInputs] | None:
    """A lock that pins all of the names, with its inputs: first one that is named for tests, and the wheel's last."""

    def rank(spec: LockSpec) -> tuple[bool, int]:
        is_named = spec.name in TEST_LOCK_NAMES
        return spec.name == WHEEL, TEST_LOCK_NAMES.index(spec.name) if is_named else len(TEST_LOCK_NAMES)

    for spec in sorted(context.layout.specs(), key=rank):
        path = lock_path(context.layout, spec, target.python)
        lock = lock_to_install(context.project, path) if path.exists() else None
        if lock and names <= {pin.name for pin in lock.active(target)}:
            return lock, inputs_of(context.project, spec)
    return None


def lock_to_install(project: Project, path: Path) -> Lock:
    return on_configured_index(read_lock(path, project.reader))


def inputs_of(project: Project, spec: LockSpec | None) -> LockInputs:
    inputs = None
    if spec:
        inputs = lock_inputs_for(project, spec, project.layout.specs(), wheels=())
    return inputs or LockInputs(is_partial=True)


def tool_inputs(project: Project) -> LockInputs:
    """What the project asks for to run its tests."""
    inputs = lock_inputs_for(project, project.layout.spec(WHEEL), project.layout.specs(), wheels=())
    return inputs or LockInputs(requirements=suite_requirements(project.settings))
