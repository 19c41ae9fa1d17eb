"""A report as text, as a drawing, in a browser and for TensorBoard."""

import itertools
import shutil
from xml.etree import ElementTree

import pytest
import tensorflow as tf
from playwright.sync_api import sync_playwright

import autocf

MARKUP = "<img src=x onerror=alert(1)> &amp; \\N ]]>"


def search(xs, limit):
    found = {"<b>key</b>": 0}
    for x in xs:
        if x > limit:  # <img src=x onerror=alert(1)> &amp; \N ]]>
            found["<b>key</b>"] += 1
        elif x < 0:
            break
        limit = tf.tanh(limit * x) + 1
    return found


@pytest.fixture(scope="module")
def report():
    return autocf.explain(search, tf.TensorSpec([None]), tf.TensorSpec([]))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report, and afterwards checks that it loaded nothing and ran nothing."""
    events = []

    def show(report, scheme="light", width=1200):
        report.save(tmp_path / "report.html")
        page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 800}, offline=True)
        page.on("request", lambda request: request.is_navigation_request() or events.append(request.url))
        page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield show
    assert not events


def texts(svg):
    return ["".join(each.itertext()) for each in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_text_fits_a_terminal(report):
    lines = str(report).splitlines()
    assert lines[0] == "search(float32[None], float32[]): 3 staged"
    assert "search, in test_views.py" in lines
    assert max(map(len, lines)) <= 100


def test_the_drawing_is_xml_and_keeps_text_as_text(report):
    shown = texts(report.svg())
    assert any("if x > limit:  # <img src=x onerror=alert(1)>" in text.replace("\xa0", " ") for text in shown)
    assert {"true", "false"} <= {text.strip() for text in shown}


def test_a_huge_graph_is_summed_up():
    def many(x):
        for bound in range(150):
            if x > bound:
                x = x - 1
        return x

    shown = texts(autocf.explain(autocf.function(many, passes="-optimize"), tf.TensorSpec([], tf.int32)).svg())
    assert any(text.endswith("more operations") for text in shown) and len(shown) < 400


def test_save_picks_the_view_by_the_name(report, tmp_path):
    report.save(tmp_path / "a.txt")
    report.save(tmp_path / "a.SVG")
    assert (tmp_path / "a.txt").read_text() == f"{report}\n"
    assert texts((tmp_path / "a.SVG").read_text())
    with pytest.raises(ValueError, match="must end in .html, .svg, .txt"):
        report.save(tmp_path / "a.pdf")


def test_tensorboard_reads_the_graph(report, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    report.write_tensorboard(tmp_path)
    assert any(node.op.endswith("While") for node in EventAccumulator(str(tmp_path)).Reload().Graph().node)


def test_the_page_keeps_the_users_text_as_text(report, show):
    page = show(report)
    assert page.locator("img, b, script").count() == 0
    assert MARKUP in page.locator(".row.staged").nth(1).inner_text()
    assert "found['<b>key</b>']" in page.locator(".carried").first.inner_text()


def test_source_and_converted_code_stand_side_by_side_unless_the_window_is_narrow(report, show):
    source, converted = (pane.bounding_box() for pane in show(report).locator(".pane").all())
    assert source["y"] == converted["y"] and source["x"] + source["width"] <= converted["x"]
    page = show(report, width=400)
    source, converted = (pane.bounding_box() for pane in page.locator(".pane").all())
    assert source["y"] + source["height"] <= converted["y"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


@pytest.mark.parametrize(("scheme", "ink"), [("light", "rgb(0, 0, 0)"), ("dark", "rgb(255, 255, 255)")])
def test_the_page_and_its_drawing_follow_the_theme(report, show, scheme, ink):
    page = show(report, scheme)
    assert page.locator(".title").evaluate("title => getComputedStyle(title).color") == ink
    assert page.locator("svg text").first.evaluate("text => getComputedStyle(text).fill") == ink


def test_a_drawing_in_a_file_of_its_own_brings_its_background(report, browser, tmp_path):
    report.save(tmp_path / "graph.svg")
    page = browser.new_page(color_scheme="dark")
    page.goto((tmp_path / "graph.svg").as_uri())
    read = "name => getComputedStyle(document.documentElement)[name]"
    assert [page.evaluate(read, name) for name in ("color", "backgroundColor")] == [
        "rgb(255, 255, 255)",
        "rgb(18, 18, 18)",
    ]


def test_a_notebook_that_strips_style_sheets_shows_the_text(report, browser):
    page = browser.new_page()
    page.set_content(report._repr_html_())
    assert page.locator("svg").is_visible() and not page.locator(".autocf-plain").is_visible()
    page.locator("style").evaluate_all("sheets => sheets.forEach(sheet => sheet.remove())")
    assert page.inner_text("body").strip() == str(report)


def test_a_section_folds(report, show):
    page = show(report)
    page.locator("summary", has_text="Graph").click()
    assert not page.locator("svg").is_visible()


def test_fifty_operations_are_readable(show):
    def solver(x, n):
        for _ in range(n):
            for weight in (0.1, 0.2, 0.3, 0.4):
                if x * weight > 1:
                    x = tf.sin(x) * weight + tf.cos(x) / 2
                else:
                    x = tf.exp(x) - weight * tf.tanh(x) + 1
        return x

    report = autocf.explain(solver, tf.TensorSpec([]), tf.TensorSpec([], tf.int32))
    assert len(list(report.program.body.walk())) >= 50
    measure = "shapes => shapes.map(shape => shape.getBoundingClientRect().toJSON())"
    nodes = show(report).locator("svg .node:has(text)").all()
    frames = [node.locator("path").evaluate_all(measure)[0] for node in nodes]
    for node, frame in zip(nodes, frames, strict=True):
        for text in node.locator("text").evaluate_all(measure):
            assert frame["left"] <= text["left"] and text["right"] <= frame["right"] and text["height"] >= 12
    for a, b in itertools.combinations(frames, 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]
