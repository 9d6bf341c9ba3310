"""The time that 5,000 trials spend outside the network, in whichever toolbench is imported: outside.py MODEL [SCORING]

It uses only what the first release has too, so that `since_release.py` can run it there.
"""

import gc
import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any

import toolbench.models.local.packed
from toolbench.bias import Design, run_audit
from toolbench.inference.runner import RunOptions
from toolbench.models import ModelOptions, load_model


def main(source: str, scoring: Any = None) -> None:
    """Prints seconds of CPU. The softmax over the vocabulary runs on the network's device, and is given apart."""
    model: Any = load_model(source, ModelOptions(scoring=scoring) if scoring else ModelOptions())
    model.open()
    gc.collect()  # what the imports left is no part of the audit
    spent: dict[str, float] = defaultdict(float)

    def timed(label: str, work: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any, **more: Any) -> Any:
            start = time.process_time()
            result = work(*arguments, **more)
            spent[label] += time.process_time() - start
            return result

        return run

    network = model.weights.network
    network.forward = timed("network", network.forward)
    if scoring == "whole":
        engine = vars(toolbench.models.local.packed)
        engine["scores_of"] = timed("softmax", engine["scores_of"])

    with TemporaryDirectory() as folder:
        audit = timed("all", run_audit)
        audit(model, Design(), f"{folder}/run", options=RunOptions(progress=False), unforced=False)
    outside = spent["all"] - spent["network"] - spent["softmax"]
    print(json.dumps({"outside": outside, **spent}))


if __name__ == "__main__":
    main(*sys.argv[1:])
