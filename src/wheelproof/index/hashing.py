"""Hashing a release whose links have no digests, with as few downloads as its locked hashes allow."""

from collections import Counter
from collections.abc import Collection, Sequence

from wheelproof.index.pages import algorithms_of
from wheelproof.index.store import Store
from wheelproof.model.releases import OTHER, IndexFile
from wheelproof.system.threads import parallel


def hashed_as_needed(
    store: Store, files: Sequence[IndexFile], locked: frozenset[str], first: Collection[IndexFile], threads: int
) -> tuple[IndexFile, ...]:
    """The files, hashed until each locked hash is accounted for. Those in `first` are the ones to be installed."""
    algorithms = algorithms_of(locked) - {"sha256"}
    known = {file: file for file in files}

    def hash_all(batch: list[IndexFile]) -> None:
        hashed = parallel(lambda file: store.hashed(file, algorithms), batch, threads)
        known.update(zip(batch, hashed, strict=True))

    if locked:
        hash_all([file for file in files if file in first])
    waiting = []
    for file in files:
        if file in first:
            continue
        remembered = store.remembered(file)
        if remembered.hashes & locked and not algorithms:
            known[file] = remembered
        else:
            waiting.append(file)

    waiting.sort(key=lambda file: _unlikeliness(store, file))
    while waiting and (count := _fewest_files_for(locked, known.values())):
        hash_all(waiting[:count])
        del waiting[:count]
    return tuple(known.values())


def _unlikeliness(store: Store, file: IndexFile) -> tuple[bool, bool]:
    """Eggs are seldom locked, and a file whose hash is known would have been matched already."""
    return bool(store.remembered(file).sha256), file.kind == OTHER


def _fewest_files_for(locked: frozenset[str], files: Collection[IndexFile]) -> int:
    """How many more files it takes, at least, to account for the locked hashes."""
    unmatched = locked.difference(*(file.hashes for file in files))
    counts = Counter(digest.partition(":")[0] for digest in unmatched)
    return max(counts.values(), default=0)
