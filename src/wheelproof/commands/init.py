"""`init`: look at a project, add what it lacks, adopt what it has, and overwrite nothing."""

from wheelproof.model.report import Report
from wheelproof.pipeline.session import opened
from wheelproof.project.settings import Settings
from wheelproof.scaffold.setting_up import set_up


def init(settings: Settings) -> Report:
    """Give the project the settings, inputs, first test and workflows that suit it, and say what was found."""
    with opened("init", settings) as context:
        set_up(context)
    return context.collector.report()
