"""Scoring a saved model on rows whose targets are known."""

from pathlib import Path
from typing import Any

from workbench.api.errors import UserError
from workbench.data.cells import decimal_mark
from workbench.data.reading import Source, name_of, read_cells
from workbench.data.target import is_labelled
from workbench.host.loading import load_records
from workbench.host.sources import is_bundled
from workbench.model.folder import load_model, load_plugin
from workbench.model.scoring import score, to_fitting_scale
from workbench.store.folder import SUMMARY
from workbench.workflows.run import Run, model_folder


def evaluate(folder: Path, source: Source) -> dict[str, Any]:
    """The model's score in the search's metric, beside the one that the search promised."""
    model = load_model(model_folder(folder))
    cells, where, name = read_cells(source), name_of(source), model.target.name
    if name not in cells:
        raise UserError(f"{where} lacks the target, {name!r}. For rows without it, use `workbench predict`.")
    decimal = decimal_mark(cells[column] for column in cells) or model.schema.decimal
    labelled = cells[is_labelled(cells[name], decimal).to_numpy()]
    if labelled.empty:
        raise UserError(f"No row of {where} has a value for {name!r}, so there is nothing to score.")
    if not is_bundled(model.metric_plugin):
        load_plugin(model.metric_plugin)
    metric: Any = load_records(model.metric_plugin)["metric", model.metric]
    y = model.target.encode(labelled[name], decimal)
    if model.log_target and y.min() < 0:
        raise UserError(f"{model.metric} takes logarithms, but {name!r} has negative values in {where}.")
    return {
        "metric": model.metric,
        "score": score(metric, to_fitting_scale(model.log_target, y), model.outputs(labelled, where), model.rule),
        "expected_score": Run(folder).summary["expected_score"] if (folder / SUMMARY).exists() else None,
        "rows": len(labelled),
        "rows_without_target": len(cells) - len(labelled),
    }
