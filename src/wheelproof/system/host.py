"""Finding out what this machine is."""

import functools
import platform
import sys
import sysconfig

from packaging import tags

from wheelproof.model.errors import UsageError
from wheelproof.model.host import Host
from wheelproof.model.platforms import Platform
from wheelproof.model.pythons import Python


@functools.cache
def detect_host() -> Host:
    python = Python(sys.version_info.minor, sys.version_info.micro, free_threaded="free-threading" in sys.version)
    try:
        return Host(python, sys.platform, Platform.parse(_platform_tag()))
    except UsageError:  # such a machine can still lock and verify for platforms that are named
        return Host(python, sys.platform, None, f"{platform.system()} on {platform.machine()}")


def _platform_tag() -> str:
    if sys.platform == "win32":
        return sysconfig.get_platform().replace("-", "_")
    for tag in tags.platform_tags():
        if tag.startswith(("manylinux_", "musllinux_", "macosx_")):
            return tag
    return ""
