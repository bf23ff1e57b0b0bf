"""The app's pages. A model belongs to the page that lists its signature."""

from typing import NamedTuple

from flowcore.models import request
from flowcore.models.catalogue import ListedModel
from flowcore.models.request import Signature

EXPLORE, RESEARCH = "Explore", "Research"


class Page(NamedTuple):
    title: str
    signatures: tuple[Signature, ...] = ()
    menu: str | None = ""
    """The menu that lists it. An empty name puts it in the bar itself, and None hides it."""
    guests: tuple[Signature, ...] = ()
    """Models that belong to another page, but can do without what this one lacks."""

    def fits(self, model: ListedModel) -> bool:
        return model.signature in (*self.signatures, *self.guests)

    def takes(self, field: str) -> bool:
        return any(field in signature.takes for signature in self.signatures)


PAGES = {
    "home": Page("Home"),
    "text": Page(
        "Text", (request.TEXT, request.TEXT_PAIR, request.TEXT_AND_LABELS, request.TEXTS_APART), EXPLORE
    ),
    "image": Page("Image", (request.IMAGE,), EXPLORE),
    "generate": Page("Generate", (request.PROMPT, request.SOURCE_TEXT), EXPLORE, (request.IMAGE_AND_TEXT,)),
    "sources": Page("Sources", menu=EXPLORE, guests=(request.PROMPT, request.IMAGE_AND_TEXT)),
    "vision": Page("Ask a photo", (request.IMAGE_AND_TEXT, request.IMAGE_AND_CAPTION), EXPLORE),
    "series": Page("Time series", (request.SERIES,), EXPLORE),
    "dataset": Page("Data set", menu=EXPLORE),
    "files": Page("Files", menu=EXPLORE),
    "compare": Page("Compare", menu=RESEARCH),
    "flowprune": Page("FlowPrune", menu=RESEARCH),
    "circuits": Page("Circuits", menu=RESEARCH),
    "learn": Page("Learn"),
    "glossary": Page("Glossary", menu=None),
}
"""By the name of the page's script in pages/, which is also its address."""

INPUT_PAGES = (*(name for name, page in PAGES.items() if page.signatures), "files")
