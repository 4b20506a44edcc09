"""The real pages, in Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from connectors.web.report import report_html
from connectors.web.server import serving
from tests.operators.rig import HOSTILE, an_alert, http_stub, program

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
TIMES = [f"2027-01-04T00:0{minute}:00Z" for minute in range(3)]
PICTURES = {
    ".range": {"evidence": [{"field": HOSTILE, "actual": 9400, "expected": [12, 310]}]},
    ".band": {
        "series": {
            "time": TIMES,
            "actual": [5, None, 90],
            "low": [None, 1, 2],
            "high": [None, 9, 9],
        }
    },
    ".ring": {"nodes": ["a", HOSTILE], "edges": [{"from": "a", "to": HOSTILE, "count": 3}]},
    ".texts": {
        "evidence": [{"field": "memo", "actual": HOSTILE}],
        "neighbours": [{"item": HOSTILE, "distance": 0.5}],
    },
}
SHOWN = {"entity": HOSTILE, "summary": HOSTILE, "runbook": "javascript:window.hacked=1"}
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        chromium = program("chromium", "chromium-browser", "google-chrome")
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """Fails the test if a script fails, or if anything is asked of another machine."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    local = ("http://127.0.0.1:", "file:")
    page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield page
    assert page.evaluate("window.hacked") is None
    page.close()
    assert not faults


def test_see_an_incident_move_the_threshold_watch_the_alerts_change_and_undo(rig, url, page):
    page.goto(url)
    expect(page.locator("h1")).to_have_text("All quiet")
    rig.tell(mild=4, grave=9)
    page.get_by_text("grave is odd").click()
    page.get_by_role("link", name="Threshold…").click()
    expect(page.locator(".tally")).to_have_text("1 incident")

    page.locator(".handle rect").hover()
    page.mouse.down()
    page.mouse.move(500, page.locator("circle.faint").bounding_box()["y"] + 25, steps=3)
    page.mouse.up()
    expect(page.locator(".tally")).to_have_text("2 incidents")
    expect(page.locator(".row", has=page.locator(".badge.new"))).to_contain_text("mild")
    page.get_by_label("Why").fill("missed one")
    page.get_by_label("Your name").fill("ops")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".row", has_text="missed one")).to_contain_text("ops")
    rig.tell(second=4)
    expect(page.get_by_text("second is odd")).to_be_visible()

    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_text("In force: 6", exact=True)).to_be_visible()
    assert not rig.tell(third=4)


def test_a_threshold_can_be_set_by_keyboard_alone(rig, url, page):
    rig.tell(a=7)
    page.goto(f"{url}/#/monitors/pay")
    expect(page.locator(".tally")).to_have_text("1 incident")
    page.get_by_role("link", name="Silence…").focus()
    for key in ("Tab", "PageUp", "ArrowUp"):
        page.keyboard.press(key)
    expect(page.locator(".tally")).to_have_text("0 incidents")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("In force: 7.1")).to_be_visible()
    page.keyboard.type("often")
    expect(page.locator(".outcome")).to_contain_text("not a threshold")


def test_feedback_silence_and_why_no_alert(rig, url, page):
    (alert,) = rig.tell(db1=9)
    page.goto(f"{url}/#/incidents/{alert['incident']}")
    page.get_by_role("button", name="This was normal").click()
    expect(page.locator(".facts")).to_contain_text("marked normal")
    page.get_by_role("link", name="Silence…").click()
    page.get_by_label("When").select_option("schedule")
    page.get_by_label("mon", exact=True).check()
    page.get_by_label("Time zone").fill("UTC")
    page.get_by_role("button", name="Silence").click()
    expect(page.get_by_text("mon all day UTC, not learned")).to_be_visible()
    assert not rig.tell(db1=9)
    page.get_by_role("link", name="db1").click()
    expect(page.get_by_text("a silence covered it")).to_be_visible()


def test_every_page_fits_a_phone_and_shows_markup_as_text(rig, url, page):
    page.set_viewport_size({"width": 360, "height": 700})
    rig.alerts += [an_alert(at, **SHOWN, **keys) for at, keys in enumerate(PICTURES.values())]
    pages = {f"incidents/i{at}": picture for at, picture in enumerate(PICTURES)}
    pages |= {"": ".monitor", "monitors/pay": ".handle", "incidents": "form", "changes": ".empty"}
    for path, picture in pages.items():
        page.goto(f"{url}/#/{path}")
        page.locator(picture).first.wait_for(state="attached")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.locator("main img, a[href^=javascript]").count() == 0
        assert path == "changes" or "<img src=x" in page.locator("main").inner_text()


def test_the_theme_follows_the_system_until_it_is_chosen(url, page):
    def brightness():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0])

    page.emulate_media(color_scheme="dark")
    page.goto(url)
    assert brightness() < 50
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    assert brightness() > 200


def test_the_console_asks_for_the_token(rig, page):
    with serving(rig, "127.0.0.1:0", "s3cret") as url:
        page.goto(url)
        for token, sign in (("wrong", "That is not the token."), ("s3cret", "All quiet")):
            page.get_by_label("Token", exact=True).fill(token)
            page.keyboard.press("Enter")
            expect(page.get_by_text(sign)).to_be_visible()
    expect(page.locator("#link")).to_have_text("offline")


def test_another_page_cannot_change_a_threshold(rig, url, api, page):
    api.put("/monitors/pay/threshold", json={"value": 5})
    script = """async (path) => {
        await fetch(path + "/undo", {method: "POST", mode: "no-cors"});
        const headers = {"Content-Type": "application/json"};
        await fetch(path, {method: "PUT", headers, body: '{"value": 99}'}).catch(() => null);
    }"""
    with http_stub(lambda _: (200, "<p>Another site")) as other:
        page.goto(other)
        page.evaluate(script, f"{url}/api/monitors/pay/threshold")
    assert rig.controls("pay").threshold().text == "5"


def test_the_report_is_one_file_with_the_same_pictures(rig, page, tmp_path):
    alerts = [an_alert(at, **SHOWN, **keys) for at, keys in enumerate(PICTURES.values())]
    path = tmp_path / "report.html"
    path.write_text(report_html(alerts, rig.statuses()), encoding="utf-8")
    page.goto(path.as_uri())
    expect(page.locator("h1")).to_have_text("4 incidents")
    for picture in PICTURES:
        expect(page.locator(picture)).to_have_count(1)
    assert page.locator("img").count() == 0
