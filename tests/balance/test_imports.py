"""What a deployed Balancer brings into its process."""

import subprocess
import sys

from tests.helpers import ROOT

LIST_LOADED_MODULES = """
import sys

at_start = set(sys.modules)
from toolbench.balance import Balancer, wrap

Balancer([["a", "b"]], normalise=True).select([{"name": "a", "description": "Tides."}, {"name": "b"}], "Tides?")
print(*sys.modules.keys() - at_start)
"""


def test_balancing_loads_only_the_standard_library_and_toolbench():
    loaded = subprocess.check_output([sys.executable, "-c", LIST_LOADED_MODULES], cwd=ROOT, text=True).split()

    packages = {module.partition(".")[0] for module in loaded}

    assert packages - sys.stdlib_module_names == {"toolbench"}
