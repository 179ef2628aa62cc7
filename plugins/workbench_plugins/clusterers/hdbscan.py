"""HDBSCAN: dense regions of any shape, in a number that it finds itself. Campello, Moulavi and Sander 2013."""

from optuna.trial import BaseTrial
from sklearn.cluster import HDBSCAN

from workbench import Clusterer, ClusterTask, hookimpl


def build(trial: BaseTrial, task: ClusterTask) -> HDBSCAN:
    smallest = max(round(trial.suggest_float("smallest_share", 0.01, 0.08, log=True) * task.n_rows), 3)
    return HDBSCAN(smallest, min_samples=min(trial.suggest_int("neighbours", 2, 10), smallest), copy=True)


@hookimpl
def workbench_clusterers() -> list[Clusterer]:
    return [Clusterer("hdbscan", build)]
