import json
from dataclasses import dataclass, replace

import numpy as np
import pytest

import workbench
from samples import table
from workbench import migrations
from workbench.api.errors import UserError
from workbench.data.files.reading import read_sheet
from workbench.data.posing.decision import Decision
from workbench.data.posing.problem import Problem
from workbench.data.posing.rules import Cuts, LeastCost, Likeliest, NoDecision, Threshold, load_decision
from workbench.explain.errors import error_tables
from workbench.model.decision import class_rates, tune_decision
from workbench.model.folder import load_model, write_model
from workbench.portable.model import graph_of
from workbench.portable.verify import largest_difference
from workbench.report import wording
from workbench.store.pool import Pool

UNUSED = {"threshold": 0.5, "class_weights": [], "cuts": [], "costs": []}


@dataclass(frozen=True)
class Review(Decision):
    """A rule that the product does not know: a person looks at the quarter of the rows that are least sure."""

    sure_from: float = 0.0

    kind = "test_review"

    def labels(self, classes):
        return [*classes, "review"]

    def decide(self, probabilities):
        is_sure = probabilities.max(axis=1) >= self.sure_from
        return np.where(is_sure, probabilities.argmax(axis=1), probabilities.shape[1])

    def tuned(self, truth, probabilities):
        return Review(float(np.quantile(probabilities.max(axis=1), 0.25)))

    def in_words(self, positive, aim):
        return "Doubtful rows go to review."


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_a_new_decision_is_one_class(search, catalogue, tmp_path, kind):
    frame = table(kind)
    run = search(frame, learners="linear", trials=1)
    model, pool = load_model(run.folder / "model"), Pool(run.folder)
    dataset, head = pool.dataset(), replace(model.target, asked=Review())
    sizes = {"n_rows": len(frame), "n_columns": dataset.table.shape[1], "n_classes": len(head.classes)}
    task = workbench.Task(kind=kind, metric=catalogue.of_kind("metric")["accuracy"], seed=0, **sizes)
    problem = Problem(dataset.table, dataset.y, task, pool.splits(), target=head)
    outputs = model.outputs(dataset.table)

    rule = tune_decision(problem.truth, outputs)
    write_model(replace(model, rule=rule), tmp_path / "reviewing")
    model = load_model(tmp_path / "reviewing")
    labels = model.predict(read_sheet(frame))["outcome"]
    assert (labels == "review").mean() == pytest.approx(0.25, abs=0.01)
    assert problem.truth.score(outputs, rule) == (labels == frame["outcome"]).mean()
    assert largest_difference(model, graph_of(model), dataset.table, 1.0) < 1e-6
    assert wording.rule(run.summary | rule.summary(head.classes)) == "Doubtful rows go to review."
    assert len(class_rates(problem, outputs, rule)) == len(head.classes)
    tables = error_tables(problem, head, outputs, rule, np.arange(len(frame)))
    assert tables["confusion"].query("predicted == 'review'")["rows"].sum() == (labels == "review").sum()
    assert "review" not in set(tables["classes"]["class"])


@pytest.mark.parametrize(
    "rule", [NoDecision(), Likeliest([1.0, 2.0, 4.0]), Threshold(0.2), Cuts([0.4, 1.6]), LeastCost([[0, 1], [5, 0]])]
)
def test_a_decision_survives_json(rule):
    assert load_decision(json.loads(json.dumps(rule.saved()))) == rule


@pytest.mark.parametrize(
    ("saved", "rule"),
    [
        ({}, None),
        ({"threshold": 0.2}, Threshold(0.2)),
        ({"class_weights": [1.0, 2.0, 4.0]}, Likeliest([1.0, 2.0, 4.0])),
        ({"cuts": [0.4, 1.6]}, Cuts([0.4, 1.6])),
        ({"threshold": 1 / 6, "costs": [[0, 1], [5, 0]]}, LeastCost([[0, 1], [5, 0]])),
    ],
)
def test_a_record_without_a_kind_is_told_by_its_settings(saved, rule):
    assert load_decision(migrations.rule(UNUSED | saved)) == rule


def test_an_unknown_decision_is_named():
    with pytest.raises(UserError, match="decides by 'oracle'"):
        load_decision({"kind": "oracle"})
