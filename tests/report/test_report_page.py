import re
from base64 import b64decode
from html.parser import HTMLParser
from io import BytesIO
from xml.etree import ElementTree

import polars as pl
import pytest

import bridgeval as bv

WORLD = bv.simulate.WORLDS["linear"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))
        images = (b64decode(address.partition(",")[2]) for address in self.addresses if address[0] != "#")
        self.plots = [" ".join(ElementTree.fromstring(image).itertext()) for image in images]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def found():
    return bv.diagnose(WORLD.episodes(500, 3), WORLD.policy)


def test_the_page_is_whole_and_labels_stay_text(tmp_path):
    names = ["<i>$\\oops$</i>", "{{ 7*7 }} 治療\x1b"]
    table = WORLD.table(800, 2).rename({"w0": "<u>lab</u>"}).with_columns(pl.format("<s>{}", "episode"))
    log = bv.Episodes.from_frame(table, **WORLD.roles | {"reward_proxy": "<u>lab</u>"})
    policies = dict(zip(names, map(bv.Policy.always, (0, 1)), strict=True))
    found = bv.write_report(
        tmp_path / "page.html", log, policies, discount=0.875, source={"file": "<em>"}, include_ids=True
    )
    page = Page(tmp_path / "page.html")

    assert found.name == names[1]
    assert not page.tags & {"i", "u", "s", "em", "script", "link"}
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert "\x1b" not in page.text
    for text in (names[0], "{{ 7*7 }} 治療", "<u>lab</u>", "<s>", "0.875", "numpy", found["overlap"].verdict):
        assert text in page.text
    assert len(page.plots) == 7
    assert "No plot. Each proxy is the only one" in page.text
    assert all(text in page.plots[0] for text in (names[0], "治療", "2sls", "logging policy"))


def test_no_episode_or_cluster_is_named_unless_asked(tmp_path):
    table = WORLD.table(400, 2).with_columns(
        pl.col("reward") + 300 * (pl.col("episode") == 7),
        episode=pl.format("mrn-{}", "episode"),
        site=pl.format("clinic-{}", pl.col("episode") // 2),
    )
    log = bv.Episodes.from_frame(table, **WORLD.roles, cluster="site")
    found = bv.write_report(tmp_path / "page.html", log, bv.Policy.always(1), method="2sls")
    page = Page(tmp_path / "page.html")
    assert "mrn-7" in found["influence"].verdict
    assert "mrn-7" in found["influence"].next_step
    assert f"{found['influence'].figure:.2f} standard errors" in page.text
    assert not re.search("mrn-|clinic-", " ".join([page.text, *page.plots]))


def test_the_winners_interval_allows_for_its_being_picked(tmp_path):
    policies = {"never": bv.Policy.always(0), "always": bv.Policy.always(1)}
    found = bv.write_report(tmp_path / "page.html", WORLD.episodes(800, 2), policies)
    ends = re.search(r"'always' would earn .*? interval (\S+) to (\S+)\)", Page(tmp_path / "page.html").text)
    wide = found.result.interval(found.comparison.ranking().level_of_each)
    assert list(map(float, ends.groups())) == pytest.approx(wide, abs=0.006)


def test_a_value_that_the_log_cannot_tell_appears_nowhere(tmp_path):
    log = bv.simulate.Linear(proxy_strength=0).episodes(500, 2)
    found = bv.write_report(tmp_path / "page.html", log, WORLD.policy)
    page = Page(tmp_path / "page.html")
    assert "This log cannot tell the value of the policy" in page.text
    assert not re.search(r"would earn -?\d", page.text)
    assert "cannot tell" in page.plots[0]
    assert "fqe" not in page.plots[0]
    for figure in (bv.plots.value_by_step(found.result), bv.plots.stability(found)):
        assert not figure.axes[0].lines


def test_a_refuted_answer_opens_with_a_warning(tmp_path):
    drifting = bv.simulate.Drifting(rate=0.3).episodes(500, 5)
    bv.write_report(tmp_path / "page.html", drifting, WORLD.policy, stationary=True)
    assert re.search(r"Do not act on this.*drift over time", Page(tmp_path / "page.html").text[:4000], re.S)


@pytest.mark.parametrize("method", ["paper", "fqe"])
def test_other_methods_have_a_page_too(tmp_path, method):
    roles = WORLD.roles | ({"reward_proxy": [], "action_proxy": []} if method == "fqe" else {})
    log = bv.Episodes.from_frame(WORLD.table(200, 1), **roles)
    found = bv.write_report(tmp_path / "page.html", log, WORLD.policy, method=method)
    assert method in Page(tmp_path / "page.html").plots[0]
    assert found.result.method == method


def test_plots_draw_the_figures_themselves(found):
    def drawn(figure):
        figure.savefig(BytesIO())
        return [line.get_ydata().tolist() for line in figure.axes[0].lines if line.get_marker() == "o"]

    assert found.result.contributions.tolist() in drawn(bv.plots.value_by_step(found.result))
    assert [each.value for each in found.refits.path.values()] in drawn(bv.plots.stability(found))
    columns = {"proxy_strength": "correlation", "ill_posedness": "ill_posedness", "overlap": "ratio"}
    for plot, column in (columns | {"weights": "effective_rows"}).items():
        assert found.steps[column].to_list() in drawn(getattr(bv.plots, plot)(found))
    lines = bv.plots.forest(found.comparison, 0.8).axes[0].lines
    assert found.result.interval(0.8) in [tuple(line.get_xdata()) for line in lines]


def test_a_failed_report_leaves_the_old_one(tmp_path):
    (tmp_path / "page.html").write_text("old")
    log = WORLD.episodes(200, 1)
    with pytest.raises(bv.PolicyError):
        bv.write_report(tmp_path / "page.html", log, bv.Policy.always(7))
    with pytest.raises(bv.PolicyError, match="No policy is named"):
        bv.write_report(tmp_path / "page.html", log, WORLD.policy, focus="other")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_diagnostics_export_and_display(found, tmp_path):
    found.to_csv(tmp_path / "checks.csv")
    assert pl.read_csv(tmp_path / "checks.csv")["figure"].to_list() == [f.figure for f in found.values()]
    assert found["overlap"].verdict in found._repr_html_()
