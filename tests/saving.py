"""Short ways to save a table, and to read it for training or for prediction."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from workbench.data.columns.schema import TableReader
from workbench.data.files.dialect import Dialect
from workbench.data.files.reading import read_pieces
from workbench.data.posing.dataset import read_dataset
from workbench.data.posing.roles import Roles


def saved(content, name="data.csv"):
    """Text and bytes go into a file. Anything else is a source already."""
    if not isinstance(content, str | bytes):
        return content
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def trained(content, **flags):
    dialect = {name: flags.pop(name) for name in list(flags) if name in Dialect.__dataclass_fields__}
    return read_dataset(saved(content), Roles(**flags), Dialect(**dialect))


def typed(dataset, content, cells=sys.maxsize, **flags):
    """New rows as a model would get them, and the warnings."""
    sheets = list(read_pieces(saved(content, "new.csv"), Dialect(**flags), cells))
    reader = TableReader(dataset.schema, sheets[0], dataset.target.name)
    table = pd.concat([reader.read(sheet) for sheet in sheets], ignore_index=True)
    return table, [note for sheet in sheets for note in sheet.notes] + reader.warnings()


def with_column(values, name="x", rows=40, sep=","):
    """A file with these cells over and over in one column, a column that is always of use, and a target."""
    others = {"size": np.arange(rows) * 7 % 11, "outcome": np.resize(["a", "b", "b"], rows)}
    return pd.DataFrame(others | {name: np.resize(np.array(values, object), rows)}).to_csv(index=False, sep=sep)
