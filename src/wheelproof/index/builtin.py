"""uv writes the built-in index into its lock even where nobody chose it, so the configured index stands for it."""

from wheelproof.index.pipconfig import default_index_url
from wheelproof.model.locks import Lock


def on_configured_index(lock: Lock) -> Lock:
    """The lock, with the pins of the built-in index left to the configured one, which may be a mirror."""
    if not lock.is_uv:
        return lock
    from wheelproof.formats.locks.uv import with_default_index

    return with_default_index(lock, default_index_url())
