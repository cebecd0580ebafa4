"""Seeded properties: the reader against the writer and against pip's parser, and our verdict against pip's."""

import random

import pytest
from kit import HERE, entry, wheel


@pytest.mark.parametrize("seed", range(12))
def test_the_verdict_agrees_with_a_pip_dry_run(index, project, seed):
    """Only faults that pip has a verdict on: it passes a yank, or a stray hash beside a good one."""
    dice, trees, text = random.Random(seed), ["oak", "elm", "fir", "yew"], ""

    def usually(sound, *faulty):
        return dice.choice(faulty) if dice.random() < 0.05 else sound

    for name in trees:
        conditions = ["", "; python_version < '3'", "; extra == 'x'", f"; python_version == '{HERE}'"]
        others = dice.sample([other for other in trees if other != name], 2)
        needs = [other + usually(">=1", ">=3", "<1") + dice.choice(conditions) for other in others]
        tag, python = usually("py3-none-any", "py2-none-any", "cp37-cp37m-win32"), usually(">=3.8", "<3.9")
        release, decoy = index.publish(wheel(name, "1.0", needs, tag=tag, python=python), wheel(name, "2.0"))
        text += usually(entry(release), "", entry(decoy, head=f"{name}==1.0"), f"{name}==1.0\n")
    assert project.verify(text).exit == (0 if project.pip_accepts("pins.txt") else 1)
