"""A run as one ONNX file, used as the docs say: with onnxruntime alone."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.linear_model import HuberRegressor, LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

import workbench
from samples import ROOT, table
from workbench.portable.scikit import import_skl2onnx

pytestmark = pytest.mark.filterwarnings("ignore::workbench.WorkbenchWarning")


def session_of(run):
    workbench.export(run, onnx="model.onnx", stored_rows="allow")
    import onnxruntime  # after the export, which turns its telemetry off

    return onnxruntime.InferenceSession("model.onnx")


def answers(run, rows):
    session = session_of(run)
    feeds = {}
    for column in session.get_inputs():
        cells = rows[column.name]
        if cells.dtype.kind == "M":
            cells = (cells - pd.Timestamp(0)).dt.total_seconds()
        cells = cells.fillna("").to_numpy(object) if column.type == "tensor(string)" else cells.to_numpy(float)
        feeds[column.name] = cells[:, None]
    outputs = dict(zip([one.name for one in session.get_outputs()], session.run(None, feeds), strict=True))
    return outputs, session.get_modelmeta().custom_metadata_map


def assert_as_predicted(run, rows):
    outputs, facts = answers(run, rows)
    if "classes" not in facts:
        return np.testing.assert_allclose(outputs["prediction"], run.predict(rows), atol=1e-4, rtol=0)
    expected = run.predict_proba(rows)
    assert json.loads(facts["classes"]) == list(expected)
    np.testing.assert_allclose(outputs["probabilities"], expected, atol=1e-4, rtol=0)
    assert outputs["prediction"].tolist() == run.predict(rows).tolist()


def awkward(kind, seed=0):
    rows, generator = table(kind, seed=seed), np.random.default_rng(seed)
    when = pd.Timestamp("2024-02-27") + pd.to_timedelta(generator.integers(10**7, size=len(rows)), unit="s")
    extra = {"when": when, "t0": rows["size"] > 0.3, "code": np.where(rows["size"] > 0, "7", "x")}
    return rows.assign(**extra, **{"prix (€)": np.where(rows["size"] > 1, -999, rows["size"] * 3)})


def with_strange_cells(rows):
    rows = rows.astype({"t0": float})
    rows.loc[:9, "colour"], rows.loc[10:19, "colour"], rows.loc[20:29, "code"] = "purple", None, "7.0"
    rows.loc[30:39, "when"], rows.loc[40:49, "size"], rows.loc[50:59, "size"] = pd.NaT, np.nan, np.inf
    rows.loc[60:69, "t0"], rows.loc[70:79, "noise"] = 5, 1e20
    return rows


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("binary", {"cost": "fn=5,fp=1", "positive": "no"}),
        pytest.param("multiclass", {"metric": "balanced_accuracy"}, marks=pytest.mark.slow),
        pytest.param("regression", {"metric": "rmsle"}, marks=pytest.mark.slow),
        pytest.param("regression", {"quantiles": [0.1, 0.5, 0.9], "combiners": "tree_stack"}, marks=pytest.mark.slow),
        pytest.param("binary", {"learners": None, "combiners": None, "trials": 12}, marks=pytest.mark.slow),
        pytest.param("binary", {"combiners": "vote_veto", "trials": 4}, marks=pytest.mark.slow),
        pytest.param("regression", {"order_by": "when", "monotone": "size=+"}, marks=pytest.mark.slow),
    ],
)
def test_the_file_answers_as_predict_does(search, kind, options):
    run = search(awkward(kind), target="outcome", missing=["prix (€)=-999"], **options)
    assert_as_predicted(run, with_strange_cells(awkward(kind, seed=1)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("labels", "metric"), [([1, 2, 3], "quadratic_kappa"), ([True, False, True], "f1"), ([0.5, 1.5, 0.5], None)]
)
def test_labels_keep_their_type(search, labels, metric):
    rows = table("multiclass")
    rows["outcome"] = rows["outcome"].map(dict(zip(["low", "middle", "high"], labels, strict=True)))
    assert_as_predicted(run := search(rows, metric=metric), rows)
    assert type(answers(run, rows)[0]["prediction"].tolist()[0]) is type(labels[0])


def test_the_command_exports_a_model_without_its_run_and_refuses_mistakes(cli, search):
    run = search(table())
    assert "within" in cli("export", run.folder / "model", "--onnx", "model.onnx").out
    assert onnx.load("model.onnx").ir_version >= 12  # runtimes that misread its trees refuse this
    Path("data.csv").write_text("kept")
    for flags, cause in [
        (["data.csv"], "only a file that ends in"),
        (["no/m.onnx"], "no folder"),
        (["m", "--all"], "--all"),
    ]:
        assert cause in cli("export", run.folder, "--onnx", *flags).err
    assert Path("data.csv").read_text() == "kept"


def test_a_column_with_the_name_of_an_output(search):
    run = search(table().rename(columns={"size": "prediction"}))
    with pytest.warns(UserWarning, match="is called 'prediction_'"):
        session = session_of(run)
    assert [one.name for one in session.get_inputs()] == ["prediction_", "colour", "noise"]


@pytest.mark.slow
def test_text_is_named_with_a_command_that_works(search, cli):
    words = np.random.default_rng(0).choice([f"word{number}" for number in range(50)], (240, 8))
    table().assign(notes=list(map(" ".join, words))).to_csv("data.csv", index=False)
    refusal = cli("export", search("data.csv", target="outcome", out="first").folder, "--onnx", "model.onnx").err
    assert "'notes'" in refusal and refusal.count("--no-tracking") == 1 and not Path("model.onnx").exists()
    assert cli(*refusal.splitlines()[-1].split()[1:], "--out", "second").code == 0
    assert cli("export", "second", "--onnx", "model.onnx").code == 0


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "skl2onnx", None)
    with pytest.raises(workbench.UserError, match=r"extra \[onnx\].*pip install onnx onnxruntime skl2onnx"):
        workbench.export("run", onnx="model.onnx")


def test_an_ordinary_estimator_exports_beside_this_version_of_scikit_learn(search):
    before = set(vars(linear_model))
    assert_as_predicted(search(table(), learners=[LogisticRegression()], trials=1), table())
    assert set(vars(linear_model)) == before


def test_a_library_that_cannot_be_imported_is_blamed_and_not_the_plugin(search, monkeypatch):
    run = search(table(), learners=[LogisticRegression()], trials=1)
    Path("skl2onnx.py").write_text("from sklearn.linear_model import Gone")
    monkeypatch.syspath_prepend(".")
    monkeypatch.delitem(sys.modules, "skl2onnx", raising=False)
    import_skl2onnx.cache_clear()
    with pytest.raises(workbench.UserError, match=r"^Exporting .* needs skl2onnx.*cannot import name 'Gone'"):
        workbench.export(run, onnx="model.onnx")


BY_NAME = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["colour"]), (StandardScaler(), ["steady"]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "estimator", "view"),
    [
        ("binary", RandomForestClassifier(10), "dense"),
        ("multiclass", RandomForestClassifier(10), "dense"),
        ("binary", HistGradientBoostingClassifier(max_iter=10), "target_encoded"),
        ("multiclass", HistGradientBoostingClassifier(max_iter=10), "dense"),
        ("regression", GradientBoostingRegressor(n_estimators=10), "dense"),
        ("regression", make_pipeline(StandardScaler(), HuberRegressor()), "dense"),
        ("binary", RidgeClassifier(), "dense"),
        ("multiclass", RidgeClassifier(), "dense"),
        ("binary", SVC(), "dense"),
        ("multiclass", SVC(), "dense"),
        ("binary", LinearSVC(), "dense"),
        ("multiclass", KNeighborsClassifier(), "dense"),
        ("regression", KNeighborsRegressor(), "dense"),
        ("regression", HistGradientBoostingRegressor(max_iter=40, loss="poisson"), "dense"),
        ("binary", make_pipeline(PCA(3), FunctionTransformer(np.tanh), RandomForestClassifier(5)), "dense"),
        ("binary", make_pipeline(BY_NAME, LogisticRegression()), "table"),
    ],
)
def test_an_ordinary_estimator_needs_no_converter(search, kind, estimator, view):
    learner = workbench.Learner("own", lambda trial, task: clone(estimator), view=view)
    rows = table(kind).assign(steady=lambda rows: rows["size"] * 2 + rows["noise"].fillna(0))
    assert_as_predicted(search(rows, target="outcome", learners=[learner], trials=1), rows)


SLOPES = """
    class Slope:
        def fit(self, X, y):
            self.line = np.polyfit(X[:, 0], y, 1)
            return self

        def predict(self, X):
            return np.array([np.polyval(self.line, row[0]) for row in X])

    class Plain(Slope):
        def predict(self, X):
            return self.line[0] * X[:, 0] + self.line[1]

    class Converted(Slope):
        to_onnx = Plain.predict

    class Ready(Slope):
        def to_onnx(self, X):
            import onnx.parser

            graph = "g (float[N] x) => (float[N] y) <float a = {%r}, float b = {%r}> { z = Mul(x, a) y = Add(z, b) }"
            header = '<ir_version: 8, opset_import: ["": 13]> '
            return X[:, 0].through(onnx.parser.parse_model(header + graph % tuple(self.line.tolist())))

    class Wrong(Slope):
        def to_onnx(self, X):
            return self.line[0] * X[:, 0] + self.line[1] + 0.01

    @hookimpl
    def workbench_learners():
        kinds = [Slope, Plain, Converted, Ready, Wrong]
        return [Learner(one.__name__.lower(), lambda trial, task, one=one: one(), tasks="regression") for one in kinds]
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", ["plain", "converted", "ready"])
def test_a_plugin_exports_by_numpy_or_by_its_converter(search, plugin, name):
    rows = table("regression")
    assert_as_predicted(search(rows, plugins=[plugin(SLOPES)], learners=name, trials=1), rows)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "cause"), [("slope", "cannot count the rows"), ("wrong", "differs from `predict`")])
