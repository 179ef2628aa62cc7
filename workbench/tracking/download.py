"""The process that copies the model at an address to a folder."""

import sys

from workbench.tracking.environment import tracking_uri
from workbench.tracking.process import run_quietly


def main() -> None:
    import mlflow

    from workbench.tracking.experiment import connect

    address, folder = sys.argv[1:]
    connect(tracking_uri())
    mlflow.artifacts.download_artifacts(address, dst_path=folder)


if __name__ == "__main__":
    run_quietly(main)
