import pytest

from workbench.tracking.environment import mlflow_environment


def test_telemetry_is_off_unless_the_user_turned_it_on(monkeypatch):
    assert mlflow_environment()["MLFLOW_DISABLE_TELEMETRY"] == "true"
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "false")
    assert mlflow_environment()["MLFLOW_DISABLE_TELEMETRY"] == "false"


@pytest.mark.parametrize(
    ("uri", "asked", "name"),
    [
        ("databricks", "churn", "/Shared/churn"),
        ("databricks://profile", "/Users/me/churn", "/Users/me/churn"),
        ("sqlite:///databricks.db", "churn", "churn"),
    ],
)
def test_on_databricks_an_experiments_name_is_a_path(uri, asked, name):
    from workbench.tracking.experiment import name_in

    assert name_in(uri, asked) == name
