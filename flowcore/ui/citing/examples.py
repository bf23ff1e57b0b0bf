"""The Sources page's examples. The places in them are made up, so that no model can know the answers."""

from dataclasses import dataclass
from typing import Any

from flowcore.inputs.documents import Document


@dataclass(frozen=True)
class Shelf:
    """The files that a person has added. It is no tuple, since an address would spell that out."""

    documents: tuple[Document, ...] = ()


GUIDE = (
    "The Harbour Museum stands at the end of the old pier. It opened in 1962, in a former salt warehouse. "
    "The collection has over 4,000 objects, from ship models to sailors' letters.\n\n"
    "The museum is open from Tuesday to Sunday. An adult ticket costs 12 euros. Children under ten come in "
    "for free. Guided tours start at the main desk every hour.\n\n"
    "The café on the roof serves fish soup and apple cake. Dogs must wait outside."
)
POLICIES = Shelf(
    (
        Document(
            "Travel policy",
            "Book trains through the office. Flights need a manager's approval. A hotel may cost up to 140 "
            "euros a night.",
        ),
        Document(
            "Leave policy",
            "Staff get 28 days of holiday each year. Ask for leave two weeks ahead. Unused days expire in "
            "March.",
        ),
        Document(
            "Equipment policy",
            "Laptops are replaced every four years. Report a lost phone on the same day. Screens stay in the "
            "office.",
        ),
    )
)
EXAMPLES: dict[str, dict[str, Any]] = {
    "A guide": {"text": GUIDE, "question": "How much does an adult ticket cost?"},
    "Three documents": {"text": "", "files": POLICIES, "question": "How much may a hotel cost?"},
    "Check an answer": {
        "text": GUIDE,
        "question": "What should I know before a visit?",
        "answer": "The museum is open from Tuesday to Sunday. You can eat fish soup on the roof.",
    },
    "Not in the text": {"text": GUIDE, "question": "What is the capital of France?"},
}
