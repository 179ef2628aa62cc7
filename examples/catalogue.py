"""Compare every learner and combiner that suits a table: `python examples/catalogue.py [DATA TASK [FLAGS...]]`."""

import json
import subprocess
import sys
from pathlib import Path

WORKBENCH = [sys.executable, "-m", "workbench"]

data, task, *flags = sys.argv[1:] or [str(Path(__file__).with_name("breast_cancer.csv")), "binary"]
plugins = json.loads(subprocess.check_output([*WORKBENCH, "plugins", "--json"]))["plugins"]


def every(kind):
    return ",".join(one["name"] for one in plugins if one["kind"] == kind and task in one["tasks"])


contenders = ["--learners", every("learner"), "--combiners", every("combiner")]
sys.exit(subprocess.call([*WORKBENCH, "compare", data, "--task", task, *contenders, "--trials", "3", *flags]))
