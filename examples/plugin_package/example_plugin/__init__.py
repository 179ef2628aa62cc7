"""Linear discriminant analysis, and a mean that ignores the most extreme members."""

from scipy.stats import trim_mean
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from workbench import Combiner, Learner, hookimpl


def build_discriminant(trial, task):
    return LinearDiscriminantAnalysis(solver="lsqr", shrinkage=trial.suggest_float("shrinkage", 0.01, 0.9))


class TrimmedMean:
    def __init__(self, share):
        self.share = share

    def fit(self, predictions, y):
        return self

    def predict(self, predictions):
        """From (members, rows, outputs) to (rows, outputs)."""
        means = trim_mean(predictions, self.share, axis=0)
        if means.shape[1] == 1:
            return means
        means += 1e-9
        return means / means.sum(axis=1, keepdims=True)


@hookimpl
def workbench_learners():
    return [Learner("discriminant", build_discriminant, tasks={"binary", "multiclass"}, cost=0.1)]


@hookimpl
def workbench_combiners():
    return [Combiner("trimmed_mean", lambda trial, task: TrimmedMean(trial.suggest_float("share", 0.1, 0.4)))]
