"""The command with which an audit's report ends."""

import shlex

from toolbench.bias.run import AuditJob
from toolbench.cli.flags.given import as_arguments
from toolbench.cli.flags.model import ModelFlags


def mitigate_command(job: AuditJob, system_prompt: str, model_flags: ModelFlags) -> str:
    """It has the audit's settings, so it can take the audit as its baseline. Its methods need no extra."""
    words = ["toolbias", "mitigate", "--methods", "merge", "rotate", f"--baseline={job.folder}"]
    words += as_arguments(model_flags.without_secrets())
    if job.limit:
        words.append(f"--limit={job.limit}")
    if job.design.seed:
        words.append(f"--seed={job.design.seed}")
    if system_prompt != "base":
        words.append(f"--system-prompt={system_prompt}")
    return shlex.join(words)
