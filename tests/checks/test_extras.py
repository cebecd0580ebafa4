"""Extras that a package does not have."""

from kit import entry, sdist, wheel

OAK = wheel("oak", extras=["socks", "Fast_IO"])


def test_an_input_with_a_misspelt_extra(index, project):
    index.publish(OAK)
    project.write("requirements/requirements.in", "oak[sock,fast-io]\n")
    for command in ("lock", "verify"):
        finding = project(command).only("warning unknown-extra", "oak[sock]", "nearest is socks")
        assert finding["file"] == "requirements/requirements.in"


def test_a_wheels_misspelt_extra_is_one_finding(index, project):
    index.publish(OAK)
    path = project.put(wheel("demo", needs=["oak[sock]"]))
    project("test", path).only("warning unknown-extra", "oak[sock]")
    project("run", path).only("warning unknown-extra", "oak[sock]")
    project("test", path).only("warning unknown-extra", "oak[sock]")


def test_a_locks_line_counts_unless_it_repeats_a_third_party(index, project):
    _, elm = index.publish(OAK, wheel("elm", needs=["oak[sock]"]))
    line = entry(OAK, head="oak[sock]==1.0")
    assert project.verify(line).only("warning unknown-extra", "socks")["line"] == 1
    project.verify(line + entry(elm)).clean()


def test_unknown_metadata_proves_nothing(index, project):
    fir = index.publish(sdist("fir", static=False))
    assert "warning unknown-extra" not in project.verify(entry(fir, head="fir[x]==1.0")).found
