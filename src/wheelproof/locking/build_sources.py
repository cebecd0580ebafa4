"""What a build lock is for: the project, each folder and commit, and each pin that installs from an sdist."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from pathlib import Path

from wheelproof.formats.build_record import BuildRequirements
from wheelproof.formats.companion import companion_pins
from wheelproof.index.indexes import Indexes
from wheelproof.index.pool import Index
from wheelproof.locking.baseline import platforms_for
from wheelproof.locking.markers import marker_for
from wheelproof.locking.trees import Expander, as_requirement, expand_inputs
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.locks import CARRIED, Lock, Option
from wheelproof.model.origins import FolderOrigin, GitOrigin
from wheelproof.model.pins import Pin, Requirement, parse_requirement
from wheelproof.model.platforms import Platform
from wheelproof.model.pythons import Python
from wheelproof.model.releases import IndexFile, best_file, locked_files
from wheelproof.model.targets import Target
from wheelproof.model.via import Via
from wheelproof.project.build_system import PROJECT, is_package, project_field, project_name
from wheelproof.project.inputs import LockInputs
from wheelproof.project.layers import input_options
from wheelproof.project.layout import LockSpec
from wheelproof.project.lock_inputs import own_build_inputs
from wheelproof.project.main_lock import main_file
from wheelproof.project.planning import LockJob, read_existing, target_inputs_for
from wheelproof.project.project import Project
from wheelproof.project.workspace import folders_to_build
from wheelproof.system.files import absolute, relative
from wheelproof.system.threads import parallel

_CAPPING_OPERATORS = ("<", "<=", "==", "===", "~=")
_CONFLICT_HINT = "one build lock serves both, so choose another release of either, or one that has a wheel"


@dataclass(frozen=True)
class BuildSource:
    """Something that gets built."""

    subject: str  # as the record names it
    name: str
    platforms: frozenset[Platform]
    sdist: IndexFile | None = field(default=None, compare=False)
    subdirectory: str = ""
    folder: Path | None = None  # of the project, or of one that it requires
    commit: Requirement | None = field(default=None, compare=False)


@dataclass(frozen=True)
class BuildScope:
    """All that one build lock is for, other than the build tools that are sdists themselves."""

    job: LockJob
    inputs: LockInputs  # the user's own, with the option lines of the locks that have sdists
    platforms: list[Platform]
    sources: list[BuildSource]

    @property
    def targets(self) -> list[Target]:
        return self.job.targets(self.platforms)

    def job_for(self, sources: Iterable[BuildSource], record: Mapping[str, BuildRequirements]) -> LockJob:
        """The job whose inputs have the build requirements of these sources too."""
        requirements = list(self.inputs.requirements)
        for source in sources:
            marker = marker_for(sorted(source.platforms), self.platforms)
            for requirement in asked_by(source.name, record[source.subject]):
                requirements.append(_only_where(marker, requirement))
        # A finding quotes only the first few that ask for a package, and those with bounds are the ones at fault.
        requirements.sort(key=_tightest_first)
        return replace(self.job, inputs=replace(self.inputs, requirements=requirements))


def build_scope(
    project: Project,
    indexes: Indexes,
    job: LockJob,
    others: Iterable[LockJob],
    staged: Mapping[Path, Lock],
    *,
    trust_cache: bool = False,
) -> BuildScope:
    """Look for sdists and source trees in the other jobs' locks. Each is taken from `staged`, else from disk."""
    inputs = own_build_inputs(project, job.spec)
    own_platforms = platforms_for(project, job.python, read_existing(project, job.path))
    platforms = set(own_platforms)
    sources: list[BuildSource] = []
    inherited: list[Option] = []
    for other in (*others, *_main_lock_of_another_tool(project, job.python)):
        if other.python != job.python:
            continue
        lock = staged.get(other.path) or read_existing(project, other.path)
        if not lock:
            continue
        stated = input_options(project, other.inputs or LockInputs(), other.python, staged)
        covered = lock.header.platforms or platforms_for(project, other.python, lock)
        if lock.tool:  # its markers name every platform, which adds no target
            covered = own_platforms
        platforms.update(covered)
        index = indexes.pool(lock.options, stated, lock=lock, trust_cache=trust_cache)
        targets = other.targets(covered)
        if found := [*sdists_in(index, lock, targets), *_trees_in(project, other, lock, targets, staged)]:
            sources.extend(found)
            # pip looks for an sdist's build tools where it found the sdist.
            inherited.extend(option for option in stated if option.name in CARRIED)
    inputs = replace(inputs, options=[*inherited, *inputs.options])
    sources.extend(_project_source(project.settings.root, job.python, platforms))
    return BuildScope(job, inputs, sorted(platforms), merged(sources))


def _main_lock_of_another_tool(project: Project, python: Python) -> Iterator[LockJob]:
    """A job that stands for an application's main lock, if another tool keeps it. Its sdists get built too."""
    if path := main_file(project):
        yield LockJob(LockSpec(path.name), python, path, inputs=None)


