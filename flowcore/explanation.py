"""The result that users get: a `Result` that can also draw, save and show itself."""

import os
from typing import Any

import plotly.graph_objects as go

from flowcore.analysis import heads
from flowcore.analysis.display import STYLE_FIELDS
from flowcore.analysis.result import Result
from flowcore.analysis.routes import strongest_sources
from flowcore.core.writing import write_whole
from flowcore.errors import InputError
from flowcore.figures import checks, matrices, sankey
from flowcore.figures.scales import scaled
from flowcore.figures.views import view_of
from flowcore.methods.method import Method
from flowcore.sharing import notebook, report, storage

FIGURES = ("scores", "heatmap", "sankey", "heads", "trust")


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
            kind: "scores", "heatmap", "sankey", "heads" or "trust".
            method: The default is evidence, where there is any.
            source: The position that a Sankey starts from. The default is the strongest.
            style: `words` merges a word's tokens, and `specials` shows special tokens. `opacity` and
                `smooth` apply to a photo's overlay.

        >>> result.figure("heatmap", "rollout", specials=True).write_html("pairs.html")
        """
        result, name = (self.including(method), method.name) if isinstance(method, Method) else (self, method)
        if unknown := style.keys() - STYLE_FIELDS:
            raise InputError(f"There is no option {min(unknown)!r}; choose from {', '.join(STYLE_FIELDS)}.")
        result = result.displayed(**style)
        name = name or (result.routed_methods if kind in ("heatmap", "sankey") else result.methods)[0]
        match kind:
            case "scores":
                return view_of(result).figure(scaled(result, name))
            case "heatmap":
                return matrices.heatmap(result, name)
            case "sankey":
                source = strongest_sources(result, name)[0] if source is None else source
                return sankey.route_figure(result, name, source)[0]
            case "heads":
                return matrices.head_grid(heads.summarise(result), result.record.attention.layer_names)
            case "trust":
                return checks.trust_curves(result.checked or result.trust(), name)
        raise InputError(f"There is no figure {kind!r}; choose from {', '.join(FIGURES)}.")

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
        answer = f", answer={self.answer.label!r}" if self.answer else ""
        return f"Explanation(model={self.record.model!r}, tokens={len(self.record.tokens)}{answer})"
