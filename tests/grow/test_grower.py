from itertools import chain, repeat

from samples import table
from workbench.store.events import read_events
from workbench.tracking.tracker import Tracker


def tried(search, monkeypatch, backlogs, **budget):
    monkeypatch.setattr(Tracker, "backlog_seconds", lambda *_: next(backlogs))
    run = search(table(), learners="linear", trials=8, **budget)
    return sum(event["event"] == "member" for event in read_events(run.folder))


def test_no_member_starts_while_logging_would_outlast_the_budget(search, executor, monkeypatch):
    assert 1 <= tried(search, monkeypatch, repeat(1000), time=5) <= executor.slots


def test_growing_goes_on_once_logging_catches_up(search, monkeypatch):
    assert tried(search, monkeypatch, chain(repeat(1000, 20), repeat(0)), time=100) == 8


def test_logging_holds_up_no_search_that_only_counts_trials(search, monkeypatch):
    assert tried(search, monkeypatch, repeat(1000)) == 8
