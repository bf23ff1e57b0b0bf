"""Reading documents, splitting them into sentences, and taking parts out."""

import io

import numpy as np
import pytest

from flowcore import InputError
from flowcore.core.tokens import given_tokens
from flowcore.inputs.context import Context
from flowcore.inputs.documents import read_documents
from flowcore.inputs.sentences import sentence_spans
from flowcore.limits import MAX_DOCUMENT_CHARACTERS
from flowcore.methods import parts
from tests.citing.files import TEXT, pdf

WRAPPED = "This line is long enough to have been wrapped by an editor near\nLondon, and goes on."


@pytest.mark.parametrize(
    "sentences",
    [
        [
            "See Fig. 2 for details. ",
            "Pi is 3.14 or so. ",
            "Dr. Smith left at 5 p.m. on Jan. 3. ",
            "Eq. 3 holds.",
        ],
        ["Steps:\n", "1. Open the box.\n", "2. Take the key\n", "3. Leave\n\n", "- apples\n", "- pears"],
        ["今天天气很好。", "圆周率是3.14。", "他说：“好的。”", "你觉得呢？"],
        ["# Title\n", "text under it.\n\n---\n\n", "| a | b |\n|---|---|\n", "| 1 | 2 |"],
        ["Results\n", WRAPPED + " ", "😀 Next one."],
        ["i love it. ", "it is good"],
        ['He said "never closed. ', "Another one."],
        [f"Item {number} lies in the north warehouse, on the second shelf\n" for number in range(20)],
    ],
    ids=lambda sentences: sentences[0][:12],
)
def test_sentences_stay_whole(sentences):
    text = "".join(sentences)
    assert [text[start:stop] for start, stop in sentence_spans(text)] == [one.strip() for one in sentences]


def test_no_character_is_lost_from_any_text():
    rng, pieces = np.random.default_rng(0), [*'aB3.!?。"“”( \n\t#|-😀é\u0301\u2028', "\n\n", "Fig. ", "1. "]
    for _ in range(500):
        text = "".join(rng.choice(pieces, rng.integers(1, 40)))
        assert "".join("".join(text[a:b] for a, b in sentence_spans(text)).split()) == "".join(text.split())


def test_the_trust_check_splits_sentences_in_the_same_way():
    tokens = given_tokens(["Dr.", "Lee", "came.", "She", "left."], 5)
    assert parts.sentences(parts.Parts(np.arange(5), tokens)).of_token.tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("removed", "left"),
    [
        ([], TEXT),
        ([0], "Ef gh ij.\n\nKl mn! Op qr."),
        ([1], "Ab cd.\n\nKl mn! Op qr."),
        ([1, 2], "Ab cd.\n\nOp qr."),
        ([3, 2], "Ab cd. Ef gh ij."),
        ([0, 1, 2, 3], ""),
    ],
)
def test_deleting_sentences_leaves_what_a_person_would(removed, left):
    context = Context.of(read_documents(TEXT))
    assert context.text([context.sentences[at] for at in removed]) == left


def test_words_and_whole_documents_are_deleted_likewise():
    context = Context.of(read_documents({"A": "It's red, big.", "B": "Two."}))
    first, red, comma, *_ = context.words(context.sentences[0])
    assert [context.text([one]).split("\n")[1] for one in (first, red, comma)] == [
        "red, big.",
        "It's, big.",
        "It's red big.",
    ]
    assert context.text(context.wholes[:1]) == "[B]\nTwo."
    assert [context.text()[a:b] for a, b in context.places(context.sentences)] == ["It's red, big.", "Two."]


def test_an_amount_is_one_word():
    context = Context.of(read_documents("Pay $4,000.50, or 3%."))
    words = context.words(context.sentences[0])
    assert list(map(context.text_of, words)) == ["Pay", "$4,000.50", ",", "or", "3%", "."]


def test_a_pdf_keeps_its_pages_and_says_which_have_no_text(tmp_path):
    (path := tmp_path / "Report.PDF").write_bytes(
        pdf(["Summary", *WRAPPED.split("\n")], [], ["It ends here."])
    )
    context = Context.of(documents := read_documents(path))
    found = [(context.text_of(one), documents[0].page_at(one.start)) for one in context.sentences]
    assert found == [("Summary", 1), (WRAPPED.replace("\n", " "), 1), ("It ends here.", 3)]
    assert "Report.PDF has no text on page 2" in documents[0].note


def test_files_and_texts_go_together_under_different_names(tmp_path):
    (tmp_path / "a.md").write_bytes("\ufeff# Café\r\n\r\nOpen.\r\n".encode())
    found = read_documents([tmp_path / "a.md", "One.", "a.md"])
    assert [(one.name, one.text) for one in found] == [
        ("a.md", "# Café\n\nOpen."),
        ("Document 1", "One."),
        ("Document 2", "a.md"),
    ]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("scan.pdf", pdf([]), "text recognition"),
        ("cut.pdf", pdf(["Hello"])[:60], "damaged"),
        ("a.docx", b"PK\x03\x04rest", "not text, Markdown or PDF"),
        ("a.txt", b" \n ", "empty"),
        ("a.txt", "Очень хороший фильм".encode("cp1251"), "UTF-8"),
        ("a.txt", b"a " * MAX_DOCUMENT_CHARACTERS, "limit of 1,000,000"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(name, data, cause):
    file = io.BytesIO(data)
    file.name = name
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_documents(file)
