from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import f1_score, precision_score, recall_score

import workbench
from posed import make_folds, truth_of
from rare import rare_class
from samples import task_for
from workbench import migrations
from workbench.cli.screen import show_run
from workbench.data.posing.problem import Problem
from workbench.data.posing.rules import Threshold
from workbench.data.posing.splits import RowStructure
from workbench.jobs.blend import run_blend
from workbench.jobs.distill import run_distill
from workbench.jobs.refit import run_refit
from workbench.model.decision import class_rates, tune_decision
from workbench.model.scoring import tune_rule
from workbench.report import wording


@pytest.fixture
def metrics(catalogue):
    return catalogue.of_kind("metric")


def drawn(rows, shifts, spread=1.5, seed=0):
    """Classes, and their true probabilities."""
    generator = np.random.default_rng(seed)
    probabilities = softmax(shifts + spread * generator.normal(size=(rows, len(shifts))) / 2**0.5, axis=1)
    return (generator.random((rows, 1)) > probabilities.cumsum(axis=1)).sum(axis=1), probabilities


def problem_of(metric, y, *structure, weights=None):
    table, task = pd.DataFrame({"x": y}), replace(task_for(y[:, None], y), metric=metric)
    return Problem(table, y, task, make_folds(y, 5, 0, *structure), *structure, weights=weights)


@pytest.mark.parametrize("shifts", [[0, -4], [-4, 0], [0, 0, -4], [0, -1, -1, -5]])
def test_a_rare_class_gets_a_useful_share_of_the_labels(metrics, shifts):
    (y, probabilities), (new_y, new), rare = drawn(3000, shifts), drawn(20_000, shifts, seed=1), np.argmin(shifts)
    decided = tune_decision(truth_of(metrics["log_loss"], y), probabilities).decide(new)
    assert 0.6 < (decided == rare).sum() / (new_y == rare).sum() < 2.5
    assert f1_score(new_y == rare, decided == rare) > 1.5 * f1_score(new_y == rare, new.argmax(axis=1) == rare)


@pytest.mark.parametrize("metric", ["average_precision", "f1", "balanced_accuracy"])
def test_a_class_is_found_though_none_of_its_probabilities_reach_a_thousandth(metrics, metric):
    is_exposed = np.arange(200_000) % 10 == 0
    risk, y = np.where(is_exposed, 9e-4, 1e-5), (np.arange(200_000) % 11_000 == 0).astype(int)
    probabilities = np.column_stack([1 - risk, risk]).astype(np.float32)
    assert (tune_decision(truth_of(metrics[metric], y), probabilities).decide(probabilities) == is_exposed).all()


@pytest.mark.parametrize("shifts", [[0, 0], [0, 0, 0]])
def test_even_classes_keep_their_likeliest_class(metrics, shifts):
    y, probabilities = drawn(3000, shifts)
    decided = tune_decision(truth_of(metrics["roc_auc"], y), probabilities).decide(probabilities)
    assert (decided == probabilities.argmax(axis=1)).mean() > 0.97


@pytest.mark.parametrize("spread", [0, 0.01, 0.5])
def test_noise_gets_the_plain_rule(metrics, spread):
    y, probabilities = drawn(2000, [0, -3])[0], drawn(2000, [0, -3], spread, seed=1)[1]
    assert tune_decision(truth_of(metrics["roc_auc"], y), probabilities) == Threshold()


def test_a_weight_counts_as_repeated_rows_do(metrics):
    y, probabilities = drawn(2000, [0, -3])
    times = np.where(probabilities[:, 1] > 0.1, 5, 1)
    weighted = tune_decision(truth_of(metrics["roc_auc"], y, times / times.mean()), probabilities)
    repeated = tune_decision(truth_of(metrics["roc_auc"], y.repeat(times)), probabilities.repeat(times, axis=0))
    assert weighted == repeated != tune_decision(truth_of(metrics["roc_auc"], y), probabilities)
    rates = class_rates(problem_of(metrics["roc_auc"], y, weights=times / times.mean()), probabilities, weighted)[1]
    decided = weighted.decide(probabilities)
    assert rates.precision == pytest.approx(precision_score(y, decided, sample_weight=times))
    assert rates.recall == pytest.approx(recall_score(y, decided, sample_weight=times))


