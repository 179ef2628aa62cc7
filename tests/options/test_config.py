from pathlib import Path

import pytest

from workbench import UserError
from workbench.options.config import with_config


def test_flags_win_over_the_project_file_and_plugins_add_up():
    Path("pyproject.toml").write_text('[tool.workbench]\nmetric = "f1"\nseed = 4\ntime = 90\nplugins = ["always.py"]')
    options = with_config({"seed": 7, "metric": None, "trials": 3, "plugins": ["now.py"]})
    assert options == {"metric": "f1", "seed": 7, "trials": 3, "plugins": [Path("always.py"), "now.py"]}


def test_paths_are_relative_to_the_file():
    Path("setup").mkdir()
    Path("setup/search.toml").write_text('plugins = ["mine.py"]')
    assert with_config({"config": "setup/search.toml"}) == {"plugins": [Path("setup/mine.py")]}


def test_a_misspelt_option_is_refused():
    Path("search.toml").write_text('metirc = "f1"')
    with pytest.raises(UserError, match="Did you mean 'metric'"):
        with_config({"config": "search.toml"})
