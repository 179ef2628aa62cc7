from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from workbench import UserError
from workbench.data.files.reading import read_sheet
from workbench.data.posing.heads import Value
from workbench.exchange.outside import read_for_rows
from workbench.exchange.submission import SubmissionTemplate

WAYS_TO_WRITE = {
    "a series": lambda frame: frame["p"].rename(None).to_csv(),
    "a series with no index": lambda frame: frame["p"].rename(None).to_csv(index=False),
    "numpy": lambda frame: "".join(f"{value:.18e}\n" for value in frame["p"]),
    "a sorted frame": lambda frame: frame[["p"]].sort_values("p").to_csv(),
    "a sorted frame with its index reset": lambda frame: frame[["p"]].sort_values("p").reset_index().to_csv(),
    "another name for the id": lambda frame: frame.rename(columns={"Id": "id"}).sort_values("p").to_csv(index=False),
    "the truth beside it": lambda frame: frame.assign(y_true=1.5).to_csv(index=False),
}


@pytest.mark.parametrize("way", WAYS_TO_WRITE)
def test_predictions_find_their_rows_however_they_were_written(way):
    frame = pd.DataFrame({"Id": np.arange(50)[::-1] + 700, "p": np.random.default_rng(0).random(50)})
    Path("p.csv").write_text(WAYS_TO_WRITE[way](frame), newline="")
    values = read_for_rows(Path("p.csv"), read_sheet(frame[["Id"]]), Value("outcome"))
    np.testing.assert_allclose(values[:, 0], frame["p"])


@pytest.mark.parametrize(
    ("ids", "expected"),
    [(np.arange(50) + 1, "could hold values of 'Id' or row numbers"), (np.arange(50) * 2, "nothing")],
)
def test_an_id_under_another_name_is_refused_if_it_is_in_doubt(ids, expected):
    rows, target = read_sheet(pd.DataFrame({"Id": np.arange(50, 0, -1)})), Value("outcome")
    pd.DataFrame({"key": ids, "p": 0.5}).to_csv("p.csv", index=False)
    with pytest.raises(UserError, match=expected):
        read_for_rows(Path("p.csv"), rows, target)
    with pytest.raises(UserError, match=expected):
        SubmissionTemplate.like(read_sheet("p.csv"), rows, target, False)
