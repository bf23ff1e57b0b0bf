"""Values from an independent implementation, and the sizes of Franco and Crovella's published graphs."""

import pytest

from flowcore.circuits import TASKS


@pytest.fixture(scope="module")
def name_mover(ioi):
    return next(n.index for n in ioi.nodes if (n.name, n.destination, n.source) == ("9.9", 13, 1))


def test_the_answer(ioi):
    assert (ioi.logit_difference, ioi.traced_total) == pytest.approx((2.006, 3.303), abs=1e-3)


def test_the_name_movers_signals(gpt2, ioi, name_mover):
    report = gpt2.inspect(ioi, name_mover)
    assert (report.attention, report.relative_attention) == pytest.approx((0.3625, 4.643), abs=5e-4)
    assert [len(side.selected) for side in report.sides] == [12, 16]
    query, key = ([w.component.name for w in s.writers if w.component.kind == "head"] for s in report.sides)
    assert query[:3] == ["8.6", "8.3", "7.9"]
    assert key[:2] == ["0.11", "0.8"]


@pytest.mark.parametrize(
    ("side", "ablated", "boosted", "control"),
    [("destination", 0.007, 0.827, 0.32), ("source", 0.037, 0.895, 0.22)],
)
def test_editing_the_name_movers_signals(gpt2, ioi, name_mover, side, ablated, boosted, control):
    result = gpt2.intervene_on_signal(ioi, name_mover, side, "ablate", draws=40)
    assert result.after.attention == pytest.approx(ablated, abs=1e-3)
    # Both figures are means of random draws.
    assert result.control.attention == pytest.approx(control, abs=0.06)
    result = gpt2.intervene_on_signal(ioi, name_mover, side, "boost", draws=1)
    assert result.after.attention == pytest.approx(boosted, abs=1e-3)


def test_the_published_graph_sizes(gpt2):
    example = TASKS["greater-than"].example
    years = gpt2.trace(example.text, example.good, example.bad)
    assert (len(years.nodes), len(years.edges)) == (137, 412)
    text = "Then, Simon and Andrew were working at the restaurant. Simon decided to give a basketball to"
    names = gpt2.trace(text, " Andrew", " Simon")
    assert (len(names.nodes), len(names.edges)) == (229, 683)


def test_one_query_signal_and_two_key_signals_park_most_heads(gpt2):
    clusters = gpt2.control_signals([prompt.text for prompt in TASKS["ioi"].prompts(4)])
    query, key = ([len(c.heads) for c in clusters if c.side == side] for side in ("destination", "source"))
    assert query[0] > 3 * query[1]
    assert key[1] > 3 * key[2]
