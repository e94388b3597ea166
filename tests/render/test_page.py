"""The report in real Chromium."""

import shutil

import pytest
import synthetic
from playwright.sync_api import sync_playwright

import pointpost as pp

NAMES = [*synthetic.AWKWARD, "a_name_with_no_break_" * 5]
RESULT = synthetic.comparison(
    NAMES,
    statuses={1: "infinite", 2: "unidentified"},
    findings=[pp.Finding("infinite", "warning", (), f"{NAMES[-2]} and {NAMES[-1]}")],
)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("Chromium is not installed: .ci/run installs it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens the page, and afterwards checks that it asked for nothing and logged nothing."""
    file = tmp_path / "report.html"
    pp.report(RESULT, RESULT.mle, synthetic.sweep(), path=file)
    events, pages = [], []

    def visit(width=1200, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        pages.append(page)
        page.on("request", lambda request: events.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda detail: events.append(str(detail)))
        page.goto(file.as_uri())
        return page

    yield visit
    for page in pages:
        page.close()
    assert set(events) == {file.as_uri()}


def column(page, position):
    rows = page.locator(".numbers").first.locator("tbody tr:visible")
    return rows.locator(f"> :nth-child({position})").all_text_contents()


def test_names_show_as_typed_with_scripts_off(visit):
    page = visit(java_script_enabled=False)
    assert column(page, 1) == RESULT.labels
    for figure in page.locator("figure").all()[:2]:
        assert all(label in figure.inner_text() for label in RESULT.labels)
    assert not page.locator("input").first.is_visible()


def test_sorting_by_keyboard_is_numeric_with_missing_values_last(visit):
    page = visit()
    page.get_by_role("button", name="MLE", exact=True).focus()
    page.keyboard.press("Enter")
    *numbers, infinite, missing = column(page, 2)
    assert list(map(float, numbers)) == sorted(map(float, numbers))
    assert (infinite, missing) == ("∞", "–")
    page.keyboard.press("Space")
    assert column(page, 2) == ["∞", *reversed(numbers), "–"]
    assert page.locator("[aria-sort=descending]").text_content() == "MLE"


def test_filtering_by_name_and_status(visit):
    page = visit()
    for wanted, labels in (
        ("北", ["beta[北京]"]),
        ("UNIDENT", ["beta[$x_1$]"]),
        ("", RESULT.labels),
    ):
        page.get_by_label("Filter rows").first.fill(wanted)
        assert column(page, 1) == labels
        assert page.get_by_role("status").first.text_content().startswith(f"{len(labels)} ")


@pytest.mark.parametrize(("width", "media"), [(375, "screen"), (680, "print")])
def test_nothing_overflows(visit, width, media):
    page = visit(width)
    page.emulate_media(media=media)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_dark_mode_is_dark_and_prints_light(visit):
    page = visit(color_scheme="dark")
    red = "+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]"
    assert page.evaluate(red) < 40
    page.emulate_media(media="print")
    assert page.evaluate(red) == 255


def test_every_drawing_has_a_text_alternative(visit):
    page = visit()
    described = "s => s.closest('[role=img][aria-label], [aria-hidden]') !== null"
    assert page.evaluate(f"[...document.querySelectorAll('svg')].every({described})")
    assert page.get_by_role("img", name="prior pull").count() >= 6


def test_a_marker_stands_at_its_value(visit):
    page = visit()
    forest = page.locator(".forest").first

    def centre(element):
        box = element.bounding_box()
        return box["x"] + box["width"] / 2

    zero, two = (centre(forest.locator(".ticks").get_by_text(t, exact=True)) for t in "02")
    row = RESULT.summary().loc["beta[北京]"]
    marker = centre(forest.locator(".row", has_text="北京").locator(".mle.marker"))
    assert 2 * (marker - zero) / (two - zero) == pytest.approx(
        (row["mle"] - row["mean"]) / row["sd"], abs=0.02
    )