def test_a_plugin_that_cannot_be_exported_is_named_and_nothing_is_written(search, plugin, name, cause):
    run = search(table("regression"), plugins=[plugin(SLOPES)], learners=f"{name},lightgbm", combiners="mean")
    Path("model.onnx").write_text("kept")
    with pytest.raises(workbench.UserError, match=rf"(?s){name}-\d cannot be exported.*{cause}.*lightgbm --no-tr"):
        workbench.export(run, onnx="model.onnx")
    assert Path("model.onnx").read_text() == "kept"


@pytest.mark.slow
def test_plugins_check_tests_a_converter(cli, plugin):
    path = plugin(SLOPES)
    assert cli("plugins", "check", "converted", "--plugin", path).code == 0
    result = cli("plugins", "check", "wrong", "--plugin", path)
    assert result.code == 2 and "Exporting to ONNX" in result.out + result.err


@pytest.mark.slow
def test_the_python_in_the_docs_runs(search, capsys):
    rows = awkward("binary").rename(columns={"size": "age", "colour": "plan", "when": "joined"})
    workbench.export(search(rows[["age", "plan", "joined", "outcome"]]), onnx="model.onnx")
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/shipping.md").read_text(), re.DOTALL)[1], {})
    assert re.search(r"yes \{'no': .*'yes': ", capsys.readouterr().out)
