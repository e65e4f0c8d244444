"""`--plot FILE.html`, used in Chromium as a person would use it."""

import base64
import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from command import COMMAND
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from test_topics import planted

import spanwood

MARKUP = [
    "</script><script>document.title = 'ran'</script>",
    "<img src=x onerror=\"document.title = 'ran'\"> &amp; <b>bold</b>",
    "<!-- <script> <!-- scripts --> \\u003c \u2028 ]]> \u202e ПАРОЛЬ 密码 🙂",
]
# The first two colours of the palette.
BLUE, ORANGE = (0x3B, 0x6F, 0xD4), (0xF2, 0x8E, 0x1C)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    assert path, "these tests need Chromium, which scripts/test installs"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser, tmp_path, monkeypatch):
    """Opens `page.html`. It may ask for nothing else, and may report no error."""
    monkeypatch.chdir(tmp_path)
    page, address, faults = browser.new_page(offline=True), (tmp_path / "page.html").as_uri(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message))
    page.on("request", lambda request: request.url == address or faults.append(request))
    yield lambda: page.goto(address) and page
    page.close()
    assert faults == []


def run(arguments):
    words = [COMMAND, *arguments.split(), "-o", "out.csv", "--plot", "page.html"]
    return subprocess.run(words, check=True, capture_output=True, text=True).stderr


