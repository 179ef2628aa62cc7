"""Synthetic tables with mixed types and a known signal, for race.py and scale.py."""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

# Rows are those that are left for training once race.py has taken its quarter.
SHAPES = {
    "million": {"rows": 1_000_000},
    "wide": {"rows": 3000, "columns": 10_000},
    "classes": {"rows": 30_000, "classes": 100},
    "levels": {"rows": 300_000, "columns": 20, "levels": 100_000},
}


def make(rows: int, columns: int = 50, classes: int = 2, levels: int = 1000, seed: int = 0) -> pd.DataFrame:
    """Six categories, two flags and a date; the rest are numbers, of which twelve matter, some with blanks."""
    generator, world = np.random.default_rng(seed), np.random.default_rng(1)
    x = generator.normal(size=(rows, columns - 9)).astype(np.float32)
    sizes = [3, 5, 12, 40, 200, levels]
    codes = [generator.integers(size, size=rows) for size in sizes]
    flags, days = generator.random((rows, 2)) < 0.3, generator.integers(730, size=rows)
    terms = [x[:, 0], x[:, 1] * x[:, 2], np.sin(2 * x[:, 3]), np.abs(x[:, 4]), (x[:, 5] > 0.5) * x[:, 6]]
    terms += [np.tanh(x[:, 7] + x[:, 8] - x[:, 9]), flags[:, 0] * x[:, 10], x[:, -1] * (codes[0] - 1), days % 7 > 4]
    terms += [0.7 * world.normal(size=sizes[place])[codes[place]] for place in (2, 3, 5)]
    signal = np.column_stack(terms).astype(np.float32)
    signal -= signal.mean(axis=0)
    mixing = world.normal(size=(len(terms), classes)) if classes > 2 else np.outer(np.ones(len(terms)), [0, 1])
    target = (signal @ mixing + generator.gumbel(size=(rows, classes))).argmax(axis=1)
    x[:, 1::6] = np.exp(x[:, 1::6])
    x[:, ::5][generator.random(x[:, ::5].shape) < 0.05] = np.nan
    others = {f"category_{n}": pd.Categorical(code).rename_categories("v{}".format) for n, code in enumerate(codes)}
    others |= {"flag_0": flags[:, 0], "flag_1": flags[:, 1], "day": np.datetime64("2024-01-01") + days}
    numbers = pd.DataFrame(x.astype(float).round(4)).add_prefix("number_")
    return pd.concat([numbers, pd.DataFrame(others | {"target": target})], axis="columns")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    index = []
    for name, shape in SHAPES.items():
        make(**shape | {"rows": -(-shape["rows"] * 4 // 3)}).to_csv(folder / f"{name}.csv", index=False)
        index.append({"name": name, "target": "target", "task": "multiclass" if "classes" in shape else "binary"})
    (folder / "datasets.json").write_text(json.dumps(index))


if __name__ == "__main__":
    main()
