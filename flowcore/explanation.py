"""The results that users get. They can also draw, save and show themselves."""

import os
from typing import Any

import plotly.graph_objects as go

from flowcore.analysis.display import STYLE_FIELDS
from flowcore.analysis.result import Result
from flowcore.analysis.sources import Sourcing
from flowcore.core.writing import write_whole
from flowcore.errors import InputError
from flowcore.figures import captions, citations, kinds
from flowcore.methods.method import Method
from flowcore.methods.networks import require_flow
from flowcore.sharing import latex, notebook, report, storage
from flowcore.sharing.citing import report as citation_reports
from flowcore.sharing.citing import storage as citation_storage
from flowcore.sharing.export import export_figure


class Explanation(Result):
    """One answer of a model, with every method's scores for it. The examples below use this one:

    >>> model = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    >>> result = flowcore.explain(model, "a dull but lovely film")
    >>> result.tokens, result.answer.label
    (['[CLS]', 'a', 'dull', 'but', 'lovely', 'film', '[SEP]'], 'POSITIVE')
    """

    def figure(
        self,
        kind: str = "scores",
        method: str | Method | None = None,
        source: int | None = None,
        **style: Any,
    ) -> go.Figure:
        """Draw a Plotly figure.

        Args:
            kind: "scores", "text", "map", "waterfall", "sankey", "heatmap", "heads", "trust" or "matches".
            method: The default is evidence, where there is any.
            source: The position whose own routes "sankey" draws. The default is the strongest.
            style: `words` merges a word's tokens, and `specials` shows special tokens. `opacity` and
                `smooth` apply to a photo's overlay.

        >>> result.figure("heatmap", "rollout", specials=True).write_html("pairs.html")
        """
        return self._drawn(kind, method, source, style).figure

    def map(self) -> notebook.LiveMap:
        """The flow map for a notebook, with its switch, its play button and its routes that light up.

        >>> size = Path("map.html").write_text(result.map().html, encoding="utf-8")
        """
        require_flow(self.record)
        return notebook.LiveMap(self)

    def export(
        self,
        path: str | os.PathLike[str],
        kind: str = "map",
        method: str | Method | None = None,
        source: int | None = None,
        **style: Any,
    ) -> None:
        """Write a labelled figure to `path`, as SVG, PDF or PNG by its ending. This needs Chrome or Chromium.

        `kind`, `method`, `source` and `style` are as in `figure`.

        >>> result.export("words.pdf", "text")
        """
        figure, caption = self._drawn(kind, method, source, style)
        export_figure(figure, path, captions.headline(self), f"{caption}\nModel: {self.record.model}")

    def to_latex(self, kind: str = "scores") -> str:
        """A table for LaTeX's booktabs package. Its `kind` is every method's "scores", or the "trust" check.

        >>> result.to_latex().splitlines()[5]
        'Part & Evidence & Attention flow & Rollout & Raw attention \\\\\\\\'
        """
        return latex.to_latex(self, kind)

    def _drawn(
        self, kind: str, method: str | Method | None, source: int | None, style: dict[str, Any]
    ) -> kinds.Labelled:
        result, name = (self.including(method), method.name) if isinstance(method, Method) else (self, method)
        if unknown := style.keys() - STYLE_FIELDS:
            raise InputError(f"There is no option {min(unknown)!r}; choose from {', '.join(STYLE_FIELDS)}.")
        return kinds.drawn(result.displayed(**style), kind, name, source)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file at `path`, which `flowcore.load` reopens with no model.

        >>> result.save("review.flowcore")
        """
        write_whole(path, storage.to_bytes(self))

    def to_html(self) -> str:
        """An interactive report, as one page that needs no network.

        >>> size = Path("report.html").write_text(result.to_html(), encoding="utf-8")
        """
        return report.explanation_report(self)

    def _repr_html_(self) -> str:
        return notebook.summary_html(self)

    def __repr__(self) -> str:
        said = self.answer and (
            self.answer.label if self.answer.label != "score" else round(self.answer.value, 4)
        )
        answer = f", answer={said!r}" if self.answer else ""
        return f"Explanation(model={self.record.model!r}, tokens={len(self.record.tokens)}{answer})"


class Citation(Sourcing):
    """An answer, and the sentences that it rests on. The examples below use this one:

    >>> text = "The museum is by the river. It opened in 1962. Entry is free."
    >>> citation = flowcore.cite("HuggingFaceTB/SmolLM2-135M-Instruct", text, "When did the museum open?")
    >>> citation.answer, citation.sources[citation.cited[0]].text
    ('The museum opened in 1962.', 'It opened in 1962.')
    """

    graph_kind = Explanation

    @property
    def summary(self) -> str:
        """The strongest measured finding, in a sentence."""
        self.answered(citations.cards(self)[0].removed if self.cited else self.context.wholes)
        return citations.summary(self)

    @property
    def network(self) -> Explanation:
        """An explanation whose tokens are the sentences, for flow, rollout, FlowPrune and the map."""
        if not isinstance(self.graph, Explanation):
            raise InputError(f"{self.no_flow} Read its sources instead.")
        return self.graph

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file at `path`, which `flowcore.load` reopens with no model. It holds the documents.

        >>> citation.save("museum.flowcore")
        """
        write_whole(path, citation_storage.to_bytes(citation_reports.completed(self)))

    def to_html(self) -> str:
        """An interactive report, as one page that needs no network.

        >>> size = Path("museum.html").write_text(citation.to_html(), encoding="utf-8")
        """
        return citation_reports.citation_report(citation_reports.completed(self))

    def _repr_html_(self) -> str:
        citations.ask_instead(self)
        return citation_reports.summary_html(self)

    def __repr__(self) -> str:
        answer = citations.brief(self.answer, 60)
        return f"Citation(answer={answer!r}, sentences={len(self.scores)}, cited={self.cited})"
