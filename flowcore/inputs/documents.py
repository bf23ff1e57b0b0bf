"""Read the documents that a question is asked about: typed text, or text, Markdown and PDF files."""

import threading
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

from flowcore.errors import InputError
from flowcore.inputs.files import Source, decoded, describe, file_name, read_bytes
from flowcore.inputs.sentences import sentence_spans
from flowcore.inputs.text import clean
from flowcore.limits import MAX_DOCUMENT_CHARACTERS

DOCUMENT_SUFFIXES = (".txt", ".md", ".pdf")
UNNAMED = "Document"
PAGE_BREAK = "\n"
# What PDFium puts in place of a hyphen that ends a line.
LINE_END_HYPHENS = str.maketrans("", "", "\x02\ufffe")

_pdfium = threading.Lock()  # it is not thread-safe


@dataclass(frozen=True)
class Document:
    name: str
    text: str
    pages: tuple[int, ...] = ()
    """Where in the text each page of a PDF starts."""
    note: str = ""
    """What could not be read."""

    def page_at(self, position: int) -> int | None:
        """Counted from 1."""
        return bisect_right(self.pages, position) or None


def read_documents(context: Any) -> tuple[Document, ...]:
    """A text or a file, a list of those, or a mapping from names to those. A string is never a path."""
    if isinstance(context, Mapping):
        documents = [
            replace(_document(one), name=clean(name, "name").strip()) for name, one in context.items()
        ]
    else:
        is_one = isinstance(context, str | bytes | bytearray) or hasattr(context, "read")
        documents = list(
            map(_document, context if isinstance(context, Iterable) and not is_one else [context])
        )
    if not documents:
        raise InputError("There is no document; give a text or a file to ask about.")
    _require_within_limit(sum(len(document.text) for document in documents))
    counts, seen = Counter(document.name for document in documents), Counter[str]()
    for at, document in enumerate(documents):
        seen[document.name] += 1
        if counts[document.name] > 1:
            documents[at] = replace(document, name=f"{document.name} {seen[document.name]}")
    return tuple(documents)


def read_document(source: Source) -> Document:
    name, data = file_name(source).encode(errors="replace").decode() or UNNAMED, read_bytes(source)
    if data.lstrip().startswith(b"%PDF") or name.lower().endswith(".pdf"):
        return _from_pdf(data, name, describe(source))
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf", b"\x89PNG", b"\xff\xd8\xff")):
        raise InputError(f"{describe(source)} is not text, Markdown or PDF; save it as one of those.")
    return Document(name, _cleaned(decoded(data, describe(source)), f"file {name!r}"))


def _document(given: Any) -> Document:
    if isinstance(given, Document):
        return given
    return Document(UNNAMED, _cleaned(given, "document")) if isinstance(given, str) else read_document(given)


def _cleaned(text: str, what: str) -> str:
    return clean(text, what, MAX_DOCUMENT_CHARACTERS).strip()


def _from_pdf(data: bytes, name: str, subject: str) -> Document:
    import pypdfium2

    pages, size = list[str](), 0
    try:
        with _pdfium, pypdfium2.PdfDocument(data) as file:
            for page in file:
                text = page.get_textpage().get_text_range().translate(LINE_END_HYPHENS)
                pages.append(_cleaned(text, "page") + PAGE_BREAK if text.strip() else "")
                _require_within_limit(size := size + len(text))
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise InputError(f"{subject} needs a password; save a copy that has none.") from None
        raise InputError(f"{subject} is damaged, or is not a PDF; save it again.") from None
    if not any(pages):
        raise InputError(f"{subject} holds pictures of pages and no text; run text recognition on it first.")
    blank = [str(number) for number, page in enumerate(pages, 1) if not page]
    which = f"{'s' * (len(blank) > 1)} {', '.join(blank)}"
    note = f"{name} has no text on page{which}, so the model saw nothing from there." * bool(blank)
    return Document(name, _unwrapped("".join(pages).rstrip()), (0, *accumulate(map(len, pages[:-1]))), note)


def _unwrapped(text: str) -> str:
    """A PDF breaks its lines wherever the page ends. Every character keeps its place."""
    edges = [0, *(edge for span in sentence_spans(text) for edge in span)]
    pieces = (text[start:stop] for start, stop in pairwise(edges))
    return "".join(piece.replace("\n", " ") if at % 2 else piece for at, piece in enumerate(pieces))


def _require_within_limit(characters: int) -> None:
    if characters > MAX_DOCUMENT_CHARACTERS:
        raise InputError(
            f"The documents are over the limit of {MAX_DOCUMENT_CHARACTERS:,} characters; use fewer pages."
        )
