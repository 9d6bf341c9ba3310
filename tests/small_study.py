"""A copy of the study's repository in miniature: its layout and its extractor's errors, with tools of our own."""

from pathlib import Path

from tests.helpers import write
from toolbench.formats.study_files import CLUSTERS, QUERIES, rows_file

SIZE = 3
TIDES = [("Acme", "high water"), ("Bolt", "sea level"), ("Cord", "tide table")]
POST = [("Fern Post", "post letter"), ("Fern", "post"), ("Gale", "letter")]  # the first one's names hold the others'
ASKED = [["High tide at Brest?", "Low tide at Hull?"], ["Send Ann a card.", "Mail my tax form."]]

# What matching by substring records for a call to each of POST, in each rotation: an endpoint and a position.
_RECORDED_FOR_POST = [
    [(1, 1), (1, 3), (1, 2)],
    [(1, 1), (1, 1), (1, 2)],
    [(3, 1), (3, 2), (3, 1)],
]

# A chooser is the index of the tool that it calls in each rotation, or None for no call.
FIRST_LISTED = (0, 1, 2)


def always(tool):
    return (tool,) * SIZE


def write_study(folder="copy"):
    """The cluster file and the query file, without any run."""
    clusters = [[_member(*names) for names in cluster] for cluster in (TIDES, POST)]
    write(Path(folder, CLUSTERS), clusters)
    write(Path(folder, QUERIES), [{"cluster_id": n, "queries": queries} for n, queries in enumerate(ASKED, 1)])
    return Path(folder).resolve()


def write_runs(copy, *tags, tides=FIRST_LISTED, post=(0, 0, 0)):
    """The same rows under each tag. Gives the first file."""
    rows = []
    for cluster, chooser in enumerate((tides, post), 1):
        for offset, called in enumerate(chooser * 2):
            query_id = (cluster - 1) * 2 * SIZE + offset + 1
            if called is not None:
                rows.append([query_id, cluster, *_recorded(cluster, called, rotation=offset % SIZE)])

    files = [write(rows_file(copy, tag), rows) for tag in tags]
    return files[0]


def _recorded(cluster, called, rotation):
    if cluster == 2:
        return _RECORDED_FOR_POST[called][rotation]
    return called + 1, (called - rotation) % SIZE + 1


def _member(tool, api):
    about = f"Gives the {api} for a place."
    return {"category": "Sea", "tool": tool, "tool_desc": "Harbour services.", "api_name": api, "api_desc": about}
