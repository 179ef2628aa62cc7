"""A kind of plugin is one class."""

import pytest

from workbench import UserError
from workbench.api.records import RECORD_TYPES
from workbench.checks.cases import case_of
from workbench.checks.contract import check_in_one_process
from workbench.checks.samples import sample_metric, sample_problem
from workbench.host.catalogue import Catalogue
from workbench.host.loading import portable_records
from workbench.host.sources import File
from workbench.jobs.list_plugins import described

NEW_KIND = """
from dataclasses import dataclass
from workbench.api.records import Record

@dataclass(frozen=True)
class Feature(Record):
    tasks, marks = {"regression"}, ("is_costly",)

    name: str
    build: object
    is_costly: bool = False

    def try_out(self, trial, task, table, y):
        return self.build(trial, task)

@hookimpl
def workbench_features():
    return [
        Feature("square", lambda trial, task: lambda table: table[["size"]] ** 2, is_costly=True),
        Feature("rank", lambda trial, task: lambda table: table[["size"]].rank()),
    ]
"""


@pytest.fixture
def source(plugin):
    yield File.read(plugin(NEW_KIND))
    del RECORD_TYPES["feature"]


def test_a_new_kind_is_loaded_listed_chosen_and_checked(source):
    catalogue = Catalogue()
    catalogue.add(source, portable_records(source))
    row = described(catalogue.entries["feature", "square"])
    assert row.items() >= {"kind": "feature", "tasks": ["regression"], "is_costly": True, "late": False}.items()
    assert catalogue.choose("feature", None, "binary") == []
    square, rank = catalogue.choose("feature", None, "regression")
    problem = sample_problem("regression", sample_metric("regression"))
    outputs = check_in_one_process(case_of(square, problem, {}, [source])).outputs
    assert outputs[:, 0].tolist() == (problem.rows_of(problem.splits[0].test)["size"] ** 2).tolist()
    with pytest.raises(UserError, match="depends on the other rows"):
        check_in_one_process(case_of(rank, problem, {}, [source]))
