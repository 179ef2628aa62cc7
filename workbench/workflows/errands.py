"""What a run does with its model once it has one: the submission for --test, and the score for --evaluate-on."""

from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from workbench.data.dialect import Dialect, Sheet, Source
from workbench.data.reading import read_sheet
from workbench.data.schema import TableReader
from workbench.model.graph import Outside
from workbench.model.model import Model, Wanted
from workbench.store.files import committing
from workbench.store.folder import SUBMISSION
from workbench.workflows.evaluate import Exam
from workbench.workflows.journal import Journal
from workbench.workflows.options import Options
from workbench.workflows.setup import Setup
from workbench.workflows.submission import Form, wants_probabilities


def read_beside(source: Source, options: Options) -> Sheet | None:
    """A further file. Of the flags that describe the training file, those about values hold for it too."""
    return None if source is None else read_sheet(source, Dialect(decimal=options.decimal, dates=options.dates))


@dataclass(frozen=True)
class Errands:
    """Their files are read and checked before any training."""

    form: Form | None = None
    test: pd.DataFrame | None = None
    exam: Exam | None = None
    warnings: list[str] = field(default_factory=list)
    outside: Outside = field(default_factory=dict)  # for the test file

    @classmethod
    def plan(cls, setup: Setup, test: Sheet | None, sample: Sheet | None) -> Self:
        options, dataset, metric = setup.options, setup.dataset, setup.bench.problem.task.metric
        exam, warnings = None, []
        if sheet := read_beside(options.evaluate_on, options):
            exam = Exam.read(sheet, dataset.schema, dataset.target, metric.log_target, options.sample_weight)
            warnings += [f"In {sheet.name}: {one}" for one in exam.warnings + exam.overlap(dataset.table)]
        if test is None:
            return cls(exam=exam, warnings=warnings)
        reader = TableReader(dataset.schema, test, dataset.target.name)
        table = reader.read(test)
        warnings += [f"In {test.name}: {one}" for one in test.notes + reader.warnings()]
        wants = wants_probabilities(options.submit, metric.needs == "probabilities", dataset.target)
        if sample is None:
            return cls(Form.plain(test, dataset.target, dataset.identifier, wants), table, exam, warnings)
        form = Form.like(sample, test, dataset.target, wants)
        return cls(form, table, exam, [*warnings, *form.notes])

    def announce(self, journal: Journal) -> None:
        for message in self.warnings:
            journal.warn(message)

    def run(self, model: Model, journal: Journal) -> dict[str, Any]:
        """The summary's keys for them."""
        found: dict[str, Any] = {"evaluation": None, "submission": None}
        if self.exam:
            with journal.sparing(f"The model could not be scored on {self.exam.name}."):
                found["evaluation"] = self.exam.mark(model)
        if self.form and self.test is not None:
            with journal.sparing("The submission could not be written. Try `workbench predict --like`."):
                model.check(wanted := Wanted(proba=bool(model.target.classes)), self.outside)
                with committing(journal.pool.run / SUBMISSION) as draft:
                    self.form.fill(model.answer(self.test, wanted, self.outside)).to_csv(draft, index=False)
                journal.events.emit("artifacts", files=[SUBMISSION], scores={})
                found["submission"] = SUBMISSION
        return found
