"""Saving scikit-learn's fitted models as plain arrays. Its own pickles do not open under another version."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any, SupportsIndex

import numpy as np
from sklearn import compose, ensemble, linear_model, multiclass, naive_bayes, neighbors, svm, tree
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from workbench import UserError
from workbench_plugins.learners import _arrays as arrays
from workbench_plugins.learners._grove import Grove, grove_of


class Unusual(UserError):
    def __init__(self) -> None:
        super().__init__("With the settings that it was given, it has no form in plain arrays.")


class SavedAsArrays:
    """It makes a scikit-learn class pickle as plain arrays, except with unusual settings, such as another kernel."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        with suppress(NotFittedError, Unusual):
            check_is_fitted(self)
            saved = as_arrays(self)
            return type(saved), tuple(vars(saved).values())
        return super().__reduce_ex__(protocol)

    def to_onnx(self, X: np.ndarray) -> np.ndarray:
        """Export an estimator that was saved as it is, and not as arrays."""
        saved = as_arrays(self)
        if not is_classifier(self):
            return saved.predict(X)
        return saved.predict_proba(X) if hasattr(self, "predict_proba") else saved.decision_function(X)


def as_arrays(model: Any) -> Any:
    """Return the model in plain arrays. One that is in arrays already stays as it is."""
    if type(model).__module__ == arrays.__name__:
        return model
    origin = getattr(model, "origin_", 0.0)
    return arrays.Rescaled(_converted(model), 1.0, origin) if origin else _converted(model)


def _converted(model: BaseEstimator) -> Any:
    match model:
        case linear_model.LogisticRegression() | linear_model.Ridge() | svm.LinearSVR():
            return arrays.Line(
                np.atleast_2d(model.coef_).T.astype(float), np.atleast_1d(model.intercept_).astype(float)
            )
        case naive_bayes.GaussianNB():
            return arrays.Gaussians(model.theta_.astype(float), model.var_.astype(float), model.class_prior_)
        case tree.DecisionTreeClassifier() | tree.DecisionTreeRegressor():
            return arrays.Tree(_grove([model]))
        case svm.SVC(kernel="rbf", decision_function_shape="ovr") | svm.SVR(kernel="rbf") if not hasattr(
            model, "predict_proba"
        ):
            return _support_vectors(model)
        case neighbors.KNeighborsClassifier() | neighbors.KNeighborsRegressor() if (
            model.weights == "uniform" and model.effective_metric_ == "euclidean"
        ):
            targets = np.eye(len(model.classes_), dtype=bool)[model._y] if is_classifier(model) else model._y[:, None]
            return arrays.Neighbours(model._fit_X, model.n_neighbors, targets)
        case compose.TransformedTargetRegressor():
            centre = model.transformer_.inverse_transform([[0.0]]).item()
            return arrays.Rescaled(as_arrays(model.regressor_), model.transformer_.scale_.item(), centre)
        case ensemble.BaggingClassifier() | ensemble.BaggingRegressor():
            classes = [np.eye(model.n_classes_)[one.classes_] for one in model.estimators_ if is_classifier(one)]
            return arrays.Committee(list(map(as_arrays, model.estimators_)), model.estimators_features_, classes)
        case ensemble.AdaBoostClassifier():
            return _voting_trees(model)
        case ensemble.AdaBoostRegressor():
            weights = model.estimator_weights_[: len(model.estimators_)]
            grove = _grove(model.estimators_, lambda number, values: values + model.estimators_[number].origin_)
            return arrays.MedianOfTrees(grove, weights / weights.sum())
        case ensemble.GradientBoostingClassifier(init=None) | ensemble.GradientBoostingRegressor(init=None):
            grove = _grove(model.estimators_.ravel(), lambda number, values: model.learning_rate * values)
            start = model._raw_predict_init(np.zeros((1, model.n_features_in_)))[0]
            return arrays.Boosted(grove, start, model.estimators_.shape[1])
        case multiclass.OneVsRestClassifier():
            return _side_by_side(model)
        case multiclass.OneVsOneClassifier():
            return arrays.PairVotes(_side_by_side(model), len(model.classes_), _has_scores(model))
        case multiclass.OutputCodeClassifier():
            return arrays.CodeWords(_side_by_side(model), model.code_book_, _has_scores(model))
    raise Unusual


def _grove(
    trees: Sequence[tree.BaseDecisionTree],
    changed: Callable[[int, np.ndarray], np.ndarray] = lambda number, values: values,
) -> Grove:
    """`changed` gives a tree's new values, from its number and its own."""
    if any(one.max_leaf_nodes for one in trees):  # they are not stored depth first
        raise Unusual
    values = [changed(number, one.tree_.value[:, 0]) for number, one in enumerate(trees)]
    return grove_of([one.tree_ for one in trees], values)


def _voting_trees(model: ensemble.AdaBoostClassifier) -> arrays.Boosted:
    """SAMME (Zhu et al. 2009): a tree's vote is its weight for one class, and as much against all the others."""
    count = model.n_classes_
    shares = model.estimator_weights_ / model.estimator_weights_.sum()
    votes = np.array([[-2.0], [2.0]]) if count == 2 else (count * np.eye(count) - 1) / (count - 1) ** 2
    grove = _grove(model.estimators_, lambda number, values: shares[number] * votes[values.argmax(axis=1)])
    return arrays.Boosted(grove, np.zeros(1))


def _support_vectors(model: svm.SVC | svm.SVR) -> arrays.SupportVectors | arrays.PairVotes:
    vectors = model.support_vectors_
    count = len(getattr(model, "classes_", ()))
    if count <= 2:
        return arrays.SupportVectors(vectors, model._gamma, model.dual_coef_.T, model.intercept_)
    # A vector has a weight against each of the other classes, and libsvm's scores favour a pair's first.
    owners = np.repeat(np.arange(count), model.n_support_)
    pairs = combinations(range(count), 2)
    weights = [model.dual_coef_[b - 1] * (owners == a) + model.dual_coef_[a] * (owners == b) for a, b in pairs]
    return arrays.PairVotes(
        arrays.SupportVectors(vectors, model._gamma, -np.array(weights).T, -model.intercept_), count
    )


def _side_by_side(model: BaseEstimator) -> arrays.SideBySide:
    return arrays.SideBySide([one.y_.item() if hasattr(one, "y_") else as_arrays(one) for one in model.estimators_])


def _has_scores(model: BaseEstimator) -> bool:
    return hasattr(model.estimator, "decision_function")
