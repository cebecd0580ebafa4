"""What is left of a prediction once the wheel has run."""

from dataclasses import replace

from wheelproof.report.reconciling import Observed, Predicted, across_jobs, reconciled

from wheelproof.model.findings import Finding, merged

RAN = "3.10 manylinux_2_28_x86_64"
READ = "3.9 manylinux_2_28_x86_64"
PREDICTED = Finding("not-portable", "error", "no Self", module="app", file="app/a.py", line=1).on(READ, RAN)
FAILED = Finding("import-failed", "error", "raised", module="app", file="app/a.py", line=1).on(RAN)


def test_a_prediction_stands_only_where_nothing_ran():
    predicted = Predicted(at_import=[PREDICTED])
    assert reconciled(predicted, Observed()) == [PREDICTED]
    assert reconciled(predicted, Observed([RAN])) == [PREDICTED.on(READ)]
    assert reconciled(predicted, Observed([RAN, READ])) == []


def test_one_cause_is_the_finding_of_the_run_for_every_target():
    for kind in ("at_import", "at_any_import", "unseen"):
        left = reconciled(Predicted(**{kind: [PREDICTED]}), Observed([RAN], [FAILED]))
        assert merged([FAILED, *left]) == [FAILED.on(READ, RAN)]


def test_a_failure_on_another_line_is_another_cause():
    observed = Observed([RAN], [replace(FAILED, line=2)])
    assert reconciled(Predicted(unseen=[PREDICTED]), observed) == [PREDICTED]


def test_one_import_settles_what_is_the_same_everywhere_unless_it_was_skipped():
    predicted = Predicted(at_any_import=[PREDICTED])
    assert reconciled(predicted, Observed([RAN])) == []
    assert reconciled(predicted, Observed([RAN], skipped_modules=["app"])) == [PREDICTED]


def test_a_failure_in_one_job_stands_for_a_prediction_in_another():
    assert merged(across_jobs([PREDICTED, FAILED])) == [FAILED.on(READ, RAN)]
    warning = replace(FAILED, severity="warning")
    assert across_jobs([PREDICTED, warning]) == [PREDICTED, warning]
