"""A plain model of what each page's choices should be, and of what the library says for them.

It shares no code with the app's state.
"""

import copy
import functools
import io

import flowcore
from flowcore.analysis.comparison import compare
from flowcore.analysis.pruning import PruningStudy
from flowcore.core.paths import ASSETS
from flowcore.figures import captions
from flowcore.ui.examples import sample_series

INPUT_PAGES = {"text": "Text", "image": "Image", "generate": "Generate", "vision": "Ask a photo"}
INPUT_PAGES |= {"series": "Time series", "files": "Files"}
TITLES = INPUT_PAGES | {
    "compare": "Compare",
    "flowprune": "FlowPrune",
    "circuits": "Circuits",
    "learn": "Learn",
}
PRIVATE = {"text", "other_text", "label", "upload", "captions", "model", "other_model", "sample"}
USUAL = {"threshold": 1e-6, "retain": 1.0, "heads": "mean", "residual": True, "layers": (), "target": ()}
USUAL |= {"words": True, "specials": False, "smooth": True, "opacity": 0.8, "tab": "Overview", "method": ""}
USUAL |= {"label": "", "step": 0, "generate": 0, "upload": None, "removed": (), "layer": -1, "head": -1}
USUAL |= {"prune_threshold": 1e-6, "prune_retain": 0.5, "edges": 25, "lesson": 1, "vary": "Two texts"}
SETTINGS = ("threshold", "retain", "heads", "residual", "layers", "target")
CLEARS = dict.fromkeys(("text", "sample", "upload", "generate"), ("label", "step", "target", "removed"))
CLEARS |= {
    "step": ("label", "target", "removed"),
    "model": (*CLEARS["text"], "heads", "layers", "layer", "head"),
}


class Expected:
    def __init__(self, starts, load):
        self.pages = {page: USUAL | start for page, start in starts.items()}
        self.page = self.input_page = "text"
        self.load = load

    @property
    def now(self):
        return self.pages[self.input_page if self.page == "flowprune" else self.page]

    def change(self, **changes):
        for name, value in changes.items():
            if self.now.get(name) != value:
                self.now.update({other: USUAL[other] for other in CLEARS.get(name, ())})
        self.now.update(changes)

    def go_to(self, page):
        self.page, self.input_page = page, page if page in INPUT_PAGES else self.input_page

    def snapshot(self):
        return self.page, self.input_page, copy.copy(self.now)

    def return_to(self, snapshot):
        self.page, self.input_page, choices = snapshot
        self.now.update(choices)

    def address(self):
        """Every choice that is neither private nor at its default."""
        changed = {name: one for name, one in self.now.items() if name not in PRIVATE and one != USUAL[name]}
        plain = {name: int(one) if isinstance(one, bool) else one for name, one in changed.items()}
        found = {
            name: "-".join(map(str, one)) if isinstance(one, tuple) else str(one)
            for name, one in plain.items()
        }
        return found | ({"of": self.input_page} if self.page == "flowprune" else {})

    def result(self):
        now = self.now
        given = tuple(
            now.get(name) for name in ("model", "text", "sample", "upload", "generate", "label", "step")
        )
        found = _explained(self.load, self.input_page, *given).displayed(
            words=now["words"], specials=now["specials"]
        )
        return found.view(
            **{name: now[name] for name in ("threshold", "retain", "residual")},
            target=now["target"] or None,
            heads=int(now["heads"]) - 1 if now["heads"].isdecimal() else now["heads"],
            layers=(now["layers"][0] - 1, now["layers"][1]) if now["layers"] else None,
        )

    def headline(self):
        now = self.now
        if self.page == "compare":
            first = flowcore.explain(self.load(now["model"]), now["text"])
            second = flowcore.explain(self.load(now["model"]), now["other_text"], label=first.answer.label)
            return captions.largest_change(compare(first, second, now["method"] or "evidence"))
        if self.page == "flowprune":
            return captions.pruning_effect(
                PruningStudy(self.result()), now["prune_threshold"], now["prune_retain"]
            )
        return captions.headline(self.result()) if self.page in INPUT_PAGES else None


@functools.lru_cache(maxsize=64)
def _explained(load, page, model, text, sample, upload, generate, label, step):
    if page == "files":
        return flowcore.load(ASSETS / "review.flowcore")
    given = {"text": text, "generate": generate or None, "label": label or None, "step": step}
    if page == "series":
        given["series"] = sample_series(sample)
    elif sample:
        given["image"] = io.BytesIO(upload) if upload else ASSETS / "photos" / f"{sample}.jpg"
    return flowcore.explain(load(model), **given)
