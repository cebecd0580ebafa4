"""The modules that the user says must import."""

import zipfile

from wheelproof.artifacts.archive import Archive
from wheelproof.formats.lines import decode
from wheelproof.formats.metadata import read_member
from wheelproof.model.errors import UsageError
from wheelproof.project.settings import Settings
from wheelproof.system.files import read_bytes
from wheelproof.system.secrets import one_line


def api_modules(settings: Settings, archive: Archive | None) -> list[str]:
    """Those in the `api-modules` setting, and those in the `api-modules-file`. An application has no `archive`."""
    names = list(settings.api_modules)
    if settings.api_modules_file:
        names += _listed_in(settings.api_modules_file, settings, archive)
    for name in names:
        if not all(part.isidentifier() for part in name.split(".")):
            raise UsageError(f"the API module {one_line(name, 80)!r} is not a module's name")
    return names


def _listed_in(file: str, settings: Settings, archive: Archive | None) -> list[str]:
    text, problems = decode(_read(file, settings, archive), file, lenient=True)
    if problems:
        raise UsageError(problems[0].message)
    uncommented = (line.partition("#")[0] for line in text.splitlines())
    return " ".join(uncommented).split()


def _read(file: str, settings: Settings, archive: Archive | None) -> bytes:
    if archive and file in archive.members:
        with zipfile.ZipFile(archive.path) as opened:
            return read_member(opened, file)
    if (settings.root / file).is_file():
        return read_bytes(settings.root / file)
    if not archive:
        raise UsageError(f"the api-modules-file {file} is not in the project")
    raise UsageError(f"the api-modules-file {file} is neither in {archive.path.name} nor in the project")
