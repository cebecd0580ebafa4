"""`init` carries over what uv and pip-tools were told about locking, or names it as left behind."""

import tomllib

from kit import wheel


def test_the_first_lock_obeys_what_init_carried_over(index, project):
    index.publish(wheel("oak", needs=["elm<2", "fir"]), wheel("oak", "2.0", uploaded="2999-01-01T00:00:00Z"))
    index.publish(wheel("elm"), wheel("elm", "2.0"), wheel("fir"), wheel("fir", "2.0"))
    project.write("requirements/main.in", "oak\n")
    text = """
        [tool.uv]
        exclude-newer = "7 days"
        override-dependencies = ["elm>=2"]
        constraint-dependencies = ["fir<2"]
        fork-strategy = "fewest"
    """
    path = project.write("pyproject.toml", text)
    notes = project("init").clean().report["notes"]
    assert any(note.startswith("left behind [tool.uv] fork-strategy") for note in notes)
    assert tomllib.loads(path.read_text())["tool"]["wheelproof"]["exclude-newer"] == "7d"
    project("lock").clean()
    assert project.pins() == ["elm==2.0", "fir==1.0", "oak==1.0"]
