"""Each module with a `run()` is a benchmark. `python -m benchmarks --help` says how to run them."""

import os
import sys
from pathlib import Path

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# Kernels and JupyterLab are started just as the tests start them.
ROOT = Path(__file__).parent.parent
sys.path += [str(ROOT / "tests" / "support"), str(ROOT / "tests" / "browser")]
