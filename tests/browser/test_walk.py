"""A seeded random walk over every page's controls. After each step the app must agree with `Expected`.

For a long walk: FLOWCORE_WALK=4,10,1 python3 start.py test tests/browser/test_walk.py
"""

import os
import random
from urllib.parse import urlencode

import flowcore
from flowcore.core.paths import ASSETS
from flowcore.figures import captions
from tests.browser.expected import INPUT_PAGES, PRIVATE, SETTINGS, TITLES, USUAL, Expected

# Times round all the pages, steps on each input page, and the seed.
ROUNDS, STEPS, SEED = map(int, os.getenv("FLOWCORE_WALK", "1,3,0").split(","))
WORDS = ("red", "fox", "sat", "by", "old", "mill", "é", "<b>")
TABS = ("Overview", "Routes", "Token to token", "Heads", "What if", "Can I trust this?", "Present and share")
TABS += ("All scores",)
THRESHOLDS = (0.0, 1e-6, 1e-4, 0.001, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1)
RATES = (0.1, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.9, 1.0)
BOXES = {"text": "Text", "generate": "Prompt", "vision": "Question", "compare": "Text A"}
EXAMPLES = {
    "image": {"Coffee": "coffee", "Astronaut": "astronaut", "Rocket": "rocket"},
    "series": {"Monthly sales": "sales", "Sensor with a jump": "sensor"},
}
MODELS = {"text": ("bert-classifier", "bert-regression"), "generate": ("gpt2", "t5")}


