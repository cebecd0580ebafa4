"""A script that writes a project's METADATA file, as its build backend gives it in an isolated environment.

It runs as a child process, with the arguments PROJECT OUTPUT INSTALLER, since `build` takes its index from the
environment and lets the backend write to the standard streams.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import cast

from build import ProjectBuilder
from build.env import DefaultIsolatedEnv, Installer


def write_metadata(installer: Installer, project: Path, output: Path) -> None:
    """A backend with no hook for metadata is asked for a wheel."""
    with DefaultIsolatedEnv(installer=installer) as environment, tempfile.TemporaryDirectory() as folder:
        builder = ProjectBuilder.from_isolated_env(environment, project)
        environment.install(builder.build_system_requires)
        environment.install(builder.get_requires_for_build("wheel"))
        dist_info = Path(builder.metadata_path(folder))
        shutil.copyfile(dist_info / "METADATA", output)


def main() -> None:
    project, output, installer = sys.argv[1:]
    try:
        write_metadata(cast(Installer, installer), Path(project), Path(output))
    except Exception as error:  # the parent quotes the end of the output, where a traceback would bury the cause
        installer_output = getattr(error, "stderr", None) or b""
        sys.exit(installer_output.decode("utf-8", "replace") or str(error))


if __name__ == "__main__":
    main()
