import io

import numpy as np
import pandas as pd
import pytest

from samples import table
from workbench.exchange import predict


def test_any_member_predicts_alone(search, cli):
    run = search(table("regression"), combiners="mean")
    alone = [run.predict(table(), member=name) for name in ("linear-1", "lightgbm-2")]
    np.testing.assert_allclose(np.mean(alone, axis=0), run.predict(table()), rtol=1e-6)
    table().to_csv("new.csv", index=False)
    assert "Did you mean 'linear-1'" in cli("predict", run.folder, "new.csv", "--member", "linear1").err


@pytest.mark.slow
def test_a_file_in_pieces_gives_what_it_gives_whole(search, cli, monkeypatch):
    run = search(table(), learners="linear", trials=1)
    new = table(rows=150_000, seed=1).assign(key=lambda rows: rows.index, padding="x" * 30)
    new.loc[[5, 149_000], "colour"] = "mauve"
    new.to_csv("new.csv", index=False)
    monkeypatch.setattr(predict, "PIECE_CELLS", 1000)
    done = cli("predict", run.folder, "new.csv", "--proba", "--id", "key")
    answers = pd.read_csv(io.StringIO(done.out))
    assert answers["key"].equals(new["key"])
    with pytest.warns(UserWarning, match="2 of 150,000"):
        np.testing.assert_allclose(answers["proba_yes"], run.predict_proba(new)["yes"])
    assert done.err.count("2 of 150,000") == 1


def test_fractions_in_place_of_percentages_get_a_warning(search):
    frame = table().assign(share=np.arange(240) % 90)
    run = search(frame.assign(share=frame["share"].astype(str) + "%"), target="outcome", learners="linear", trials=1)
    with pytest.warns(UserWarning, match="'share' held percentages"):
        run.predict(frame.assign(share=frame["share"] / 100))


def test_a_failed_prediction_leaves_the_earlier_output(search, cli, tmp_path):
    run = search(table())
    (tmp_path / "out.csv").write_text("earlier")
    table().drop(columns=["size", "noise"]).to_csv("new.csv", index=False)
    done = cli("predict", run.folder, "new.csv", "-o", "out.csv")
    assert "'size', 'noise'" in done.err
    assert (tmp_path / "out.csv").read_text() == "earlier"
