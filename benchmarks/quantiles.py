"""Pinball loss and coverage of three quantiles, against LightGBM's own quantile objective."""

import argparse
import tempfile

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import train_test_split

import workbench
from tables import Table, add_table_flags, find_tables

LEVELS = (0.1, 0.5, 0.9)


def by_lightgbm(X: pd.DataFrame, y: pd.Series, new: pd.DataFrame, level: float, *, stops_early: bool) -> np.ndarray:
    model = lightgbm.LGBMRegressor(objective="quantile", alpha=level, verbosity=-1)
    if not stops_early:
        return model.fit(X, y).predict(new)
    X_fit, X_stop, y_fit, y_stop = train_test_split(X, y, test_size=0.2, random_state=0)
    model.set_params(n_estimators=3000, learning_rate=0.03)
    model.fit(X_fit, y_fit, eval_X=X_stop, eval_y=y_stop, callbacks=[lightgbm.early_stopping(100, verbose=False)])
    return model.set_params(n_estimators=model.best_iteration_).fit(X, y).predict(new)


def pinball(y: pd.Series, quantiles: np.ndarray) -> float:
    return np.mean([mean_pinball_loss(y, one, alpha=level) for one, level in zip(quantiles.T, LEVELS, strict=True)])


def judged(table: Table, seconds: float, seed: int) -> dict[str, float]:
    train, test = table.split(seed)
    with tempfile.TemporaryDirectory() as out:
        run = workbench.search(
            train, table.target, task="regression", quantiles=LEVELS, time=seconds, out=out, tracking=False
        )
        ours = run.predict(test).to_numpy()
    X = pd.concat([train, test]).drop(columns=table.target)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))
    X.columns = [f"x{index}" for index in range(X.shape[1])]  # LightGBM refuses some names
    y, result = test[table.target], {"test rows": len(test)}
    for name, stops_early in {"ratio to default": False, "ratio to stopped": True}.items():
        given = (X.loc[train.index], train[table.target], X.loc[test.index])
        theirs = np.transpose([by_lightgbm(*given, level, stops_early=stops_early) for level in LEVELS])
        result[name] = pinball(y, ours) / pinball(y, np.sort(theirs, axis=1))
    # A row that equals its quantile counts for the side that brings the share nearer to the level.
    under, up_to = (compare(y.to_numpy()[:, None], ours).mean(axis=0) for compare in (np.less, np.less_equal))
    return result | dict(zip(map("under {}".format, LEVELS), np.clip(LEVELS, under, up_to), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_table_flags(parser)
    parser.add_argument("--time", type=float, default=30)
    parser.add_argument("--split", type=int, default=0)
    flags, results = parser.parse_args(), {}
    for table in (one for one in find_tables(flags.folder, flags.on) if one.task == "regression"):
        results[table.name] = judged(table, flags.time, flags.split)
        print(table.name, {name: round(float(value), 3) for name, value in results[table.name].items()}, flush=True)
    found = pd.DataFrame(results).T
    logs = np.log(found.filter(like="ratio"))
    print(pd.DataFrame({"mean": np.exp(logs.mean()), "sem": logs.sem(), "ahead on": (logs < 0).sum()}).round(3))
    print(found.filter(like="under").agg(["mean", "sem", "min", "max"]).round(3))


if __name__ == "__main__":
    main()