def _trees_in(
    project: Project, job: LockJob, lock: Lock, targets: Sequence[Target], staged: Mapping[Path, Lock]
) -> Iterator[BuildSource]:
    """The folders and commits that are built to go with the lock."""
    root = project.settings.root
    trees = {
        target: [as_requirement(pin) for pin in lock.active(target) if isinstance(pin.origin, GitOrigin)]
        for target in targets
    }
    if job.inputs:
        options = input_options(project, job.inputs, job.python, staged)
        expander = Expander(project, options, kept=companion_pins(lock), frozen=lock)
        expansions = expand_inputs(
            expander, job.inputs, target_inputs_for(project, job.inputs, targets, lock, staged), staged
        )
        trees = {target: [tree.requirement for tree in expansions[target].trees.values()] for target in targets}
    for target, requirements in trees.items():
        for requirement in requirements:
            name, origin, platforms = requirement.name, requirement.origin, frozenset([target.platform])
            if isinstance(origin, GitOrigin):
                yield BuildSource(f"{name} {origin.revision}", name, platforms, commit=requirement)
            elif isinstance(origin, FolderOrigin) and not project.is_virtual(requirement):
                folder = absolute(origin.path, root)
                yield BuildSource(subject_of(root, folder), name, platforms, folder=folder)
    for member in lock.members:  # the folders of another tool's lock
        if member.path and member.path != root and is_package(member.path):
            platforms = frozenset(target.platform for target in targets)
            yield BuildSource(subject_of(root, member.path), member.name, platforms, folder=member.path)


def subject_of(root: Path, folder: Path) -> str:
    """How the record names the project in a folder."""
    if folder == root:
        return PROJECT
    return f"{PROJECT} {project_name(folder) if project_field(folder, 'name') else f'in {relative(folder, root)}'}"


def _project_source(root: Path, python: Python, platforms: Iterable[Platform]) -> Iterator[BuildSource]:
    for folder in folders_to_build(root):
        if is_package(folder) and python.satisfies(project_field(folder, "requires-python")):
            yield BuildSource(subject_of(root, folder), project_name(folder), frozenset(platforms), folder=folder)


def sdists_in(index: Index, lock: Lock, targets: Sequence[Target]) -> list[BuildSource]:
    """The lock's pins that pip would build on any of the targets."""
    pins = [pin for pin in lock.pins if pin.is_exact]
    index = index.for_pins(dict.fromkeys(targets, pins))
    found = parallel(partial(_sdists_of, index, targets), pins, index.client.connections)
    return merged(source for sources in found for source in sources)


def _sdists_of(index: Index, targets: Sequence[Target], pin: Pin) -> list[BuildSource]:
    files = locked_files(index.release(pin).files, pin)
    sources = []
    for target in targets:
        file = best_file(files, target, index.policy.binary)
        if not file or file.is_wheel or not target.ever_matches(pin.marker):
            continue
        source = BuildSource(str(pin), pin.name, frozenset([target.platform]), file)
        if pin.archive:  # its content can change under one version
            subject = f"{pin.name} sha256:{file.sha256}"
            source = replace(source, subject=subject, subdirectory=pin.archive.subdirectory or "")
        sources.append(source)
    return sources


def merged(sources: Iterable[BuildSource]) -> list[BuildSource]:
    """Each subject once, with all of its platforms."""
    by_subject: dict[str, BuildSource] = {}
    for source in sources:
        known = by_subject.get(source.subject, source)
        by_subject[source.subject] = replace(known, platforms=known.platforms | source.platforms)
    return [by_subject[subject] for subject in sorted(by_subject)]


def asked_by(name: str, requirements: BuildRequirements) -> Iterator[Requirement]:
    """A package's build requirements, each with the `# via` that says who needs it."""
    for text in requirements.stated:
        yield replace(parse_requirement(text), via=Via(f"{name} (build-system.requires)"))
    for text in requirements.added:
        yield replace(parse_requirement(text), via=Via(f"{name} (build backend)"))


def _only_where(marker: str | None, requirement: Requirement) -> Requirement:
    if not marker:
        return requirement
    if requirement.marker:
        marker = f"({requirement.marker}) and ({marker})"
    return replace(requirement, marker=marker)


def _tightest_first(requirement: Requirement) -> tuple[bool, bool]:
    """Sort key: an upper bound comes first, then any other bound, then none."""
    is_capped = any(clause.operator in _CAPPING_OPERATORS for clause in requirement.specifier)
    return not is_capped, not requirement.specifier


def conflicts(requirements: Iterable[Requirement], targets: Sequence[Target]) -> list[Finding]:
    """One finding for each tool of which two builds need versions that exclude each other."""
    findings: dict[str, Finding] = {}
    for one, other in combinations(filter(_is_bounded_by_a_build, requirements), 2):
        if one.name not in findings and _exclude_each_other(one, other, targets):
            message = f"the build requirements conflict: {one.via} asks for {one}, and {other.via} asks for {other}"
            findings[one.name] = Rule.UNRESOLVABLE.at(None, message, _CONFLICT_HINT, package=one.name)
    return list(findings.values())


def _is_bounded_by_a_build(requirement: Requirement) -> bool:
    if not requirement.via or requirement.via.is_file:
        return False
    return bool(requirement.specifier)


def _exclude_each_other(one: Requirement, other: Requirement, targets: Sequence[Target]) -> bool:
    if one.name != other.name:
        return False
    if not (one.specifier & other.specifier).is_unsatisfiable():
        return False
    return any(target.matches(one.marker) and target.matches(other.marker) for target in targets)
