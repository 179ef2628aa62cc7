"""A competition from start to end: search, export the folds, add a model of your own, and blend a submission."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def workbench(line: str) -> None:
    subprocess.run([sys.executable, "-m", "workbench", *line.split()], check=True)


# The three files that a competition gives you.
rows = pd.read_csv(Path(__file__).with_name("breast_cancer.csv")).rename_axis("id").sample(frac=1, random_state=0)
train, test = rows[:400], rows[400:].copy()
answers = test.pop("diagnosis")
train.to_csv("train.csv")
test.to_csv("test.csv")
pd.DataFrame({"risk": 0.5}, test.index.sort_values()).to_csv("sample_submission.csv")

workbench("search train.csv --test test.csv --like sample_submission.csv --metric roc_auc --trials 3 --out first")
workbench("export first -o exported")

# Any model from anywhere, as long as it keeps to the run's folds.
X, y = train.drop(columns="diagnosis"), train["diagnosis"] == "malignant"
folds = PredefinedSplit(pd.read_csv("exported/folds.csv")["fold"])
network = make_pipeline(StandardScaler(), MLPClassifier(solver="lbfgs", alpha=3, random_state=0))
pd.DataFrame({"p": cross_val_predict(network, X, y, cv=folds, method="predict_proba")[:, 1]}, X.index).to_csv("oof.csv")
pd.DataFrame({"p": network.fit(X, y).predict_proba(test)[:, 1]}, test.index).to_csv("network.csv")

workbench("blend first --add network=oof.csv,network.csv --out second")
submission = pd.read_csv("second/submission.csv", index_col="id")
print(f"The submission's AUC is {roc_auc_score(answers[submission.index] == 'malignant', submission['risk']):.4f}")
