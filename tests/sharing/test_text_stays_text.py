import csv
import io
import json
from html.parser import HTMLParser

import numpy as np
import plotly.graph_objects as go
import pytest

import flowcore
from flowcore.sharing import tables

HOSTILE = ["<img src=x onerror=alert(1)>", "</script>", "$x$", "=1+1", "%{x}", "\x1b[2J"]


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)
    return flowcore.explain_attention(
        rng.dirichlet(np.ones(6), (3, 2, 6)), HOSTILE, rng.normal(size=(3, 2, 6, 6))
    )


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text.append(data)


@pytest.mark.parametrize("method", ["to_html", "_repr_html_"])
def test_html(result, method):
    page = Page(getattr(result, method)())
    assert "img" not in page.tags and set(HOSTILE) <= set(page.text)


@pytest.mark.parametrize("kind", ["scores", "text", "heatmap", "map", "sankey"])
def test_figures(result, kind):
    figure = result.figure(kind)
    drawn = json.dumps(json.loads(figure.to_json()))
    assert isinstance(figure, go.Figure) and "&lt;/script&gt;" in drawn
    assert not any(raw in drawn for raw in ("<img", "</script", "$x$"))


def test_a_deck_a_notebook_map_and_latex(result):
    page = Page(flowcore.Deck([result], HOSTILE[0]).to_html())
    assert "img" not in page.tags and set(HOSTILE) <= set(page.text)
    assert Page(result.map()._repr_html_()).tags == ["iframe"]
    rows = result.to_latex().splitlines()[7:12]
    assert [row.split(" & ")[0] for row in rows[1:]] == [
        r"\textless{}/script\textgreater{}",
        r"\$x\$",
        "=1+1",
        r"\%\{x\}",
    ]


def test_csv_json_and_the_terminal(result):
    rows = list(csv.DictReader(io.StringIO(tables.to_csv(result).decode("utf-8-sig"))))
    assert [row["token"] for row in rows] == [*HOSTILE[:3], "'=1+1", *HOSTILE[4:]]
    assert [float(row["evidence"]) for row in rows] == result.scores("evidence").tolist()
    assert tables.to_json(result)["tokens"] == HOSTILE
    assert "\x1b" not in tables.to_text(result) and "\\x1b[2J" in tables.to_text(result)