def dots(page, colour):
    """Return the places in the window of the canvas's pixels that have about that colour."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    canvas = page.locator("canvas")
    file = base64.b64decode(canvas.evaluate("canvas => canvas.toDataURL()").split(",")[1])
    pixels, box = (
        np.asarray(Image.open(io.BytesIO(file)).convert("RGB"), int),
        canvas.bounding_box(),
    )
    return np.argwhere(abs(pixels - colour).max(axis=2) < 30)[:, ::-1] + (box["x"], box["y"])


@pytest.fixture
def two_clusters(visit):
    """Rows 1 to 3 are close together at the lower left, and rows 4 to 6 at the upper right."""
    x = np.array([0, 0.001, 0.002, 10, 10.001, 10.002])
    names = [f"{fruit}-{number}" for fruit in ("apple", "Pear") for number in range(3)]
    pd.DataFrame({"x": x, "y": x, "name": names}).to_csv("in.csv", index=False)
    run("hdbscan in.csv --min-cluster-size 3 --keep name")
    return visit()


def test_dragging_pans_and_the_wheel_zooms_around_the_pointer(two_clusters):
    page = two_clusters

    def centres():
        return np.array([dots(page, colour).mean(axis=0) for colour in (BLUE, ORANGE)])

    blue, orange = start = centres()
    assert blue[0] < orange[0]
    assert blue[1] > orange[1]
    page.mouse.move(*blue)
    page.evaluate("void (wheeled = new Promise(done => addEventListener('wheel', () => done())))")
    page.mouse.wheel(0, 300)
    page.evaluate("wheeled")
    np.testing.assert_allclose(centres(), [blue, (blue + orange) / 2], atol=2)
    page.mouse.down()
    page.mouse.move(*np.add(blue, (40, -30)), steps=3)
    page.mouse.up()
    np.testing.assert_allclose(centres() - (40, -30), [blue, (blue + orange) / 2], atol=2)
    expect(page.locator("#listed")).to_have_text("Clusters, largest first")
    page.get_by_role("button", name="Whole plot").click()
    np.testing.assert_array_equal(centres(), start)


def test_hovering_shows_a_row_and_a_click_lists_its_cluster(two_clusters):
    page = two_clusters
    tooltip, orange = page.get_by_role("tooltip"), dots(page, ORANGE).mean(axis=0)
    page.mouse.move(*np.add(orange, (6, -6)))
    expect(tooltip.locator("div")).to_have_text(
        ["row 6, cluster 1", "name: Pear-2", "x: 10.002", "y: 10.002"]
    )
    page.mouse.click(*orange)
    expect(page.locator("#listed")).to_have_text("cluster 1 (3 rows)")
    expect(page.get_by_role("listitem")).to_contain_text(["Pear-0", "Pear-1", "Pear-2"])
    assert len(dots(page, BLUE)) == 0

    page.mouse.click(*np.add(orange, (-100, 0)))
    expect(tooltip).to_be_hidden()
    page.get_by_role("button", name="cluster 0").click()
    expect(page.get_by_role("listitem")).to_contain_text(["apple-0", "apple-1", "apple-2"])


def test_a_search_lists_and_shows_the_rows_with_all_its_words(two_clusters):
    page = two_clusters
    for words, found in [("PEAR", 3), ("-1 pear", 1), (".*", 0)]:
        page.get_by_role("searchbox").fill(words)
        expect(page.get_by_role("listitem")).to_have_count(found)
        assert (len(dots(page, BLUE)), len(dots(page, ORANGE)) > 0) == (0, found > 0)
    page.keyboard.press("Escape")
    assert len(dots(page, BLUE)) > 0


@pytest.mark.parametrize("source", ["command", "python"])
def test_each_layer_of_topics_has_its_own_clusters_and_names(source, visit):
    X, truth = planted(8, 60)
    texts = [f"about subject{topic} {row}" for row, topic in enumerate(truth)]
    model = spanwood.Topics().fit(X)
    if source == "python":
        model.plot(keep=texts).save("page.html")
    else:
        pd.DataFrame({"text": texts, "embedding": list(X)}).to_parquet("in.parquet")
        run("topics in.parquet --keep text")
    page = visit()
    expect(page.locator("h1")).to_have_text("8 clusters")
    assert len(model.layers_) > 1
    for number, layer in enumerate(model.layers_):
        page.get_by_label("Layer").select_option(index=number)
        expect(page.get_by_role("listitem")).to_have_count(int(layer.max()) + 1)
        largest = np.bincount(layer).argmax()
        rows = np.flatnonzero(layer == largest)
        page.get_by_role("listitem").first.click()
        expect(page.locator("#listed")).to_contain_text(f"{largest}: subject{truth[rows[0]]}")
        expect(page.locator("#list .cell")).to_have_text([texts[row] for row in rows])
        first = rows[0] + (source == "command")
        expect(page.get_by_role("listitem").first).to_contain_text(f"row {first},")


def test_markup_stays_text(visit):
    table = pd.DataFrame({"<u>x</u>": [0, 1, 2, 50, 51, 52], MARKUP[0]: MARKUP + ["a b"] * 3})
    table.to_parquet("in.parquet")
    run("hdbscan in.parquet --min-cluster-size 3 --columns 1 --keep 2")
    page = visit()
    page.get_by_role("listitem").first.click()
    assert page.locator("#list .cell").all_text_contents()[::2] == MARKUP
    expect(page.get_by_role("listitem").first).to_contain_text(f"{MARKUP[0]}: ")
    expect(page.locator("#caption")).to_contain_text("Across: <u>x</u>.")
    page.get_by_role("searchbox").fill("пароль")
    page.get_by_role("listitem").hover()
    assert (page.title(), page.locator("script, img, b, u").count()) == ("2 clusters", 2)


def test_a_page_of_too_many_rows_says_that_it_shows_a_sample(visit):
    rng = np.random.default_rng(0)
    np.save("in.npy", rng.random((250_000, 2)) + np.tile([[0], [2]], (125_000, 1)))
    assert "it shows a sample of 200000 rows" in run("kmeans in.npy -k 2")
    page = visit()
    expect(page.locator("#caption")).to_contain_text("200000 points, a sample of 250000")
    expect(page.get_by_role("listitem")).to_contain_text(["125,000", "125,000"])
    assert 0.9 < len(dots(page, BLUE)) / len(dots(page, ORANGE)) < 1.1
    page.get_by_role("listitem").first.click()
    page.get_by_role("button", name="Show more").click()
    expect(page.get_by_role("listitem")).to_have_count(400)


def test_a_page_of_only_noise_lists_it(visit):
    spanwood.HDBSCAN(5, 2).fit([[0], [1], [2], [np.nan]]).plot().save("page.html")
    page = visit()
    page.get_by_role("button", name="noise").click()
    expect(page.locator("#listed")).to_have_text("noise (3 rows)")


def test_a_name_with_no_room_above_its_cluster_goes_below(visit):
    x = np.repeat([0, 1, 30], 20) + np.tile(np.arange(20), 3) / 1000
    pd.DataFrame(
        {"x": x, "y": 0 * x, "text": [f"on {'abc'[row // 20] * 9} {row}" for row in range(60)]}
    ).to_csv("in.csv", index=False)
    run("hdbscan in.csv --min-cluster-size 15 --keep text")
    page = visit()
    # Each name starts with a bar of its colour, which is taller than any dot.
    assert all(np.ptp(dots(page, colour)[:, 1]) > 18 for colour in (BLUE, ORANGE))
