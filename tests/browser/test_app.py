import io
import re
from urllib.parse import urlencode

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from benchmarks.serving import point_at, running_app, wait_until_drawn
from flowcore.core.paths import ASSETS
from flowcore.models import catalogue
from flowcore.ui import hosting
from tests.browser.person import GROUPS

# A first visit may have to download a model, and a photo is measured while other tests run.
expect.set_options(timeout=300_000)
HOSTILE = "<img src=x onerror=alert(1)> </script> $x$ =1+1 :smile: naïve 猫 🙂 is great"


def says(page, text, where="[data-testid=stMain]", wait=True):
    expect(page.locator(where).filter(has_text=text).first).to_be_visible()
    if wait:
        wait_until_drawn(page)


def tab(page, name):
    page.get_by_role("tab", name=GROUPS.get(name, name)).click()
    if name in GROUPS:
        page.get_by_role("radio", name=name).click()


def press(page, name):
    page.get_by_role("button", name=name).click()


def plot(page, key):
    return page.locator(f".st-key-{key} .js-plotly-plot")


def type_text(page, text):
    page.get_by_role("textbox", name="Text").fill(text)
    page.keyboard.press("Control+Enter")


def download(page, name):
    with page.expect_download() as started:
        press(page, name)
    return started.value.path()


def upload(page, name, data):
    page.locator("input[type=file]").set_input_files(
        {"name": name, "mimeType": "application/octet-stream", "buffer": data}
    )


@pytest.fixture(scope="module")
def offline_server(browser, tmp_path_factory):
    """A fresh server with no model and no network, which loads only its list."""
    empty = str(tmp_path_factory.mktemp("no-models"))
    with running_app(
        HF_HOME=empty, HF_HUB_CACHE=empty, HF_HUB_OFFLINE="1", **{hosting.CLOSED_VARIABLE: "1"}
    ) as app:
        yield app.url


def test_a_deep_link_on_a_fresh_server_and_no_network(visit, offline_server):
    page = visit("text?text=Kept+as+typed", offline_server)
    says(page, "HF_HUB_OFFLINE forbids", "[role=alert]")
    expect(page.get_by_role("textbox", name="Text")).to_have_value("Kept as typed")
    expect(page.get_by_role("link", name="Learn")).to_be_visible()
    expect(page.get_by_test_id("stSidebar")).to_have_count(0)


def test_a_shared_server_loads_only_its_list(visit, offline_server):
    says(
        visit("text?model=FacebookAI/roberta-base", offline_server),
        "only the models in its list",
        "[role=alert]",
    )


def test_one_click_to_a_result_then_a_token_and_a_cell(visit):
    page = visit("/")
    press(page, "Try your own text")
    says(page, "Without “wonderful”", ".flow-lead")
    page.locator(".st-key-beside [data-at]", has_text="acting").first.click()
    says(page, "Flow into “acting”")
    tab(page, "Token to token")
    says(page, "What each column hands")
    page.get_by_role("radio", name="Attention flow").click()
    says(page, "rows differ by")
    point_at(page, plot(page, "matrix-flow"), 1.5 / 13, 2.5 / 13)()
    says(page, re.compile("From “thin”, .* reaches “plot”"))
    expect(plot(page, "sankey").locator(".js-fill").first).to_be_attached()


def test_the_quick_estimate_is_replaced_with_no_click_and_no_jump(visit):
    page = visit("text")
    says(page, "Without “wonderful”", ".flow-lead")
    # The estimate can be gone within a second, so the page itself notes what it showed, and where.
    page.evaluate("""() => {
        window.seen = [];
        const place = (selector) => document.querySelector(selector)?.getBoundingClientRect().top;
        const note = () => {
            const text = document.querySelector(".st-key-result")?.textContent ?? "";
            if (text.includes("worst")) {
                const places = [place("[role=tablist]"), place(".st-key-beside")];
                seen.push([text.includes("(quick estimate)"), ...places]);
            }
            requestAnimationFrame(note);
        };
        note();
    }""")
    type_text(page, "This is the worst film I have ever seen.")
    says(page, "Without “worst”, NEGATIVE falls from over 99.9% to under 0.1%.", ".flow-lead")
    page.wait_for_function("!seen.at(-1)[0]")
    seen = page.evaluate("seen")
    assert seen[0][0] and len({tuple(places) for _, *places in seen}) == 1


