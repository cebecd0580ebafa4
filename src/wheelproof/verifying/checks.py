"""The checks in one place: a lock, the evidence about its pins and a target go in, and findings come out."""

from wheelproof.verifying.closure_checks import as_stale, check_closure, check_unused
from wheelproof.verifying.pin_checks import check_pin, check_text
from wheelproof.verifying.release_checks import check_release

__all__ = ["as_stale", "check_closure", "check_pin", "check_release", "check_text", "check_unused"]
