import math

from workbench.grow.refits import makespan, share_refits


def test_a_refit_that_almost_fits_hurries_and_one_that_does_not_is_skipped():
    usual = {"first": 10, "quick": 2.5, "almost": 10, "too slow": 10, "tiny": 0.5}
    granted = share_refits(usual, room=11, slots=2, may_skip=True)
    assert granted == {"first": 11, "quick": 3, "almost": 8.5, "tiny": 0.6}


def test_a_refit_that_may_not_be_skipped_gets_half_its_time_at_least():
    assert share_refits({"first": 10, "second": 10}, room=11, slots=1, may_skip=False) == {"first": 11, "second": 5}


def test_no_refit_has_a_deadline_where_only_trials_count():
    assert share_refits({"slow": 1e6}, room=math.inf, slots=1, may_skip=True) == {"slow": math.inf}


def test_jobs_take_as_long_as_the_busiest_worker():
    assert [makespan([4, 3, 2, 2], slots) for slots in (1, 2, 8)] == [11, 6, 4]