def test_back_restores_the_view_and_home_opens_its_own_example(visit):
    page = visit("text")
    says(page, "POSITIVE", ".flow-headline")
    type_text(page, "Awful.")
    says(page, "NEGATIVE", ".flow-headline")
    page.go_back()
    says(page, "POSITIVE", ".flow-headline")
    page.go_forward()
    says(page, "NEGATIVE", ".flow-headline")
    page.get_by_role("link", name="Home").click()
    press(page, "Try your own text")
    says(page, "Without “wonderful”", ".flow-lead")


def test_what_if_heads_and_the_trust_check(visit):
    page = visit("text?tab=What+if")
    page.locator("[data-at]", has_text="wonderful").click()
    says(page, "with 1 of 13 tokens removed")
    tab(page, "Heads")
    says(page, "Click a head")
    point_at(page, plot(page, "heads"), 2.5 / 12, 4.5 / 6)()
    says(page, "Layer 2, head 3:")
    tab(page, "Can I trust this?")
    press(page, "Run the check")
    says(page, "Evidence holds up on this input")


def test_bad_input_gets_a_sentence_and_keeps_what_was_typed(visit):
    page = visit("text")
    says(page, "POSITIVE")
    for text, reason in ((" ", "is empty"), ("word " * 600, "the limit for")):
        type_text(page, text)
        says(page, reason, "[role=alert]")
        expect(page.get_by_role("textbox", name="Text")).to_have_value(text)


def test_a_link_restores_everything_and_never_starts_a_strange_download(visit):
    asked = {
        "text": HOSTILE,
        "label": "NEGATIVE",
        "target": 2,
        "layers": "2-4",
        "threshold": 0.02,
        "tab": "Present and share",
    }
    first = visit(f"text?{urlencode(asked)}")
    says(first, "layers 2 to 4")
    second = visit(first.locator("code").inner_text())
    says(second, "“NEGATIVE” gets", ".flow-headline")
    says(second, re.compile("Flow into “im” · layers 2 to 4.*threshold 0.02"))
    tab(second, "All scores")
    expect(second.locator(".flow-large .flow-text")).to_have_text(HOSTILE)
    expect(second.locator("img[src=x]")).to_have_count(0)
    says(visit("text?model=some/stranger"), "Download and run it")


def test_a_patch_an_upload_and_a_figure_export(visit):
    page = visit("image")
    says(page, "from region A (upper right) to the answer", ".flow-bar")
    tab(page, "All scores")
    says(page, "Click a patch")
    point_at(page, plot(page, "evidence"), 3.5 / 14, 5.5 / 14)()
    says(page, "Flow into a patch at the left")
    plot(page, "rollout").hover()
    with page.expect_download() as started:
        plot(page, "rollout").get_by_role("button", name="PNG").click()
    assert Image.open(started.value.path()).size == (1920, 1080)
    tab(page, "Overview")
    says(page, "main hand-over", ".flow-bar")
    press(page, "Your own photo")
    upload(page, "notes.jpg", b"not a picture")
    says(page, "is not a readable", "[role=alert]")
    upload(page, "mine.jpg", (ASSETS / "photos" / "cat.jpg").read_bytes())
    says(page, "Showing mine.jpg", wait=False)
    says(page, "Egyptian cat", ".flow-headline", wait=False)  # leaving stops the measuring


