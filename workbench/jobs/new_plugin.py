"""A new plugin package, ready to install and test."""

import re
from pathlib import Path
from string import Template

from workbench.api.errors import UserError
from workbench.api.records import Learner
from workbench.jobs.list_plugins import take_inventory

FILES = {
    "pyproject.toml": """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "$package"
version = "0.1.0"
description = "A plugin for workbench."
requires-python = ">=3.11"
dependencies = ["ensemble-workbench", "scikit-learn"]

[project.optional-dependencies]
test = ["pytest"]

[project.entry-points.workbench]
$name = "$module"

[tool.hatch.build.targets.wheel]
packages = ["$module"]

[tool.pytest.ini_options]
pythonpath = ["."]
""",
    "$module/__init__.py": '''\
"""Replace the estimator in `build` with your own."""

from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from workbench import Learner, hookimpl


def build(trial, task):
    model = KNeighborsClassifier if task.is_classification else KNeighborsRegressor
    return model(trial.suggest_int("k", 1, min(50, task.n_rows // 2)))


@hookimpl
def workbench_learners():
    # Neighbours keep their training rows. Take `stores_rows` out if your estimator does not.
    return [Learner("$name", build, stores_rows=True)]
''',
    "tests/test_$name.py": """\
import pytest
from workbench import check_learner

from $module import workbench_learners


@pytest.mark.parametrize("learner", workbench_learners(), ids=lambda learner: learner.name)
def test_keeps_the_contract(learner):
    check_learner(learner)
""",
    "README.md": """\
# $package

The learner `$name`, for workbench. In the environment that has workbench:

```sh
pip install -e '.[test]'
pytest
workbench compare data.csv --learners $name
```
""",
}


def new_package(asked: str) -> Path:
    """Write a package with one learner into a new folder of that name, and return the folder."""
    if not re.fullmatch(r"[A-Za-z]([A-Za-z0-9_-]{0,60}[A-Za-z0-9])?", asked):
        raise UserError(f"{asked!r} cannot name a package. Use letters, digits, '_' and '-', starting with a letter.")
    folder = Path(asked)
    name = asked.lower().replace("-", "_")
    if folder.exists():
        raise UserError(f"{folder} already exists. Choose another name.")
    for plugin in take_inventory([])["plugins"]:
        if (plugin["kind"], plugin["name"]) == (Learner.kind, name):
            raise UserError(f"{plugin['origin']} already offers a learner called {name!r}. Choose another name.")
    module = f"workbench_{name}_plugin"
    words = {"name": name, "module": module, "package": module.replace("_", "-")}
    try:
        for location, text in FILES.items():
            path = folder / Template(location).substitute(words)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(Template(text).substitute(words), encoding="utf-8")
    except OSError as error:
        raise UserError(f"Cannot write to {error.filename}: {error.strerror}.") from None
    return folder
