import json

import pytest

from samples import table
from workbench.jobs.blend import run_blend


@pytest.mark.slow
@pytest.mark.parametrize("most", [1, 2])
def test_max_members_limits_the_model_and_the_summary_gives_the_cost(search, most):
    run = search(table("regression"), trials=6, learners="knn,lightgbm,extra_trees", combiners=None, max_members=most)
    manifest = json.loads((run.folder / "model/manifest.json").read_text())
    assert len(manifest["members"]) == len(run.summary["members"]) <= most
    assert run.summary["light"]["unlimited_score"] <= run.summary["light"]["score"] + 1e-6


@pytest.mark.slow
def test_a_limit_on_prediction_time_shuts_out_a_slow_member(search, plugin):
    slow = plugin("""
        import time
        from sklearn.linear_model import Ridge

        class Slow(Ridge):
            def predict(self, X):
                time.sleep(3 * (len(X) == 1000))
                return super().predict(X)

        @hookimpl
        def workbench_learners():
            return [Learner("slow", lambda trial, task: Slow())]
    """)
    summary = search(table("regression"), learners="slow,knn", plugins=[slow], max_predict_ms=2500).summary
    assert summary["best_member"]["learner"] == "slow"
    assert [one["learner"] for one in summary["members"]] == ["knn"]
    assert summary["light"]["score"] > summary["light"]["unlimited_score"]


@pytest.mark.slow
def test_every_member_of_the_model_has_weight(search):
    summary = search(table(), trials=6, learners="linear,lightgbm,stump", combiners="median,linear_stack").summary
    assert min(one["weight"] for one in summary["members"]) > 0


SLEEPING = """
    import time
    from sklearn.linear_model import Ridge

    class Slow(Ridge):
        def predict(self, X):
            time.sleep(0.1 * (len(X) == 1))
            return super().predict(X)

    class SlowMean:
        def fit(self, predictions, y):
            return self

        def predict(self, predictions):
            time.sleep(0.3 * (predictions.shape[1] == 1))
            return predictions.mean(axis=0)

    @hookimpl
    def workbench_learners():
        return [Learner("slow", lambda trial, task: Slow(0.99)), Learner("quick", lambda trial, task: Ridge())]

    @hookimpl
    def workbench_combiners():
        return [Combiner("slow_mean", lambda trial, task: SlowMean())]
"""


@pytest.mark.slow
def test_a_limit_on_latency_binds_members_and_combiners(search, plugin):
    options = {"plugins": [plugin(SLEEPING)], "max_latency_ms": 95}
    summary = search(table("regression"), learners="slow,knn", **options).summary
    assert summary["best_member"]["learner"] == "slow"
    assert [one["learner"] for one in summary["members"]] == ["knn"]
    assert summary["light"]["latency_ms"] > 0
    summary = search(table("regression"), learners="quick,knn", combiners="slow_mean", **options).summary
    assert (summary["choice"], summary["members"][0]["learner"]) == ("member", "quick")
    assert "None of the combiners that were asked for is fast enough" in summary["warnings"][0]


@pytest.mark.slow
def test_a_model_that_is_slower_than_its_parts_promised_is_chosen_again(search, plugin, runtime):
    run = search(table("regression"), learners="slow,knn", plugins=[plugin(SLEEPING)])
    for path in run.folder.glob("pool/members/*/member.json"):  # as if they had been timed on a far faster machine
        saved = json.loads(path.read_text())
        path.write_text(json.dumps(saved | {"timing": {"estimator_ms": 10 if saved["learner"] == "slow" else 0.1}}))
    summary = run_blend([run.folder], None, {"max_latency_ms": 95, "tracking": False}, runtime).summary
    assert [one["learner"] for one in summary["members"]] == ["knn"]


@pytest.mark.slow
def test_a_limit_that_nothing_meets_gives_the_fastest_member_and_says_so(search, plugin):
    summary = search(table("regression"), learners="slow,knn", plugins=[plugin(SLEEPING)], max_latency_ms=1e-3).summary
    assert [one["learner"] for one in summary["members"]] == ["knn"]
    assert "The model misses --max-latency-ms 0.001" in summary["warnings"][-1]
    assert summary["front"]["cheap"] is None  # the best of what was allowed is not the best


@pytest.mark.slow
def test_of_two_models_that_are_level_the_cheaper_is_the_default(search, plugin):
    options = {"learners": "slow,quick", "combiners": None, "time": 600, "trials": 2}
    run = search(table("regression"), plugins=[plugin(SLEEPING)], **options)
    assert [one["learner"] for one in run.summary["members"]] == ["quick"]
    assert "slow_mean" not in run.summary["combiners"]
