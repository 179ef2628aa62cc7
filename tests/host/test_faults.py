"""A plugin cannot break a search."""

import pytest

from samples import table
from workbench import SearchError, UserError
from workbench.host.sources import File, read_source
from workbench.workers.discovery import Discovery

FAULTS = """
import ctypes, os, sys

def hang():
    ctypes.PyDLL(None).sleep(3600)  # native code that holds the interpreter

ACTS = {
    "raises": lambda good: 1 / 0,
    "exits": lambda good: sys.exit(3),
    "crashes": lambda good: ctypes.string_at(0),
    "hangs": lambda good: hang(),
    "nan": lambda good: good * np.nan,
    "misshapen": lambda good: good[1:],
    "unscaled": lambda good: good * 3,
}

class Faulty:
    def __init__(self, act):
        self.act = act

    def fit(self, X, y):
        return self

    def predict_proba(self, X):
        return ACTS[self.act](np.full((len(X), 2), 0.5))

    def predict(self, predictions):
        return ACTS[self.act](predictions.mean(axis=0))

@hookimpl
def workbench_learners():
    return [Learner(act, lambda trial, task, act=act: Faulty(act)) for act in ACTS]

@hookimpl
def workbench_combiners():
    return [Combiner(act, lambda trial, task, act=act: Faulty(act)) for act in ACTS]
"""
REASONS = {
    "raises": "ZeroDivisionError",
    "exits": "SystemExit",
    "crashes": "crashed its worker process (Segmentation fault",
    "hangs": "was stopped",
    "nan": "NaN",
    "misshapen": "shape",
    "unscaled": "not probabilities",
}


@pytest.mark.slow
@pytest.mark.parametrize("role", ["learners", "combiners"])
def test_each_fault_is_named_and_costs_only_its_plugin(search, plugin, role):
    sound = {"learners": ["linear"], "combiners": ["weights"]}
    # A spawned worker is slow to replace, and every plugin must get its turn.
    run = search(table(), plugins=[plugin(FAULTS)], time=20, trials=12, **sound | {role: [*sound[role], *REASONS]})
    assert run.summary["failures"].keys() == REASONS.keys()
    for name, reason in REASONS.items():
        assert reason in run.summary["failures"][name]
    assert (run.predict(table()) == table()["outcome"]).mean() > 0.85


def test_if_no_member_succeeds_the_causes_are_given(search, plugin):
    with pytest.raises(SearchError, match=r"(?s)No member.*raises: ZeroDivisionError.*nan: .*NaN"):
        search(table(), plugins=[plugin(FAULTS)], learners="raises,nan")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("import not_installed", "No module named 'not_installed'"),
        ("def oops(:", "SyntaxError"),
        ("import os; os._exit(9)", "crashed its worker"),
        ("@hookimpl\ndef workbench_learner(): return []", "Did you mean 'workbench_learners'?"),
        ("def workbench_learners(): return []", "Put @hookimpl above it"),
        ("@hookimpl\ndef workbench_learners(): return Learner('a', print)", "must return a list of Learner"),
    ],
)
def test_a_named_plugin_that_fails_to_load_is_refused(search, plugin, text, expected):
    with pytest.raises(UserError, match=r"mine\.py failed to load") as refusal:
        search(table(), plugins=[plugin(text)])
    assert expected in str(refusal.value)


@pytest.mark.slow
def test_a_plugin_that_hangs_on_import_is_given_up(executor, plugin):
    source = File.read(plugin("import time; time.sleep(3600)"))
    assert "was stopped" in Discovery(executor, [source], seconds=1).catalogue().failures[source]


def test_a_stored_run_keeps_a_name_that_a_bundled_plugin_has(executor, plugin):
    text = plugin("@hookimpl\ndef workbench_metrics(): return [Metric('mape', print)]").read_bytes()
    with pytest.raises(UserError, match="Two plugins offer a metric called 'mape'"):
        Discovery(executor, [File.read("mine.py")]).catalogue()
    stored = read_source({"name": "mine.py", "file": "any"}, lambda name: text)
    assert Discovery(executor, [stored]).catalogue().source_of("metric", "mape") == stored


def test_two_plugins_with_one_name_are_both_named(search, plugin):
    twin = plugin("@hookimpl\ndef workbench_learners(): return [Learner('knn', print)]")
    with pytest.raises(UserError, match=r"'knn': ensemble-workbench and .*mine\.py"):
        search(table(), plugins=[twin])
