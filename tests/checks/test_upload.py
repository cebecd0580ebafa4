"""The claim `upload`: each rule on real archives, then what `prove` makes of them."""

from kit import wheel

INFO = "demo-1.0.dist-info"


def metadata(*headers, spec="2.4", version="1.0", content_type="text/markdown", body="A demo."):
    lines = [f"Metadata-Version: {spec}", "Name: demo", f"Version: {version}", *headers]
    if content_type:
        lines.append(f"Description-Content-Type: {content_type}")
    return "\n".join([*lines, "", body])


def demo(text=None, files=None, **options):
    members = {"demo/__init__.py": "", f"{INFO}/METADATA": text or metadata(), **(files or {})}
    return wheel("demo", files=members, **options)


UNKNOWN_CLASSIFIER = metadata("Classifier: Topic :: Nonsense")


def upload_claim(result):
    [claim] = [claim for claim in result.report["claims"] if claim["claim"] == "upload"]
    return claim


def test_a_fault_of_two_wheels_is_one_finding(project):
    project.put(demo(UNKNOWN_CLASSIFIER))
    project.put(demo(UNKNOWN_CLASSIFIER, tag="py2.py3-none-any"))
    project("prove", "dist").only("upload-refused", "Nonsense", "1.0-py3-none-any", "1.0-py2.py3-none-any")


def test_only_the_very_file_that_the_index_has_is_excused(project, index):
    published = demo(UNKNOWN_CLASSIFIER)
    index.publish(published)
    index.algorithm = None  # so the digest has to be computed
    project.env["PIP_FIND_LINKS"] = (project.root / "dist").as_uri()  # which lists both files, and excuses neither
    project("prove", project.put(published)).clean()
    rebuilt = demo(UNKNOWN_CLASSIFIER, {"demo/__init__.py": "new = 1"})
    project("prove", project.put(rebuilt)).only("upload-refused", "Nonsense")


def test_a_project_that_is_never_published_is_unchecked(project):
    project.settings("publish = false")
    result = project("prove", project.put(demo(UNKNOWN_CLASSIFIER))).clean()
    assert upload_claim(result)["how"] == "unchecked"


def test_invalid_metadata_is_reported_once(project):
    path = project.put(demo(metadata("Requires-Python: three")))
    result = project("prove", path)
    assert "metadata-invalid" in result.found
    assert "upload-refused" not in result.found
    assert upload_claim(result)["how"] == "unchecked"
