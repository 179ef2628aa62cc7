"""Cluster tumours without their diagnoses, then see how the two line up: `python examples/cluster.py [FLAGS...]`."""

import subprocess
import sys
from pathlib import Path

import pandas as pd

DATA = Path(__file__).with_name("breast_cancer.csv")

tumours = pd.read_csv(DATA)
diagnosis = tumours.iloc[:, -1]
command = ["workbench", "cluster", DATA, "--drop", diagnosis.name, "-o", "clusters.csv", *sys.argv[1:]]
subprocess.run([sys.executable, "-m", *command], check=True)
print(pd.crosstab(pd.read_csv("clusters.csv")["cluster"], diagnosis))
