"""A model as one ONNX file, which is written only if it answers as `predict` does."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from workbench.api import shell
from workbench.api.errors import UserError, listed, warn
from workbench.data.sampling import sample
from workbench.model.graph import CompositionNode, MemberNode
from workbench.model.model import Model
from workbench.model.scoring import to_user_scale
from workbench.portable import require_onnx
from workbench.runs.run import Location, open_run_model
from workbench.store.files import committing, read_json
from workbench.store.folder import MODEL, POOL, SUMMARY
from workbench.store.pool import Pool

CHECKED_ROWS = 5000
CHECKED_CELLS = 5_000_000
PRECISE_FORMAT = 3  # before it, some members' last digits depended on the batch
LARGEST_FILE = 2**31 - 1  # protobuf's limit


def write_onnx(run: Location, file: Path) -> tuple[int, float]:
    """How many training rows it was checked on, and the largest difference."""
    require_onnx()
    from workbench.portable.inputs import input_names
    from workbench.portable.model import PartError, graph_of
    from workbench.portable.verify import largest_difference

    if file.suffix != ".onnx" and file.exists():
        raise UserError(f"{file} exists, and only a file that ends in .onnx is replaced. Choose another name.")
    if not file.absolute().parent.is_dir():
        raise UserError(f"Cannot write {file}: there is no folder {file.parent}.")
    model = open_run_model(run)
    run = Path(run).parent if Path(run).name == MODEL and (Path(run).parent / POOL).is_dir() else run
    _refuse_other_inputs(model, Path(run))
    rows, spread = _rows_to_check(model, Path(run))
    try:
        graph = graph_of(model)
        if graph.ByteSize() > LARGEST_FILE:
            raise UserError(f"The model exceeds ONNX's 2 GB. Make it smaller: workbench distill {_quoted(run)}")
        difference = largest_difference(model, graph, rows, spread)
    except PartError as error:
        raise UserError(
            f"{error.part.name} cannot be exported. {error}\n{_way_round(error.part, model, run)}"
        ) from None
    try:
        with committing(file.absolute()) as draft:
            draft.write_bytes(graph.SerializeToString())
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}.") from None
    for column, name in zip(model.schema.columns, input_names(model.schema), strict=True):
        if name != column.name:
            warn(f"The input for {column.name!r} is called {name!r}, as an output has its name.")
    return len(rows), difference


def _refuse_other_inputs(model: Model, run: Path) -> None:
    if outside := model.graph.outside:
        raise UserError(
            f"The model blends in predictions made elsewhere, by {listed(outside)}, so it cannot be exported. "
            "Export the run that they were added to."
        )
    if texts := [column.name for column in model.schema.columns if column.kind == "text"]:
        raise UserError(
            f"The model reads free text, in {listed(texts)}, which cannot be exported. Serve it with Python or MLflow, "
            "or search again without the text, and lose what it tells:\n"
            f"  {_search_of(run, model)} --drop {shell.quote(','.join(texts))}"
        )


def _search_of(run: Path, model: Model) -> str:
    """The command that made this run, or its teacher."""
    if (summary := _summary_of(run)).get("teacher"):
        return _search_of(Path(summary["teacher"]["source"]), model)
    if (command := summary.get("command", "")).startswith("workbench search "):
        return re.sub(r""" --out (?:'[^']*'|"[^"]*"|\S+)""", "", command)
    return f"workbench search DATA --target {shell.quote(model.target.name)}"


def _rows_to_check(model: Model, run: Path) -> tuple[pd.DataFrame, float]:
    """Typed training rows, and the unit for a difference. A model without its run has only a few."""
    if (run / POOL).is_dir():
        dataset = Pool(run).dataset()
        rows, values = dataset.table, dataset.y
        rows = rows.take(sample(len(rows), min(CHECKED_ROWS, CHECKED_CELLS // rows.shape[1])))
    elif model.reference:
        rows = model.reference.background(model.schema)
        values = to_user_scale(model.log_target, model.outputs(rows))
    else:
        raise UserError("This model keeps no training rows to check an export on. Give the folder of its whole run.")
    return rows.reset_index(drop=True), 1.0 if model.target.classes else float(np.std(values)) or 1.0


def _way_round(part: MemberNode | CompositionNode, model: Model, run: Location) -> str:
    if isinstance(part, MemberNode):
        flag, others = "--learners", {one.learner for one in model.graph.members} - {part.learner}
    else:
        flag, others = "--combiners", {"weights", *(one.combiner for one in model.graph.compositions)} - {part.combiner}
    ways = {f"distill {_quoted(run)}": "imitates the whole model"}
    if others:
        ways = {f"blend {_quoted(run)} {flag} {','.join(sorted(others))}": "leaves it out"} | ways
    if _summary_of(Path(run)).get("format", PRECISE_FORMAT) < PRECISE_FORMAT:
        ways = {f"refit {_quoted(run)} DATA": "trains it again, in a format that predicts more precisely"} | ways
    return (
        "Nothing was written. A plugin of your own can say how it exports, in a method `to_onnx`. "
        "Or make another run by one of these, and export that:"
        + "".join(f"\n  workbench {command}  # {effect}" for command, effect in ways.items())
    )


def _summary_of(run: Path) -> dict[str, Any]:
    """A model by itself has none."""
    return read_json(run / SUMMARY) if (run / SUMMARY).exists() else {}


def _quoted(run: Location) -> str:
    return shell.quote(os.fspath(run))
