"""A competition from start to end: search, export the folds, add a model of your own, and blend a submission."""

from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import workbench

# The three tables that a competition gives you.
rows = pd.read_csv(Path(__file__).with_name("breast_cancer.csv")).reset_index(names="id").sample(frac=1, random_state=0)
train, test = rows[:400], rows[400:].drop(columns="diagnosis")
sample = pd.DataFrame({"id": test["id"].sort_values(), "risk": 0.5})

first = workbench.search(train, "diagnosis", test=test, like=sample, metric="roc_auc", trials=3, out="first")

# Any model from anywhere, as long as it keeps to the run's folds.
X, y = train.drop(columns=["id", "diagnosis"]), train["diagnosis"] == "malignant"
folds = PredefinedSplit(workbench.export(first)["folds"]["fold"])
network = make_pipeline(StandardScaler(), MLPClassifier(solver="lbfgs", alpha=3, random_state=0))
out_of_fold = cross_val_predict(network, X, y, cv=folds, method="predict_proba")[:, 1]
for_test = network.fit(X, y).predict_proba(test[X.columns])[:, 1]

second = workbench.blend(first, add={"network": (out_of_fold, for_test)}, test=test, like=sample, out="second")
submission = pd.read_csv(second.folder / "submission.csv").merge(rows, on="id")
print(f"The submission's AUC is {roc_auc_score(submission['diagnosis'] == 'malignant', submission['risk']):.4f}")
