"""A written rule as a member: the search gives it whatever weight it earns."""

import numpy as np

from workbench import Learner, hookimpl


def is_suspect(table):
    return ((table["worst radius"] > 16.8) | (table["worst concave points"] > 0.15)).to_numpy(int)


class Rule:
    def fit(self, table, y):
        """Only how often the rule is right comes from the data."""
        counts = np.ones((2, 2))
        np.add.at(counts, (is_suspect(table), y), 1)
        self.probabilities_ = counts / counts.sum(axis=1, keepdims=True)
        return self

    def predict_proba(self, table):
        return self.probabilities_[is_suspect(table)]


@hookimpl
def workbench_learners():
    return [Learner("rule", lambda trial, task: Rule(), tasks={"binary"}, view="table", cost=0.01)]
