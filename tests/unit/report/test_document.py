"""Reading stored reports."""

import json

import pytest
from kit import STORED

from wheelproof.model.errors import UsageError
from wheelproof.model.report import FOREIGN, Report, SkipCause
from wheelproof.report.document import read_report, render_json


def stored(folder, **changes):
    document = json.loads(render_json(Report("run"))) | changes
    (folder / "a.json").write_text(json.dumps(document))
    return read_report(folder / "a.json")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"reason": FOREIGN}, SkipCause.FOREIGN_PLATFORM),
        ({"reason": FOREIGN, "cause": None}, None),
        ({"reason": "other words"}, None),
        ({"cause": "foreign-platform"}, SkipCause.FOREIGN_PLATFORM),
        ({"cause": "from-a-later-release"}, None),
    ],
)
def test_the_reason_gives_the_cause_only_where_the_key_is_absent(tmp_path, keys, cause):
    report = stored(tmp_path, steps=[{"name": "install", "status": "skipped", **keys}])
    assert report.steps[0].cause is cause


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"schema": 2}, "its schema is 2"),
        ({"status": "failed"}, "its status is 'failed'"),
        ({"ignored": [{}]}, "it lacks 'reason'"),
        ({"notes": [3]}, r"got `int` - at `\$\.notes\[0\]`"),
        ({"steps": [{"name": "a", "status": "skipped", "cause": 3}]}, r"got `int` - at `\$\.steps\[0\]\.cause`"),
    ],
)
def test_a_bad_document_is_refused(tmp_path, changes, words):
    with pytest.raises(UsageError, match=words):
        stored(tmp_path, **changes)


def test_a_stored_report_of_schema_1_opens():
    report = read_report(STORED / "report-1.json")
    assert (report.status, report.findings[0].code, report.changes[0].new) == ("failed", "module-missing", "1.0")
