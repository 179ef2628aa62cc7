"""Completing a finished run's report: no time limit, larger samples, and if asked, refits."""

from pathlib import Path

from workbench.api.errors import UserError
from workbench.insight.findings import Findings
from workbench.insight.sampling import FULL
from workbench.report.page import write_report
from workbench.store.files import read_json, write_json
from workbench.store.folder import REPORT, SUMMARY, claim
from workbench.workers.executor import Executor
from workbench.workflows import deep
from workbench.workflows.explain import measure, summary_of
from workbench.workflows.reopen import reopen, stored_ensemble


def report(run: Path, executor: Executor, *, is_deep: bool = False, slice_by: str | None = None) -> Path:
    """What an earlier `is_deep` or `slice_by` gave is kept."""
    if not (run / SUMMARY).is_file():
        raise UserError(f"{run} is not the folder of a finished run: it has no {SUMMARY}.")
    with claim(run, run.name, is_reopened=True) as folder:
        setup, pool = reopen(folder, executor)
        ensemble, earlier = stored_ensemble(setup, pool), Findings.load(folder).tables
        if slice_by is None and "scores_by_column" in earlier:
            slice_by = earlier["scores_by_column"]["column"].iloc[0]
        findings = measure(setup, pool, ensemble, slice_by or setup.options.slice_by, FULL)
        findings.tables |= {name: earlier[name] for name in deep.TABLES if name in earlier}
        if is_deep:
            refits = deep.measure_deep(setup, ensemble, findings.tables)
            findings = Findings(findings.tables | refits.tables, findings.notes + refits.notes)
        findings.save(folder)
        summary = read_json(folder / SUMMARY) | summary_of(findings)
        warnings = [one for one in summary["warnings"] if "`workbench report`" not in one]  # that advice is now taken
        write_json(folder / SUMMARY, summary | {"warnings": warnings})
        write_report(folder)
    return run / REPORT
