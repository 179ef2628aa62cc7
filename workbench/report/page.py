"""report.html: one file that needs no network, made from what is in the run's folder."""

import threading
from importlib import import_module
from pathlib import Path

import jinja2

from workbench.report import wording
from workbench.store.files import committing, read_json
from workbench.store.folder import COMPOSITIONS, REPORT, SUMMARY
from workbench.store.pool import Pool

MOST_MEMBERS = 100


def load_in_background() -> None:
    """Matplotlib takes a second to import, which would otherwise come when the budget has none left."""
    threading.Thread(target=import_module, args=["workbench.report.charts"]).start()


def write_report(folder: Path, seconds: float) -> None:
    from workbench.report import charts

    summary, trials, members = (read_json(folder / SUMMARY), read_json(folder / COMPOSITIONS), Pool(folder).leaderboard())
    loss = summary["loss"].replace("_", " ")
    chosen = [one["name"] for one in summary["compositions"] if one["weight"]]
    means, errors = summary["importances"], summary["importance_errors"]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("workbench.report", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["figure"] = wording.figure
    page = templates.get_template("page.html").render(
        run=summary,
        name=folder.name,
        loss=loss,
        wording=wording,
        member_count=len(members),
        members=[(rank, one) for rank, one in enumerate(members, 1) if rank <= MOST_MEMBERS or one["weight"]],
        trial_count=len(trials),
        importance_chart=charts.importance_chart(means, errors, loss) if means else "",
        diversity_chart=charts.diversity_chart(trials, chosen, loss) if trials else "",
    )
    with committing(folder / REPORT) as draft:
        draft.write_text(page, encoding="utf-8")