def test_presenting_the_report_offline_and_reopening_a_saved_file(visit, offline_server, tmp_path):
    page = visit(f"text?{urlencode({'text': HOSTILE, 'tab': 'Can I trust this?'})}")
    press(page, "Run the check")
    says(page, "rank correlation")
    tab(page, "Present and share")
    page.get_by_role("textbox", name="What drove it").fill("In <b>my</b> words")
    page.keyboard.press("Control+Enter")
    wait_until_drawn(page)
    page.get_by_role("button", name="Present").first.click()
    for message in (
        "What the model said",
        "In <b>my</b> words",
        "The route through the layers",
        "What happens without it",
        "How far to trust it",
    ):
        says(page, message, ".flow-kicker, .flow-headline")
        expect(page.get_by_role("textbox")).to_have_count(0)
        page.keyboard.press("ArrowRight")
    page.keyboard.press("Escape")
    says(page, "The report works offline")
    saved = download(page, "Saved file").read_bytes()
    (tmp_path / "report.html").write_bytes(download(page, "HTML report").read_bytes())

    report = visit((tmp_path / "report.html").as_uri())
    requests = []
    report.context.set_offline(True)
    report.on("request", lambda request: requests.append(request.url))
    report.reload()
    report.get_by_role("button", name="Rollout").first.click()
    expect(report.locator(".tabs > div:not([hidden]) .main-svg").first).to_be_visible()
    expect(report.locator(".flow-text").first).to_have_text(HOSTILE)
    expect(report.locator("footer")).to_contain_text(re.compile(f"{catalogue.SST2}, revision [0-9a-f]{{40}}"))
    with report.expect_download() as started:
        report.get_by_role("button", name="SVG").first.dispatch_event("click")
    assert started.value.path().read_text().startswith("<svg")
    assert all(url.startswith(("file:", "blob:", "data:")) for url in requests)

    files = visit("files", offline_server)
    says(files, "this is a saved example")
    upload(files, "mine.flowcore", saved)
    says(files, "is great", ".flow-text")
    files.locator(".st-key-beside [data-at]", has_text="great").first.click()
    says(files, "Flow into “great”")
    tab(files, "Can I trust this?")
    says(files, "rank correlation")
    upload(files, "cut.flowcore", saved[:-200])
    says(files, "damaged", "[role=alert]")
    own = io.BytesIO()
    np.save(own, np.full((2, 1, 3, 3), 1 / 3))
    upload(files, "own.npy", own.getvalue())
    says(files, "The attention came without gradients")


def test_a_generated_token_and_the_way_into_circuits(visit):
    page = visit(f"generate?{urlencode({'generate': 8, 'text': 'The capital of France is'})}")
    page.locator("[class*=st-key-click-step] [data-at='1']").click()
    says(page, "Generated token: “capital”", ".flow-headline")
    tab(page, "Whole answer")
    press(page, "Explain every token")
    says(page, "Each row is scaled")

    page = visit("generate?tab=Heads&layer=9&head=9")
    page.get_by_role("link", name="Open it in Circuits").click()
    says(page, "Head L10 H10 at")
    marker = plot(page, "circuit").locator(".scatterlayer .point").first
    marker.scroll_into_view_if_needed()
    edge = marker.bounding_box()
    centre = edge["x"] + edge["width"] / 2, edge["y"] + edge["height"] / 2
    page.mouse.move(*centre)
    plot(page, "circuit").locator(".hovertext").wait_for()
    page.mouse.click(*centre)
    says(page, "random control")


def test_a_series_file_that_leaves_a_question_open(visit):
    page = visit("series")
    says(page, "at 2024-04-01", ".flow-headline")
    press(page, "Your own series")
    upload(
        page,
        "two.csv",
        ("date,a,b\n" + "".join(f"2024-01-{day:02},{day},{day % 3}\n" for day in range(1, 31))).encode(),
    )
    says(page, "Several columns hold numbers")
    page.keyboard.press("Escape")
    page.get_by_role("combobox", name="Column to read").click()
    page.get_by_role("option", name="b", exact=True).click()
    says(page, "at 2024-01-31", ".flow-headline")
    says(page, "Read 30 values of 'b', 1 day apart")


def test_compare_and_flowprune(visit):
    says(visit("compare"), "The largest difference is", ".flow-headline")
    page = visit("text?text=A+short+one")
    says(page, "Prediction")
    press(page, "Research")
    page.get_by_role("menuitem", name="FlowPrune").click()
    says(page, "Text page: 5 tokens")
    press(page, "Time it on igraph")
    says(page, "Pairs until it pays")


def test_a_lesson_needs_no_model(visit, offline_server):
    page = visit("learn?lesson=4", offline_server)
    page.get_by_role("button", name="5", exact=True).click()
    says(page, "That is the best single path")
    page.get_by_role("button", name="9", exact=True).click()
    says(page, "Right.")
    press(page, "Next step")
    says(page, "takes flow back")
