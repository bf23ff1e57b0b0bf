"""The app's pages. A model belongs to the page that lists its signature."""

from typing import NamedTuple

from flowcore.models import request
from flowcore.models.catalogue import ListedModel
from flowcore.models.request import Signature


class Page(NamedTuple):
    title: str
    signatures: tuple[Signature, ...] = ()
    in_menu: bool = True

    def fits(self, model: ListedModel) -> bool:
        return model.signature in self.signatures

    def takes(self, field: str) -> bool:
        return any(field in signature.takes for signature in self.signatures)


PAGES = {
    "home": Page("Home"),
    "text": Page("Text", (request.TEXT, request.TEXT_PAIR)),
    "image": Page("Image", (request.IMAGE,)),
    "generate": Page("Generate", (request.PROMPT, request.SOURCE_TEXT)),
    "vision": Page("Ask a photo", (request.IMAGE_AND_TEXT,)),
    "series": Page("Time series", (request.SERIES,)),
    "files": Page("Files"),
    "compare": Page("Compare"),
    "flowprune": Page("FlowPrune"),
    "circuits": Page("Circuits"),
    "learn": Page("Learn"),
    "glossary": Page("Glossary", in_menu=False),
}
"""By the name of the page's script in pages/, which is also its address."""

INPUT_PAGES = (*(name for name, page in PAGES.items() if page.signatures), "files")
