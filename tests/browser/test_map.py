"""The flow map under a pointer, on a projector, on a phone and in a deck."""

import itertools

import pytest
from playwright.sync_api import expect

import flowcore
from benchmarks.serving import point_at_lane, wait_until_drawn
from flowcore.core.paths import ASSETS

BOXES = "(all) => all.map((one) => one.getBoundingClientRect().toJSON())"
# The page's own messages. The relay also sees pings, and idle connections being closed.
COUNT_MESSAGES = """() => {
    const send = WebSocket.prototype.send;
    window.sent = 0;
    WebSocket.prototype.send = function (message) { window.sent++; return send.call(this, message); };
}"""


def lit(plot):
    return plot.locator(".trace.lit .js-fill").evaluate_all("(all) => all.map((one) => one.style.fill)")


def test_home_s_map_lights_up_and_plays_with_no_trip_to_the_server(person):
    me = person("")
    plot, requests = me.plot("map"), []
    me.page.on("request", lambda request: requests.append(request.url))
    me.page.evaluate(COUNT_MESSAGES)
    point_at_lane(me.page, plot, "thin")
    assert set(lit(plot)) == {"rgb(230, 120, 10)"} and "“thin” gives evidence against" in me.text(".flow-bar")
    me.page.locator("[data-at]", has_text="wonderful").hover()
    assert set(lit(plot)) == {"rgb(30, 125, 215)"}
    me.page.locator(".flow-headline").hover()
    assert not lit(plot)
    plot.get_by_role("button", name="Play").click()
    assert "In layer 5, “wonderful” passes evidence for POSITIVE to the answer." in me.text(".flow-bar")
    assert not requests and me.page.evaluate("sent") == 0
    assert (
        me.page.locator("[class*=st-key-door] img").evaluate_all(
            "(all) => all.filter((one) => one.naturalWidth).length"
        )
        == 10
    )
    me.menu("Learn")
    assert me.page.evaluate("sent") > 0


def test_the_first_screen_holds_it_all_and_a_click_on_a_band_cuts_it(person):
    me = person("text", text="The jokes are not funny, although the music is nice.")
    shown = me.page.locator(
        ".flow-headline, .st-key-finding, .flow-bar, .st-key-beside .flow-note"
    ).evaluate_all(BOXES)
    assert len(shown) == 4 and all(box["bottom"] <= 720 for box in shown)
    me.press("Attention flow")
    assert "minimum cut" in me.plot("map").text_content() and "bottleneck" in me.text(".flow-bar")
    me.press("Evidence")
    point_at_lane(me.page, me.plot("map"), "not")
    widest = me.plot("map").locator(".trace.lit .js-fill").first.bounding_box()
    label = me.plot("map").locator(".ytick", has_text="not").bounding_box()
    me.page.mouse.click(widest["x"] + 0.2 * widest["width"], label["y"] + label["height"] / 2 - 4)
    me.wait()
    assert me.view == "Routes" and me.dropdown("Connection").input_value().startswith("“not” → the answer")
    me.press("Cut the whole minimum cut")
    assert "further than any of those" in me.text() and "connections cut" in me.text()
    me.choose("From", "From “although”")
    assert "cut" not in me.address and "connections cut" not in me.text()


def test_a_deck_across_pages_is_presented_with_a_clicker_saved_and_opened_again(person, tiny_names):
    me = person("text", model=tiny_names["bert-classifier"], text="a fine cat", tab="Present and share")
    me.press("Add to the deck")
    me.type("What the model said", "First line\nSecond line")
    me.press("Explain")
    me.open(f"series?model={tiny_names['chronos']}&tab=Present+and+share")
    me.press("Add to the deck")
    me.type("Title of the deck", "Two cases")
    saved = me.download("Saved deck")
    me.press("Present the deck")
    assert me.headline == "First line\nSecond line"
    me.key("PageDown", times=4, gap_ms=400)
    me.reload()
    assert me.headline.startswith("Forecast") and "Example 2 of 2" in me.text(".flow-counter")
    me.key("PageUp")
    assert me.headline.startswith("Without")

    other = person("files")
    other.upload("talk.flowdeck", saved)
    other.choose("Example", "2. Forecast")
    assert other.headline.startswith("Forecast") and flowcore.load_deck(saved).title == "Two cases"
    other.press("Present the deck")
    assert other.headline == "First line\nSecond line"


@pytest.mark.parametrize("where", ["report", "notebook"])
def test_the_map_lives_offline(visit, tmp_path, where):
    result = flowcore.load(ASSETS / "negation.flowcore")
    html = result.to_html() if where == "report" else f"<meta charset=utf-8>{result.map()._repr_html_()}"
    (tmp_path / "page.html").write_text(html, encoding="utf-8")
    page = visit("")
    page.context.set_offline(True)
    page.goto((tmp_path / "page.html").as_uri())
    frame = page if where == "report" else page.frame_locator("iframe")
    plot = frame.locator("[data-flow-linked] .js-plotly-plot").filter(visible=True)
    expect(plot.locator(".flow-bar")).to_contain_text("“bad” passes to “not”")
    point_at_lane(page, plot, "bad")
    expect(plot.locator(".flow-bar")).to_contain_text("to “not” in layer 4, then to the answer")
    frame.get_by_role("button", name="Rollout").first.click()
    plot.get_by_role("button", name="Play").click()
    expect(plot.locator(".flow-bar")).to_contain_text("passes attention")


def test_on_a_phone_no_label_of_the_map_overprints_or_is_cut_off(visit, server):
    page = visit("")
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{server}/files")
    wait_until_drawn(page)
    page.wait_for_function("document.querySelector('.js-plotly-plot').layout.margin.r < 100")
    boxes = page.locator(".st-key-map :is(.xtick, .ytick, .annotation) text").evaluate_all(BOXES)
    assert len(boxes) > 10 and all(box["left"] >= 0 and box["right"] <= 390 for box in boxes)
    for one, other in itertools.combinations(boxes, 2):
        across, down = (
            min(one[end], other[end]) - max(one[start], other[start])
            for start, end in (("left", "right"), ("top", "bottom"))
        )
        assert across <= 0 or down <= 3
