"""Search, register the model, serve it with MLflow, and ask it for predictions: `python examples/serve.py`."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import pandas as pd

import workbench

DATA = Path(__file__).absolute().with_name("breast_cancer.csv")


def ask(port, body, content_type):
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/invocations", body.encode(), {"Content-Type": content_type}
    )
    return pd.DataFrame(json.load(urllib.request.urlopen(request))["predictions"])


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


with tempfile.TemporaryDirectory() as home:
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{home}/mlflow.db"
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # MLflow reads this as it is imported
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # where it looks for uvicorn
    import mlflow

    run = workbench.search(DATA, trials=2, learners=["linear", "lightgbm"], combiners=["mean"], out=f"{home}/run")
    mlflow.register_model(f"runs:/{run.summary['mlflow']['run_id']}/model", "diagnosis")

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["mlflow", "models", "serve", "-m", "models:/diagnosis/1", "--env-manager", "local", "--port", str(port)]
    with subprocess.Popen(command, start_new_session=True) as server:
        try:
            while not is_listening(port):
                if server.poll() is not None:
                    sys.exit("The server did not start.")
                time.sleep(0.2)
            rows = pd.read_csv(DATA).sample(3, random_state=0)
            print(ask(port, rows.to_csv(index=False), "text/csv"))
            request = {"dataframe_records": rows.to_dict("records"), "params": {"proba": True}}
            print(ask(port, json.dumps(request), "application/json"))
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGTERM)