def test_precision_is_not_flattered_by_a_threshold_that_fits_noise(metrics):
    stated, on_own_rows = [], []
    for seed in range(120):
        y, probabilities = drawn(100, [0, 0], seed=seed)[0], drawn(100, [0, 0], seed=100 + seed)[1]
        problem = problem_of(metrics["accuracy"], y)
        rule = tune_rule(problem.truth, probabilities)
        stated.append(class_rates(problem, probabilities, rule)[1].precision)
        on_own_rows.append(precision_score(y, rule.decide(probabilities), zero_division=np.nan))
    assert np.nanmean(stated) < 0.53 < 0.56 < np.nanmean(on_own_rows)


def test_in_time_order_a_tuned_rule_is_judged_only_on_later_rows(metrics):
    times = np.arange(1000.0)
    y = (times % 4 == 0).astype(int)
    problem = problem_of(metrics["f1"], y, RowStructure(times=times))
    risk = expit(4 * y - 4 + (times >= 900) * 6)[problem.scored]  # in the last period, every row looks risky
    probabilities = np.column_stack([1 - risk, risk])
    rates = class_rates(problem, probabilities, tune_rule(problem.truth, probabilities))[1]
    assert (rates.rows, rates.recall, rates.precision) == (100, 1, pytest.approx(100 / 175))


def test_the_stated_decision_holds_on_new_rows_and_is_shown_everywhere(search, capsys):
    new = rare_class(5000, seed=1)
    run = search(rare_class(900), test=new.drop(columns="y"), submit="labels", has_report=True)
    summary, flagged = run.summary, run.predict(new)
    assert (summary["metric"], summary["tuned_for"]) == ("average_precision", "kappa")
    assert flagged.tolist() == (run.predict_proba(new)[1] >= summary["threshold"]).tolist()
    assert flagged.tolist() == pd.read_csv(run.folder / "submission.csv")["y"].tolist()
    assert 0.6 < flagged.sum() / new["y"].sum() < 2
    assert summary["precision"] == pytest.approx(precision_score(new["y"], flagged), abs=0.1)
    assert summary["recall"] == pytest.approx(recall_score(new["y"], flagged), abs=0.15)
    show_run(run.folder, summary)
    for shown in (capsys.readouterr().out, (run.folder / "report.html").read_text("utf-8"), run._repr_html_()):
        words = " ".join(shown.split())
        assert f"from a probability of {summary['threshold']:.2f}." in words
        assert f"precision of about {summary['precision']:.0%} and a recall of about {summary['recall']:.0%}" in words


@pytest.mark.slow
def test_the_decision_outlives_blend_refit_distill_and_export(search, runtime):
    onnxruntime = pytest.importorskip("onnxruntime")
    run, new, quiet = search(rare_class(900)), rare_class(5000, seed=1), {"tracking": False}
    for later in (
        run_blend([run.folder], None, quiet | {"metric": "log_loss"}, runtime),
        run_refit(run.folder, rare_class(900, seed=2), quiet, runtime),
        run_distill(run.folder, quiet | {"time": 5}, runtime),
    ):
        flagged = later.predict(new)
        assert 0.5 < flagged.sum() / new["y"].sum() < 2.2
        assert later.summary["precision"] == pytest.approx(precision_score(new["y"], flagged), abs=0.12)
    workbench.export(run, onnx="model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    feeds = {one.name: new[one.name].to_numpy().reshape(-1, *one.shape[1:]) for one in session.get_inputs()}
    assert (session.run(["prediction"], feeds)[0].ravel() == run.predict(new)).mean() > 0.999


def test_of_many_classes_the_rarest_is_reported(search):
    frame = rare_class(900)
    frame["y"] = np.where(frame["y"], "rare", np.where(frame["z"] > 0, "up", "down"))
    run = search(frame, metric="log_loss")
    assert run.summary["precision"] is None
    assert run.summary["class_rates"]["rare"]["recall"] > 0.2
    assert (run.predict(frame) == "rare").mean() > 0.04
    assert wording.precision_and_recall(run.summary).startswith("For the rarest class, rare, expect a precision")


def test_a_tiny_threshold_and_a_class_that_is_never_predicted_are_put_in_words():
    rates = {"yes": {"rows": 9, "precision": None, "recall": 0.0}}
    summary = {"task": "binary", "metric": "f1", "positive": "yes", "threshold": 0.000423, "class_rates": rates}
    summary = migrations.summary(summary)
    assert "from a probability of 0.00042." in wording.rule(summary)
    assert "recall of 0%: it was never predicted" in wording.precision_and_recall(summary)
