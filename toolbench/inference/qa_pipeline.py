"""Answers a ToolBench query file, with the flags of the BiasBusters reference. See --help and docs/qa-pipeline.md.

Reads:  --input_query_file, and the tool tree under --tool_root_dir if there is one.
Writes: <query_id>_<method>.json for each query, into --output_answer_file.
"""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Run by path, Python looks in this file's folder, not in the one that holds the package.
    if not __package__:
        sys.path[0] = str(Path(__file__).resolve().parents[2])

    from toolbench.cli.commands.qa_pipeline import main

    raise SystemExit(main())
