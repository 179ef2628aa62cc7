import json

import pytest

from samples import table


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
    summary = search(table("regression"), learners="slow,knn", plugins=[slow], max_predict_ms=8000).summary
    assert summary["best_member"]["learner"] == "slow"
    assert [one["learner"] for one in summary["members"]] == ["knn"]
    assert summary["light"]["score"] > summary["light"]["unlimited_score"]


@pytest.mark.slow
def test_every_member_of_the_model_has_weight(search):
    summary = search(table(), trials=6, learners="linear,lightgbm,stump", combiners="median,linear_stack").summary
    assert min(one["weight"] for one in summary["members"]) > 0
