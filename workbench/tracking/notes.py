"""Runs' descriptions. They are Markdown, so users' text is escaped, or goes into code blocks."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from workbench.api import shell
from workbench.api.aliases import Json
from workbench.report import targets
from workbench.report.wording import figure, verdict
from workbench.store.folder import REPORT
from workbench.tracking.pages import Pages
from workbench.tracking.views import COLOURS, SEARCHES, front_key, has_front

NOTE = "mlflow.note.content"
MADE_FROM = {"blend": "Blended from", "refit": "Refitted from", "distill": "Distilled from"}
# What could start markup or a link. Inside a word, an underscore does neither.
SPECIAL = re.compile(r"[^\w ,.;:%±()'-]|\b_+|_+\b|[.:](?=[^\s\d])")
TOP_FEATURES = 3
MOST_TARGETS = 25
MOST_CHARACTERS = 2500  # of a list of columns, since MLflow cuts a long description


def links_note(pages: Pages, run_id: str, start: Json, has_report: bool = False) -> str:
    """Say where to go from a parent."""
    links = {"The report": pages.artifact(run_id, REPORT)} if has_report else {}
    links[f"This run's members, the {'heaviest' if 'targets' in start else 'best'} first"] = pages.view(run_id)
    if has_front(start):
        links["The points of its front"] = pages.view(front_key(run_id))
        links["The front as a chart"] = pages.chart(front_key(run_id))
    links["All searches"] = pages.view(SEARCHES)
    paragraphs = [" · ".join(f"[{text}]({page})" for text, page in links.items())]
    for source in start.get("sources") or []:
        other = source["run_id"]
        link = f"[run {other}]({pages.any_run(other)})" if other else "a run that MLflow does not have"
        paragraphs.append(f"{MADE_FROM.get(start['command'], 'Made from')} {link}: {as_text(str(source['folder']))}")
    return "\n\n".join(paragraphs)


def result_note(summary: Json, point_notes: Mapping[str, str], links: str) -> str:
    """Say how well a run did, what its model relies on, and which points of its front stand out."""
    headline, *details = map(as_text, verdict(summary))
    paragraphs = [f"**{headline}**", links, " ".join(details)]  # the UI folds all but the start
    features = summary.get("top_features", [])[:TOP_FEATURES]
    paragraphs.append("\n".join(f"- {as_text(one['sentence'])}" for one in features))
    legend = []
    for note, (colour, _) in COLOURS.items():
        if names := [name for name, notes in point_notes.items() if note in notes.split()]:
            legend.append(f"{note} ({colour}): {as_text(', '.join(names))}")
    if legend:
        paragraphs.append(f"Points in the chart of the front: {'; '.join(legend)}.")
    return "\n\n".join(filter(None, paragraphs))


def targets_note(summary: Json, links: str) -> str:
    """The same for a run with several targets."""
    headline, *details = map(as_text, targets.verdict(summary))
    headings, lines = targets.score_table(summary)
    rows = [
        f"| {' | '.join(map(as_text, line))} |" for line in [headings, ["---"] * len(headings), *lines[:MOST_TARGETS]]
    ]
    return "\n\n".join([f"**{headline}**", links, " ".join(details), "\n".join(rows)])


def member_note(folder: Path, name: str, start: Json) -> str:
    if start.get("forecast"):
        command = shell.join(["workbench", "blend", str(folder), "--composition", name])
        return f"To make a run that forecasts with this member alone:\n\n{as_code(command)}"
    command = shell.join(["workbench", "predict", str(folder), "FILE", "--member", name])
    return f"To predict with this member alone:\n\n{as_code(command)}"


def curves_note(start: Json, factor: float) -> str:
    unit = f", which is {as_text(start['loss'])}" if "loss" in start and "targets" not in start else ""
    if start.get("log_target"):
        unit += " of the target's logarithm"
    if start.get("forecast"):
        unit += " in each series' own scale"
    note = f"Its learning curves are of one split, by round, and in the unit of `loss`{unit}."
    if factor == 1:
        return note
    return f"{note} They are multiplied by {figure(factor, 3)}, so that the lowest `validation_loss` meets `loss`."


def point_note(folder: Path, name: str) -> str:
    command = shell.join(["workbench", "blend", str(folder), "--composition", name])
    return f"To take this point as the model, with no new search:\n\n{as_code(command)}"


def model_note(columns: list[Json], *, is_forecast: bool = False) -> str:
    by_kind = defaultdict(list)
    for column in columns:
        by_kind[column["kind"]].append(repr(column["name"]))
    listing = "\n".join(f"{kind}: {', '.join(names)}" for kind, names in by_kind.items())
    if len(listing) > MOST_CHARACTERS:
        listing = f"{listing[:MOST_CHARACTERS]}… The signature has them all."
    if is_forecast:
        advice = "Send the series' history, in these columns. It may end with rows to forecast, whose target is blank."
    else:
        advice = "Send these columns, in any order. Cells may be blank, and other columns are ignored."
    return f"{advice}\n\n{as_code(listing)}"


def as_text(text: str) -> str:
    return SPECIAL.sub(lambda found: "".join(f"&#{ord(character)};" for character in found[0]), text)


def as_code(text: str) -> str:
    return textwrap.indent(text, "    ")
