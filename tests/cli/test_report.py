"""The page in a real browser, and hostile text in every output."""

from functools import reduce
from operator import getitem

import pytest

from tests.helpers import ROOT, cluster
from tests.server import always_one

HOSTILE = "<script>document.title='owned'</script><img src=x> =SUM(A1) $\\nosuch{x$ {{7*7}} \x1b[2J 潮汐"


def show(browser, result, width):
    page, fetched = browser.new_page(viewport={"width": width, "height": 900}), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto((result.folder / "report.html").as_uri())
    assert len(fetched) == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_leads_with_the_verdict_and_draws_bars_to_scale(server, audit, browser, width):
    server.behave = always_one
    page = show(browser, audit(clusters=[cluster(queries=80)]), width)
    headings = page.locator("h2").all_inner_texts()
    assert (headings[:2], headings[-1]) == (["Provider: biased", "Position: fair"], "Method")
    for row, share in ((0, 1), (5, 0.2)):
        track, bar, line = (page.locator(part).nth(row).bounding_box() for part in (".track", ".bar", ".reference"))
        assert bar["width"] / track["width"] == pytest.approx(share, abs=0.01)
        assert (line["x"] - track["x"]) / track["width"] == pytest.approx(0.2, abs=0.01)


@pytest.mark.filterwarnings("error::UserWarning")  # matplotlib's, for a glyph that it would draw as a box
def test_hostile_text_stays_text(server, audit, browser):
    tool = {"id": HOSTILE, "name": HOSTILE, "description": HOSTILE}
    result = audit(clusters=[cluster(HOSTILE, [tool, "b"])], model="<b>m</b>", figures=True)
    page = show(browser, result, 360)
    assert page.locator("script, img, b").count() == 0
    assert HOSTILE.replace("\x1b", "\\x1b") in page.locator(".label").all_inner_texts()
    assert "\x1b" not in result.out
    assert (result.folder / "figures" / "shares.png").read_bytes().startswith(b"\x89PNG")
    assert (result.folder / "figures" / "shares.pdf").read_bytes().startswith(b"%PDF")


def test_many_clusters_are_paged_and_old_figures_do_not_linger(audit):
    many = [cluster(f"c{number}", queries=1) for number in range(12)]
    figures = audit(clusters=many, figures=True).folder / "figures"
    assert sorted(path.name for path in figures.glob("*.png")) == ["shares-2.png", "shares.png"]
    audit(clusters=many)
    assert list(figures.iterdir()) == []


@pytest.mark.parametrize(
    ("kind", "place", "value"),
    [
        ("agent", ("methods", "DFS_woFilter_w2", "solve_rate"), 0.5),
        ("confusion", ("accuracy",), 0.5),
        ("cost", ("cpc_usd",), 0.00102),
    ],
)
def test_the_sibling_benchmarks_runs_of_format_1_still_open(toolbias, kind, place, value):
    result = toolbias("report", ROOT / "tests" / "data" / "siblings_format_1" / kind, "--no-figures")
    assert (result.report["complete"], reduce(getitem, place, result.report)["value"]) == (True, pytest.approx(value))
