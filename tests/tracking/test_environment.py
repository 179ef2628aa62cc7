from workbench.tracking.environment import mlflow_environment


def test_telemetry_is_off_unless_the_user_turned_it_on(monkeypatch):
    assert mlflow_environment()["MLFLOW_DISABLE_TELEMETRY"] == "true"
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "false")
    assert mlflow_environment()["MLFLOW_DISABLE_TELEMETRY"] == "false"
