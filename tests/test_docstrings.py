"""Every public name says what it takes, and has an example that runs. Errors in Python name keywords."""

import doctest
import inspect
import os
import re

import pytest

import workbench
from samples import table
from workbench.options.keywords import with_keywords

METHODS = [name for name, value in vars(workbench.Run).items() if inspect.isfunction(value) and name[0] != "_"]
PUBLIC = {name: getattr(workbench, name) for name in workbench.__all__}
PUBLIC |= {f"Run.{name}": getattr(workbench.Run, name) for name in METHODS}


def run_examples(name, docstring, names):
    test = doctest.DocTestParser().get_doctest(docstring, names, name, None, 0)
    report = []
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test, out=report.append, clear_globs=False)
    assert tried and not failed, "".join(report)
    return test.globs


@pytest.fixture(scope="module")
def opening(tmp_path_factory):
    """What the package's own example leaves behind."""
    before = os.getcwd()
    os.chdir(tmp_path_factory.mktemp("examples"))
    try:
        return run_examples("workbench", workbench.__doc__, {})
    finally:
        os.chdir(before)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_describes_every_parameter(name):
    value = PUBLIC[name]
    is_error = isinstance(value, type) and issubclass(value, BaseException)
    parameters = [] if is_error or name == "hookimpl" else inspect.signature(value).parameters.keys() - {"self"}
    described = re.findall(r"^\*?([\w, ]+?)(?: :.*)?\n    ", inspect.getdoc(value), re.MULTILINE)
    assert set(parameters) <= {one for line in described for one in line.split(", ")}


@pytest.mark.slow
@pytest.mark.xdist_group("docstrings")
@pytest.mark.parametrize("name", PUBLIC)
def test_its_example_runs(opening, name):
    run_examples(name, inspect.getdoc(PUBLIC[name]), opening)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("--gap needs --order-by.", "`gap` needs `order_by`."),
        ("--holdout 0.01 leaves under 5 rows.", "`holdout=0.01` leaves under 5 rows."),
        ("Pass --stored-rows allow, or --random-folds.", "Pass `stored_rows='allow'`, or `random_folds=True`."),
        ("Give --missing 'y!=-999' or --type zip=category.", "Give `missing='y!=-999'` or `types='zip=category'`."),
        ("No column '--drop'. The run's --metric isn't it.", "No column '--drop'. The run's `metric` isn't it."),
        ("Use `workbench blend --metric`.", "Use `workbench blend --metric`."),
        ("Run:\n  workbench sync run --stored-rows allow", "Run:\n  workbench sync run --stored-rows allow"),
    ],
)
def test_flags_become_keywords_but_not_in_commands_or_the_users_text(message, expected):
    assert with_keywords(message) == expected


def test_an_error_names_keywords_in_python_and_flags_in_the_shell(cli):
    with pytest.raises(workbench.UserError, match="`gap` needs `order_by`"):
        workbench.search(table(), gap=3, jobs=1)
    assert "--gap needs --order-by" in cli("search", "data.csv", "--gap", 3, "--jobs", 1).err
