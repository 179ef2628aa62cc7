"""The model: from a user's table to predictions, spelt as in training."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from workbench.api.errors import UserError, listed, warn
from workbench.api.related import related_tables
from workbench.data.cells import TEXT
from workbench.data.columns.doubts import Faults
from workbench.data.columns.schema import Schema, TableReader
from workbench.data.files.dialect import Sheet
from workbench.data.posing.decision import Decision
from workbench.data.posing.head import Head
from workbench.data.posing.rules import Threshold
from workbench.data.posing.ties import Tie
from workbench.data.related.joining import joined
from workbench.data.related.relations import Relations
from workbench.data.series.history import read_history
from workbench.host.sources import PluginSource
from workbench.model.forecasting import Forecasting
from workbench.model.graph import NONE_OUTSIDE, Graph, OutsidePredictions
from workbench.model.intervals import ConformalIntervals
from workbench.model.reference import Reference
from workbench.model.reliance import refuse_faults
from workbench.model.versions import MadeWith

MOST_ROWS = 20_000  # at once
MOST_CELLS = 4_000_000
ROWS_FOR_THREADS = 200


@dataclass(frozen=True)
class PredictOptions:
    """What to predict, beyond a label or a value."""

    proba: bool = False
    threshold: float | None = None
    interval: float | None = None


PLAIN = PredictOptions()


@dataclass(frozen=True)
class Model:
    schema: Schema
    target: Head
    graph: Graph
    rule: Decision
    plugins: list[PluginSource]  # those whose code it may run
    metric: str
    metric_plugin: PluginSource | None  # None for the metrics that options define
    scores_probabilities: bool = False  # as its metric does
    weight_column: str | None = None
    ties: Sequence[Tie] = ()  # what made training rows depend on each other, and so may new ones
    intervals: ConformalIntervals | None = None
    reference: Reference | None = None
    forecasting: Forecasting | None = None
    relations: Relations | None = None  # how related tables give some of its features
    made_with: MadeWith = field(default_factory=lambda: MadeWith(None, {}))

    @property
    def heads(self) -> list[Head]:
        """Those of the targets that it has learnt."""
        return [self.target]

    def predict(
        self, sheet: Sheet, options: PredictOptions = PLAIN, outside: OutsidePredictions = NONE_OUTSIDE
    ) -> pd.DataFrame:
        self.check(options, outside)
        return self.answer(self.typed(sheet), options, outside).set_axis(sheet.cells.index)

    def check(self, options: PredictOptions, outside: Iterable[str] = ()) -> None:
        """Raise unless the model can give what is asked for, with these predictions from elsewhere."""
        if options.proba:
            self.target.check_probabilities()
        if options.threshold is not None:
            self.target.check_threshold()
            if further := self.rule.further_labels(self.target.classes):
                raise UserError(
                    f"This model also decides on {listed(further)}, which one threshold would do away with. "
                    "For other decisions, use `workbench blend RUN` with `--cost` or `--decide`. Neither searches."
                )
            if not 0 <= options.threshold <= 1:
                raise UserError("A threshold is a probability from 0 to 1.")
        if options.interval is not None:
            self.target.check_intervals()
            if not 0 < options.interval < 1:
                raise UserError("An interval's coverage is a share between 0 and 1, such as 0.9.")
            if self.intervals is None:
                raise UserError("This model has no intervals. `workbench blend RUN` makes one that has.")
            self.intervals.check(options.interval)
        if lacking := [name for name in self.graph.outside if name not in outside]:
            raise UserError(
                f"The model lacks inputs: it blends in predictions that were made elsewhere, by {listed(lacking)}. "
                f"It can only predict with them, as in `workbench predict RUN FILE --add {lacking[0]}=FILE`."
            )

    def joined(self, sheet: Sheet, related: object = None) -> Sheet:
        """Return the rows with the features that come from related tables, which are given as for --related."""
        return joined(self.relations, sheet, related_tables(related))

    def refuse_forecasts(self, what: str) -> None:
        """Raise if the model is a forecast, since `what` needs rows that stand alone."""
        if self.forecasting:
            raise UserError(
                f"{what} is not for a forecast, whose model reads the history of whole series. "
                "Use `workbench forecast`, or in Python `run.forecast`."
            )

    def require_forecasting(self) -> Forecasting:
        if not self.forecasting:
            raise UserError("This model is no forecast: it was searched without --horizon. Use `workbench predict`.")
        return self.forecasting

    def forecast(self, sheet: Sheet, interval: float | None = None, trained_on: Sheet | None = None) -> pd.DataFrame:
        """The forecasts that a table of series asks for. It may go on from the table that was `trained_on`."""
        forecasting = self.require_forecasting()
        history = read_history(sheet, forecasting.recipe, trained_on)
        table, messages = forecasting.forecast(self.outputs, history, interval)
        for message in messages:
            warn(message)
        return table

    def reader(self, first: Sheet) -> TableReader:
        self.refuse_forecasts("Reading single rows, to predict, explain or compare them,")
        return TableReader(self.schema, first, self.target.name)

    def typed(self, sheet: Sheet, *, may_refuse: bool = True) -> pd.DataFrame:
        reader = self.reader(sheet)
        table = reader.read(sheet)
        if may_refuse:
            self.refuse(reader.faults())
        for message in sheet.notes + reader.warnings():
            warn(message)
        return table

    def refuse(self, faults: Faults) -> None:
        """Raise if new rows lack what the model relies on. Without its reference, it cannot tell."""
        if not self.reference or not (faults.gaps or faults.doubts):
            return
        means = self.reference.details["predictions"]["means"]

        def predict(table: pd.DataFrame) -> np.ndarray:
            return self.outputs(table, dict.fromkeys(self.graph.outside, np.tile(means, (len(table), 1))))

        refuse_faults(faults, self.schema, self.reference, predict, self.relations)

    def answer(
        self, table: pd.DataFrame, options: PredictOptions, outside: OutsidePredictions = NONE_OUTSIDE
    ) -> pd.DataFrame:
        """A column named after the target, or one for each quantile, and any for probabilities or an interval."""
        return self.answer_from(self.outputs(table, outside), table, options)

    def answer_from(self, outputs: np.ndarray, table: pd.DataFrame, options: PredictOptions) -> pd.DataFrame:
        """The answer for a table whose outputs are at hand."""
        columns = self.target.answer_columns(outputs, self.rule_for(options))
        if options.proba:
            columns |= self.target.output_columns(outputs)
        if options.interval is not None and self.intervals:
            values = outputs[:, 0]
            scales = self.intervals.scales(table, values)
            has_floor = self.graph.calibration.least is not None
            lower, upper = self.intervals.bounds(values, scales, options.interval, has_floor)
            columns |= self.target.interval_columns(lower, upper)
        return pd.DataFrame(columns)

    def rule_for(self, options: PredictOptions) -> Decision:
        return self.rule if options.threshold is None else Threshold(options.threshold)

    def outputs(self, table: pd.DataFrame, outside: OutsidePredictions = NONE_OUTSIDE) -> np.ndarray:
        """Probabilities, or values on the fitting scale, for a typed table."""
        rows = len(table)
        width = self.target.n_outputs
        cpus = self._cpus if rows >= ROWS_FOR_THREADS else 1
        size = min(MOST_ROWS, MOST_CELLS // (table.shape[1] + 10 * width))
        with self.made_with.blamed(), self._controller.limit(limits=1), ThreadPoolExecutor(cpus) as threads:
            over_chunks: Callable = map
            over_views: Callable = map
            if cpus > 1 and self.graph.is_bundled:
                over_chunks = threads.map
                size = math.ceil(rows / cpus / math.ceil(rows / size))
            elif cpus > 1:  # a plugin's estimator may not bear being called twice at once
                over_views = threads.map

            def predict(start: int) -> np.ndarray:
                chunk = table if rows <= size else table.iloc[start : start + size]
                given = {name: values[start : start + size] for name, values in outside.items()}
                return self.graph.predict(chunk.reset_index(drop=True), over_views, given)

            return np.concatenate([np.empty((0, width)), *over_chunks(predict, range(0, rows, size))])

    @cached_property
    def folds(self) -> list["Model"]:
        """Models with one fold model of each member. Their mean is close to this one."""
        graph = self.graph
        count = max(len(member.fold_models) for member in self.graph.members)
        members = [[member.of_fold(fold) for member in graph.members] for fold in range(count)]
        return [self] if count == 1 else [replace(self, graph=replace(graph, members=own)) for own in members]

    @cached_property
    def _controller(self) -> ThreadpoolController:
        """Finding the libraries' thread pools takes longer than predicting a row does."""
        return ThreadpoolController()

    @cached_property
    def _cpus(self) -> int:
        from joblib import cpu_count  # which knows of CPU quotas and affinity

        return cpu_count()


def with_plain_columns(answers: pd.DataFrame) -> pd.DataFrame:
    """The answers for a file or a server, in which a column has one type. One that mixes numbers and words is text."""
    mixed = [name for name, dtype in answers.dtypes.items() if pd.api.types.is_object_dtype(dtype)]
    return answers.assign(**{name: answers[name].map(_spelt, na_action="ignore").astype(TEXT) for name in mixed})


def _spelt(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
