"""One clear message and exit 2, before anything is trained or written."""

from pathlib import Path

import pytest

from samples import table


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("search absent.csv", "There is no file absent.csv"),
        ("search data.csv --target outcom", "Did you mean 'outcome'?"),
        ("search data.csv --drop nose", "Did you mean 'noise'?"),
        ("search data.csv --metric roc_acu", "Did you mean 'roc_auc'?"),
        ("search data.csv --task binray", "Did you mean 'binary'?"),
        ("search data.csv --tmie 5", "Did you mean '--time'?"),
        ("search data.csv --time 0", "--time takes a number of seconds above 0"),
        ("search data.csv --folds 3 --holdout 0.2", "Give only one"),
        ("search data.csv --positive yse", "Did you mean 'yes'?"),
        ("search data.csv --plugin absent.py", "Cannot read the plugin absent.py"),
        ("search data.csv --config absent.toml", "Cannot read absent.toml"),
        ("search one_class.csv", "has only one value"),
        ("search empty.csv", "empty.csv is empty"),
        ("search header.csv", "has no rows"),
        ("search data.csv --out used", "never overwritten"),
        ("serach data.csv", "Did you mean 'search'?"),
        ("predict absent data.csv", "There is no folder absent"),
        ("predict used data.csv", "neither a run nor a model"),
        ("compare data.csv --repeats 0", "--repeats takes a whole number"),
        ("plugins new 2fast", "cannot name a package"),
        ("plugins new used", "already exists"),
    ],
)
def test_the_command_refuses(cli, arguments, expected):
    table().to_csv("data.csv", index=False)
    table().assign(outcome="yes").to_csv("one_class.csv", index=False)
    table().head(0).to_csv("header.csv", index=False)
    Path("empty.csv").touch()
    Path("used").mkdir()
    Path("used/notes.txt").write_text("precious")
    before = set(Path().rglob("*"))
    result = cli(*arguments.split())
    assert (result.code, result.out) == (2, "")
    assert expected in result.err
    assert len(result.err.splitlines()) == 1
    assert set(Path().rglob("*")) == before
