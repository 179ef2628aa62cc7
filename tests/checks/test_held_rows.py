import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, gaussian_process, kernel_approximation, kernel_ridge, linear_model, neighbors, svm
from sklearn.decomposition import PCA, KernelPCA
from sklearn.impute import KNNImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler

from workbench import Learner
from workbench.checks.held_rows import holds_rows
from workbench.host.given import as_records

X = np.random.default_rng(0).normal(size=(120, 4))
Y = X[:, 0] + X[:, 1] ** 2


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (neighbors.KNeighborsRegressor(), True),
        (make_pipeline(StandardScaler(), PCA(3), svm.SVR()), True),
        (ensemble.BaggingRegressor(neighbors.KNeighborsRegressor(), 2), True),
        (ensemble.VotingRegressor([("line", linear_model.Ridge()), ("kernel", kernel_ridge.KernelRidge())]), True),
        (gaussian_process.GaussianProcessRegressor(), True),
        (make_pipeline(kernel_approximation.Nystroem(n_components=10), linear_model.Ridge()), True),
        (make_pipeline(KernelPCA(2), linear_model.Ridge()), True),
        (make_pipeline(KNNImputer(), linear_model.Ridge()), True),
        (svm.LinearSVR(C=0.1), False),
        (ensemble.RandomForestRegressor(5), False),
        (ensemble.HistGradientBoostingRegressor(max_iter=3), False),
        (make_pipeline(QuantileTransformer(n_quantiles=len(X)), PCA(), linear_model.Ridge()), False),
    ],
)
def test_a_bare_estimator_is_declared_if_its_rows_can_be_found(estimator, expected):
    assert as_records([estimator])[0].stores_rows == expected
    assert holds_rows(estimator.fit(X, Y), X) == expected


@pytest.mark.parametrize(
    "state",
    [
        X[:5].astype(np.float32),
        pd.DataFrame(X).assign(kind="a"),
        X.T.tolist(),
        dict(zip(map(tuple, X[:9]), Y, strict=False)),
        (X[::-1] @ np.random.default_rng(1).normal(size=(4, 4)) + 3).astype(np.float32),
    ],
)
def test_rows_are_found_in_other_forms(state):
    assert holds_rows({"state": state}, X)


def test_a_record_that_was_pickled_without_the_field_stores_none():
    learner = Learner("old", max)
    del vars(learner)["stores_rows"]
    assert pickle.loads(pickle.dumps(learner)).stores_rows is False
