"""The table of upload rules. They follow warehouse, which runs PyPI, and twine."""

from collections.abc import Callable, Iterable

from wheelproof.inspection.upload import description, layout, metadata, names
from wheelproof.inspection.upload.candidate import Candidate, Refusal

RULES: tuple[Callable[[Candidate], Iterable[Refusal]], ...] = (
    metadata.unparsed_fields,
    metadata.invalid_fields,
    metadata.local_version,
    metadata.long_summary,
    metadata.email_addresses,
    metadata.urls,
    metadata.project_urls,
    metadata.direct_dependencies,
    metadata.classifiers,
    metadata.two_licence_fields,
    metadata.absent_licence_files,
    description.description,
    names.sdist_name,
    names.wheel_name,
    names.platform_tags,
    names.script_names,
    layout.size,
    layout.sdist_compression,
    layout.zip_layout,
)


def refusals(file: Candidate) -> list[Refusal]:
    """Each distinct fault for which the file would be refused."""
    found = [refusal for rule in RULES for refusal in rule(file)]
    return list(dict.fromkeys(found))
