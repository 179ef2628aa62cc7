"""One student in place of an ensemble."""

import pickle

import numpy as np
import pandas as pd
import pytest

import workbench
from samples import ROOT, table
from workbench.data.columns.mixing import synthetic_rows
from workbench.jobs.distill import run_distill
from workbench.jobs.refit import run_refit
from workbench.model.folder import load_model


@pytest.fixture
def distill(runtime):
    return lambda run, **given: run_distill(run.folder, {"time": 8, "tracking": False} | given, runtime)


def test_synthetic_rows_are_new_and_keep_the_columns_types_and_ties():
    real = table().drop(columns="outcome").astype({"colour": "category"}).assign(double=lambda rows: 2 * rows["size"])
    real["count"] = np.arange(len(real)) % 3 * 1.0
    sources, made = next(synthetic_rows(real, 2000, 0))
    assert made.dtypes.equals(real.dtypes) and set(made["count"]) == {0, 1, 2}
    assert made.merge(real, how="left", indicator=True)["_merge"].eq("left_only").mean() > 0.5
    assert made["size"].corr(made["double"]) > 0.8
    assert np.corrcoef(made["size"], real["size"].to_numpy()[sources])[0, 1] > 0.8


@pytest.mark.slow
def test_a_student_is_an_ordinary_run_that_keeps_its_teachers_costs(search, distill, runtime, cli):
    teacher, new = search(table(), cost="fn=5,fp=1"), table(seed=1)
    student = distill(teacher, tracking=True)
    (member,) = load_model(student.folder / "model").graph.members
    assert len(member.fold_models) == 1
    assert (student.predict_proba(new) - teacher.predict_proba(new))["yes"].abs().mean() < 0.05
    assert student.summary["threshold"] == teacher.summary["threshold"] == pytest.approx(1 / 6)
    assert student.summary["mlflow"]["run_id"] and not student.summary["warnings"]
    assert "its teacher" in (student.folder / "report.html").read_text("utf-8")
    assert cli("export", student.folder, "--onnx", "student.onnx").code == 0
    assert cli("report", student.folder).code == 0
    assert str(teacher.folder) in cli("report", student.folder, "--deep").err
    assert student.predict(new, reasons=1)["reason_1"].mode()[0] == "size"
    with pytest.raises(workbench.UserError, match="without its teacher"):
        run_refit(student.folder, new, {"tracking": False}, runtime)


def test_a_teacher_reaches_a_worker_with_nothing_unpickled():
    """Or a worker that has not yet loaded a one-file plugin could not even read the job."""
    sent = pickle.loads(pickle.dumps(load_model(ROOT / "tests/fixtures/format_3/run/model").graph))
    assert sent.compositions and not any("fitted" in vars(node) for node in [*sent.members, *sent.compositions])


MEMORISER = """
    class Memoriser:
        def fit(self, X, y):
            self.X, self.y = X, y
            return self

        def predict(self, X):
            return np.array([self.y[((self.X - row) ** 2).sum(axis=1).argmin()] for row in X])

    @hookimpl
    def workbench_learners():
        return [Learner("memoriser", lambda trial, task: Memoriser(), tasks="regression")]
"""


@pytest.mark.slow
@pytest.mark.parametrize("splits", [{"folds": 3}, {"holdout": 0.3}])
def test_a_teacher_that_knows_every_row_does_not_flatter_the_score(search, distill, plugin, splits):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4)), columns=[*"abc", "outcome"])
    teacher = search(noise, plugins=[plugin(MEMORISER)], learners="memoriser", trials=1, **splits)
    student = distill(teacher)
    assert student.predict(noise).corr(noise["outcome"]) > 0.5  # so the saved one would score well on these rows
    assert student.summary["validation_score"] > 0.95 * student.summary["baseline_score"]
    assert not student.summary["has_learnt"]


@pytest.mark.slow
@pytest.mark.parametrize("monotone", [None, "size=+,noise=-"])
def test_a_student_keeps_quantiles_and_constraints(search, distill, monotone):
    student = distill(search(table("regression", 600), quantiles=[0.1, 0.9], monotone=monotone))
    new = table("regression", 1000, seed=1)
    under = student.predict(new).gt(new["outcome"], axis=0).mean()
    assert under.to_dict() == pytest.approx({"outcome_q0.1": 0.1, "outcome_q0.9": 0.9}, abs=0.06)
    if monotone:
        assert (student.predict(new.assign(noise=new["noise"] + 1)) <= student.predict(new)).all(axis=None)


@pytest.mark.slow
def test_the_command_with_many_classes_in_time_order_and_with_weights(search, cli):
    rows = table("multiclass", 400).assign(day=np.arange(400), weight=np.arange(400) % 3 + 1)
    teacher = search(rows, order_by="day", sample_weight="weight")
    result = cli("distill", teacher.folder, "--time", 10, "--out", "student", "--no-tracking")
    assert "The model is one student" in result.out
    assert (workbench.load("student").predict(rows) == teacher.predict(rows)).mean() > 0.9