class Walk:
    """Each `do_` step acts as a person would and tells the model, or returns False if it does not apply."""

    def __init__(self, me, expected, names):
        self.me, self.expected, self.names, self.rng = me, expected, names, random.Random(SEED)
        self.written, self.tour = {}, []

    def __getattr__(self, name):
        return getattr(self.expected, name)

    def step(self):
        while True:
            name = self.rng.choice([name for name in dir(Walk) if name.startswith("do_")])
            if getattr(self, name)() is not False:
                return name

    def check(self):
        me, now = self.me, self.now
        assert {
            name: one for name, one in me.address.items() if name not in {"kept", *PRIVATE}
        } == self.address()
        assert not me.page.get_by_role("alert").count()
        if self.page in BOXES:
            assert (
                me.box(BOXES[self.page]).input_value() == now["text"]
                and now["text"] not in me.address.values()
            )
        if headline := self.headline():
            assert me.headline == headline
        if self.page in INPUT_PAGES:
            result = self.result()
            assert me.text(".st-key-finding").strip() == captions.drivers(result, result.methods[0])
            assert me.view == now["tab"]
            if now["tab"] == "Present and share":
                assert me.box("What the model said").input_value() == self.written.get(
                    self.subject(), headline
                )

    def subject(self):
        inputs = (self.now.get(name) for name in ("model", "text", "sample", "upload", "generate", "step"))
        return self.page, *inputs, self.result().answer.label

    def sentence(self):
        return " ".join(self.rng.sample(WORDS, 3))

    def move(self, label, name, stops):
        at, steps = stops.index(self.now[name]), self.rng.choice([-3, -1, 1, 2, 5])
        self.me.nudge(label, steps, self.rng.choice([30, 120, 230]))
        self.change(**{name: stops[min(max(at + steps, 0), len(stops) - 1)]})

    def next_page(self):
        """Every page in turn, in a new order each time round."""
        self.tour = self.tour or self.rng.sample(list(TITLES), len(TITLES))
        if (page := self.tour.pop()) != self.page:
            self.me.menu(TITLES[page])
            self.go_to(page)
        return "next_page"

    def open_tab(self, *tabs):
        if self.now["tab"] not in tabs:
            self.me.tab(tab := self.rng.choice(tabs))
            self.change(tab=tab)

    def do_reload(self):
        if self.rng.random() < 0.5:  # It applies everywhere, and would crowd out the rest.
            return False
        self.me.reload()
        if self.page not in (*INPUT_PAGES, "flowprune"):
            self.expected.input_page = "text"

    def do_and_go_back(self):
        before, address = self.snapshot(), self.me.page.url
        if self.rng.choice([self.do_tab, self.do_type, self.do_example])() is False:
            return False
        if self.me.page.url != address:
            self.me.back()
            if self.me.page.url != address:  # a view within another tab takes two presses
                self.me.back()
            self.return_to(before)

    def do_tab(self):
        if self.page not in INPUT_PAGES:
            return False
        self.me.tab(tab := self.rng.choice(TABS))
        self.change(tab=tab)

    def do_type(self):
        if self.page not in BOXES:
            return False
        self.me.type(BOXES[self.page], text := self.sentence())
        self.change(text=text)
        if self.page == "compare" or self.rng.random() < 0.5:
            return self.me.press("Compare" if self.page == "compare" else "Explain")
        self.do_tab()

    def do_example(self):
        if self.page not in EXAMPLES:
            return False
        name, sample = self.rng.choice(list(EXAMPLES[self.page].items()))
        self.me.press(name)
        self.change(sample=sample, upload=None, label="", step=0)

    def do_model(self):
        if self.page not in MODELS:
            return False
        self.me.choose("Model", model := self.names[self.rng.choice(MODELS[self.page])])
        self.change(model=model)

    def do_length(self):
        if self.page not in ("generate", "vision"):
            return False
        self.me.choose("Write", f"Write {(count := self.rng.choice([8, 16]))} tokens")
        self.change(generate=count)

    def do_upload(self):
        if self.page not in ("image", "vision"):
            return False
        photo = (ASSETS / "photos" / f"{self.rng.choice(['cat', 'rocket'])}.jpg").read_bytes()
        self.me.press("Your own photo")
        self.me.upload("mine.jpg", photo)
        self.me.key("Escape")
        self.change(upload=photo)

    def do_settings(self):
        if self.page not in INPUT_PAGES:
            return False
        me, now, last = self.me, self.now, self.result().record.layers
        me.press("Layers and threshold")
        assert me.slider_value("Threshold") == [f"{now['threshold']:g}"]
        assert me.slider_value("Layers retained") == [f"{now['retain']:.0%}"]
        match self.rng.choice(["look", "threshold", "retain", "heads", "residual", "layers"]):
            case "threshold":
                self.move("Threshold", "threshold", THRESHOLDS)
            case "retain":
                self.move("Layers retained", "retain", RATES)
            case "heads":
                me.choose("Heads", f"Head {(head := self.rng.choice('12'))} alone")
                self.change(heads=head)
            case "residual":
                me.toggle("Residual connections")
                self.change(residual=not now["residual"])
            case "layers":
                me.page.get_by_test_id("stPopoverBody").get_by_test_id("stSlider").first.get_by_role(
                    "slider"
                ).last.focus()
                me.key("ArrowRight" if now["layers"] else "ArrowLeft")
                self.change(layers=() if now["layers"] else (1, last - 1))
        me.key("Escape")

    def do_display(self):
        if self.page not in INPUT_PAGES:
            return False
        self.me.press("Display")
        toggles = {
            "Show special tokens": "specials",
            "Smooth the overlay": "smooth",
            "Merge tokens into words": "words",
        }
        label = self.rng.choice(list(toggles))
        if self.me.page.get_by_text(label, exact=True).count():
            self.me.toggle(label)
            self.change(**{toggles[label]: not self.now[toggles[label]]})
        self.me.key("Escape")

    def do_ask(self):
        if self.page not in INPUT_PAGES:
            return False
        self.me.press("Ask why…")
        answer = self.result().answer
        if self.page == "series":
            self.me.choose("Explain", f"{(step := self.rng.randrange(1, 4)) + 1} steps ahead")
            self.change(step=step)
        elif self.page in ("text", "image") and answer.candidates:
            self.me.choose("Explain", label := self.rng.choice(answer.candidates)[0])
            self.change(label=label)
        self.me.key("Escape")

    def do_word(self):
        if self.page not in ("text", "generate", "files"):
            return False
        self.open_tab(*("Overview", "What if")[: 1 if self.page == "files" else 2])
        words = self.me.page.locator(".st-key-views .flow-text").first.locator("[data-at]:not(.special)")
        word = words.nth(self.rng.randrange(words.count()))
        positions = tuple(map(int, word.get_attribute("data-at").split(",")))
        self.me.click(word)
        if self.now["tab"] == "Overview":
            self.change(target=() if positions == self.now["target"] else positions)
        else:
            self.change(removed=tuple(sorted(set(self.now["removed"]) ^ set(positions))))

    def do_reset(self):
        if self.page not in INPUT_PAGES or all(self.now[name] == USUAL[name] for name in SETTINGS):
            return False
        self.me.press("Reset")
        self.change(**{name: USUAL[name] for name in SETTINGS})

    def do_caption(self):
        if self.page not in INPUT_PAGES:
            return False
        self.open_tab("Present and share")
        self.me.type("What the model said", caption := self.sentence())
        self.written[self.subject()] = caption
        assert flowcore.load(self.me.download("Saved file")).captions["answer"] == caption

    def do_what_only_this_page_has(self):
        me, now = self.me, self.now
        if self.page == "flowprune":
            self.move(
                *self.rng.choice(
                    [("Threshold", "prune_threshold", THRESHOLDS), ("Layers retained", "prune_retain", RATES)]
                )
            )
        elif self.page == "circuits":
            self.move("Strongest edges", "edges", range(5, 151))
        elif self.page == "learn":
            me.choose("Lesson", f"{(lesson := self.rng.randrange(1, 11))}. ")
            self.change(lesson=lesson)
        elif self.page == "compare":
            me.type("Text B", text := self.sentence())
            me.press("Rollout" if now["method"] != "rollout" else "Evidence")
            self.change(other_text=text, method="rollout" if now["method"] != "rollout" else "evidence")
        else:
            self.open_tab("Routes")
            me.press("Attention flow" if now["method"] != "flow" else "Evidence")
            self.change(method="flow" if now["method"] != "flow" else "evidence")


def test_a_random_walk_agrees_with_a_plain_model_and_the_library(person, tiny, tiny_names):
    names = tiny_names
    starts = {
        "text": {"model": names["bert-classifier"], "text": "a fine cat"},
        "image": {"model": names["vit"], "sample": "cat"},
        "generate": {"model": names["gpt2"], "text": "a cat"},
        "vision": {"model": names["llava"], "sample": "cat", "text": "a cat?", "generate": 8},
        "series": {"model": names["chronos"], "sample": "sales"},
        "compare": {"model": names["bert-classifier"], "text": "a cat", "other_text": "a dog"},
    }
    models = {title: tiny(name) for name, title in names.items()}
    expected = Expected(starts | {"files": {}, "circuits": {}, "learn": {}}, models.__getitem__)
    me = person("learn")
    for page in reversed(starts):
        me.open(f"{page}?{urlencode(starts[page])}")
    walk = Walk(me, expected, names)
    for _ in range(ROUNDS * len(TITLES)):
        print(walk.next_page(), expected.page)  # shown if a step fails
        walk.check()
        for _ in range(STEPS if expected.page in INPUT_PAGES else 2):
            print(walk.step(), me.address)
            walk.check()
