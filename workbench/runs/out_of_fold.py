"""A finished run's out-of-fold predictions, as one frame."""

import pandas as pd

from workbench.data.posing.splits import tested_rows
from workbench.model.scoring import to_user_scale
from workbench.store.pool import Pool


def out_of_fold(pool: Pool, log_target: bool) -> pd.DataFrame:
    """A column for each member, with its value or its probability of the positive class.

    With more classes, or with quantiles, a member has a column for each. The index is the row's place in the data.
    """
    dataset, tables = pool.dataset(), {}
    scored, target = tested_rows(pool.splits()), dataset.target
    rows = pd.Index(dataset.row_metadata["row"].to_numpy()[scored] - 1, name="row")
    for member in pool.leaderboard():
        if (predictions := pool.array(member["name"])) is not None:
            values = to_user_scale(log_target, predictions.astype(float))
            tables[member["name"]] = pd.DataFrame(values, rows, target.classes or target.quantiles or None)
    if not tables:
        return pd.DataFrame(index=rows)
    if target.kind == "multiclass" or target.quantiles:
        return pd.concat(tables, axis="columns")
    return pd.DataFrame({name: table.iloc[:, -1] for name, table in tables.items()})
