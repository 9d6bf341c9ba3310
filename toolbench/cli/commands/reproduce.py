"""toolbias reproduce"""

from pathlib import Path

from toolbench.bias.sources.study_copy import StudyCopy
from toolbench.cli.folders import refuse_run_folder
from toolbench.cli.shell import DONE, complain, publish, say
from toolbench.core.errors import IncompleteError, InputError
from toolbench.study import reproduction
from toolbench.study.download import MIRROR, fetch, fetch_pretraining
from toolbench.study.view import describe_reproduction


def reproduce(
    folder: Path | None = None,
    /,
    *,
    out: Path = Path("runs/reproduce"),
    mirror: str | None = None,
    figures: bool = True,
) -> int:
    """Recompute the study's tables from its recorded selections, and show what they leave out. No model is asked.

    Parameters
    ----------
    folder
        A copy of github.com/thierry123454/tool-selection-bias. Without one, 21 MB of it are downloaded and cached.
    out
        The folder that gets report.json and report.html.
    mirror
        Download from this address, which serves COMMIT/FILE, and not from GitHub.
    figures
        Save the charts as PNG and PDF too.
    """
    if folder and mirror:
        raise InputError("--mirror has no effect when a folder is given")
    refuse_run_folder(out)

    if not folder:
        folder = fetch(mirror or MIRROR)
        try:
            fetch_pretraining(mirror or MIRROR)
        except IncompleteError as error:  # the rest is reproduced without them
            complain(f"the replies from pre-training could not be had, and repeating the command goes on: {error}")
        say(f"The study's files are in {folder}")

    report = reproduction.reproduce(StudyCopy(folder))
    publish(out, report, describe_reproduction(report), figures)
    return DONE
