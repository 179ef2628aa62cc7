"""The search as a scikit-learn estimator, judged by scikit-learn's own cross-validation."""

from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score

from workbench import WorkbenchClassifier

X, y = load_wine(return_X_y=True, as_frame=True)
scores = cross_val_score(WorkbenchClassifier(trials=3), X, y, cv=3)
print(f"The accuracy is {scores.mean():.3f}")
