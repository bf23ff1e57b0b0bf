"""Someone at the app, over a slow network. A press takes a tenth of a second, and nothing is retried."""

import time
from urllib.parse import parse_qsl, urlsplit

from benchmarks.serving import SETTLED, point_at

PRESS_MS = 100
# Longer than the 200 ms for which Streamlit holds back a slider's value.
QUIET_SECONDS = 0.35
GROUPS = dict.fromkeys(("What if", "Routes", "Can I trust this?"), "Test it")
GROUPS |= dict.fromkeys(("Token to token", "All scores", "Whole answer", "Heads"), "Look inside")
MENUS = dict.fromkeys(
    ("Text", "Image", "Generate", "Sources", "Ask a photo", "Time series", "Data set", "Files"), "Explore"
)
MENUS |= dict.fromkeys(("Compare", "FlowPrune", "Circuits"), "Research")


class Person:
    def __init__(self, page, relay):
        self.page, self.relay = page, relay

    def wait(self):
        """Until the network is quiet and the page is finished."""
        started = time.monotonic()
        while True:
            self.page.wait_for_function(SETTLED)
            if time.monotonic() > max(started, self.relay.last_traffic) + QUIET_SECONDS:
                break
            self.page.wait_for_timeout(40)
        assert "Something went wrong" not in self.text()

    def open(self, path):
        self.page.goto(path if "://" in path else f"{self.relay.url}/{path}")
        self.wait()
        return self

    def reload(self):
        self.page.reload()
        self.wait()

    def back(self):
        self.page.go_back()
        self.wait()

    def click(self, thing, wait=True):
        thing.click(delay=PRESS_MS)
        if wait:
            self.wait()

    def button(self, name):
        buttons = self.page.get_by_role("button", name=name).or_(self.page.get_by_role("radio", name=name))
        return buttons.filter(visible=True).first

    def press(self, name):
        self.click(self.button(name))

    def tab(self, name):
        """A tab, or a view within one."""
        group = GROUPS.get(name, name)
        if self.page.get_by_role("tab", selected=True).inner_text() != group or group == name:
            self.click(self.page.get_by_role("tab", name=group))
        if group != name and self.view != name:
            self.press(name)

    @property
    def view(self):
        group = self.page.get_by_role("tab", selected=True).inner_text()
        switch = self.page.locator(".st-key-switch").get_by_role("radio", checked=True)
        return switch.inner_text() if group in GROUPS.values() else group

    def menu(self, title):
        if title in MENUS:
            self.page.get_by_role("navigation").get_by_role("button", name=MENUS[title]).click()
        self.click(
            self.page.get_by_role("menuitem" if title in MENUS else "link", name=title, exact=True).first
        )

    def key(self, name, times=1, gap_ms=60):
        for _ in range(times):
            self.page.keyboard.press(name)
            self.page.wait_for_timeout(gap_ms)
        self.wait()

    def box(self, label):
        return self.page.get_by_role("textbox", name=label, exact=True)

    def type(self, label, text):
        """It stays in the box, unsent, until the next action."""
        self.box(label).click()
        self.page.keyboard.press("Control+A")
        self.page.keyboard.press("Delete")
        self.page.keyboard.type(text)

    def dropdown(self, label):
        return self.page.get_by_role("combobox", name=label, exact=True)

    def choose(self, label, option):
        """By typing it, which also finds an option far down a long list, or enters a new one."""
        self.dropdown(label).click()
        self.page.keyboard.press("Control+A")
        self.page.keyboard.type(option)
        self.click(self.page.get_by_role("option", name=option).first)

    def slider(self, label):
        return self.page.get_by_test_id("stSlider").filter(has_text=label)

    def slider_value(self, label):
        return self.slider(label).get_by_test_id("stSliderThumbValue").all_inner_texts()

    def nudge(self, label, steps, gap_ms=60):
        self.slider(label).get_by_role("slider").last.focus()
        self.key("ArrowRight" if steps > 0 else "ArrowLeft", abs(steps), gap_ms)

    def toggle(self, label):
        self.click(self.page.get_by_text(label, exact=True))

    def words(self):
        return self.page.locator("[class*=st-key-click-target] .flow-text").first.locator("[data-at]")

    def plot(self, key):
        return self.page.locator(f".st-key-{key} .js-plotly-plot")

    def click_plot(self, key, x, y):
        point_at(self.page, self.plot(key), x, y)()
        self.wait()

    def upload(self, name, data):
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": data}
        self.page.locator("input[type=file]").set_input_files(file)
        self.wait()

    def download(self, name):
        with self.page.expect_download() as started:
            self.press(name)
        return started.value.path().read_bytes()

    def text(self, where="[data-testid=stMain]"):
        return " ".join(self.page.locator(where).all_inner_texts())

    @property
    def headline(self):
        return self.page.locator(".flow-headline").first.inner_text()

    @property
    def address(self):
        return dict(parse_qsl(urlsplit(self.page.url).query, keep_blank_values=True))
