import itertools
import json
from dataclasses import replace

import pytest

from flowcore.circuits import TASKS
from flowcore.circuits.figures import circuit_figure, intervention_figure, spectrum_figure, writers_figure
from flowcore.circuits.reports import Intervention, Measurement


@pytest.fixture(scope="module", params=TASKS)
def preset(request, gpt2):
    example = TASKS[request.param].example
    return gpt2.trace(example.text, example.good, example.bad)


@pytest.fixture(scope="module")
def report(gpt2, ioi):
    return gpt2.inspect_head(ioi.prompt.text, 9, 9, 13, 1)


def clickable(figure):
    traces = [trace for trace in figure.data if trace.customdata]
    return {key: (x, y) for t in traces for key, x, y in zip(t.customdata, t.x, t.y, strict=True)}


@pytest.mark.parametrize("edges", [0, 25, 120])
def test_every_node_and_edge_shown_can_be_clicked(ioi, edges):
    shown = ioi.strongest(edges)
    expected = {f"node:{node.index}" for node in shown.nodes} | {f"edge:{edge.index}" for edge in shown.edges}
    assert set(clickable(circuit_figure(ioi, edges))) == expected


def test_tokens_run_across_and_layers_upwards(ioi):
    places = clickable(circuit_figure(ioi, 60))
    for one, other in itertools.permutations(ioi.strongest(60).nodes, 2):
        (x, y), (other_x, other_y) = places[f"node:{one.index}"], places[f"node:{other.index}"]
        assert one.destination >= other.destination or x < other_x
        assert one.layer >= other.layer or y < other_y


@pytest.mark.parametrize(("edges", "width"), [(25, 650), (25, 900), (50, 1200)])
def test_nothing_is_covered_or_cut_off(preset, edges, width):
    figure = circuit_figure(preset, edges, width=width)
    boxes = [(box.x, box.y, box.width / 2 + 1, box.height / 2 + 1) for box in figure.layout.annotations]
    assert len(boxes) == len(preset.strongest(edges).nodes)
    boxes += [(x, y, 5, 5) for key, (x, y) in clickable(figure).items() if key.startswith("edge")]
    for x, y, across, up in boxes:
        assert across <= x <= figure.layout.xaxis.range[1] - across
        assert up <= y <= figure.layout.yaxis.range[1] - up
    for one, other in itertools.combinations(boxes, 2):
        assert abs(one[0] - other[0]) >= one[2] + other[2] or abs(one[1] - other[1]) >= one[3] + other[3]


def test_a_narrow_plot_drops_the_labels_and_keeps_the_markers(ioi):
    figure = circuit_figure(ioi, 120, width=250)
    assert not figure.layout.annotations
    assert "node:0" in clickable(figure)


@pytest.mark.parametrize("selected", ["node:1", "edge:0"])
def test_the_selection_is_ringed_and_nothing_moves(ioi, selected):
    figure = circuit_figure(ioi, selected=selected)
    rings = [zip(t.customdata, t.marker.line.width, strict=True) for t in figure.data if t.customdata]
    assert [key for key, width in itertools.chain(*rings) if width] == [selected]
    assert clickable(figure) == clickable(circuit_figure(ioi))


@pytest.mark.parametrize(("token", "raw"), [("<img src=x>", "<img"), ("</script>", "</scr"), ("$x$", "$x")])
def test_tokens_stay_text(ioi, report, token, raw):
    tokens = (token,) * len(ioi.tokens)
    circuit = replace(ioi, prompt=replace(ioi.prompt, tokens=tokens, good=(token,)))
    for figure in (circuit_figure(circuit), writers_figure(replace(report, tokens=tokens))):
        text = json.dumps(json.loads(figure.to_json()))
        assert raw not in text
        assert raw.replace("<", "&lt;").replace("$", "&#36;") in text


def test_the_spectrum_colours_the_selected_vectors(report):
    for bars, side in zip(spectrum_figure(report).data, report.sides, strict=True):
        assert bars.y == side.terms
        colour = bars.marker.color[side.selected[0]]
        assert {k for k, each in enumerate(bars.marker.color) if each == colour} == set(side.selected)


def test_writers_are_the_largest_of_either_sign(report):
    for bars, side in zip(writers_figure(report, count=10).data, report.sides, strict=True):
        assert sorted(map(abs, bars.x)) == sorted(abs(writer.weight) for writer in side.writers)[-10:]


def test_a_side_with_no_signal_is_still_drawn(report):
    silent = replace(report, source=replace(report.source, selected=(), writers=()))
    assert "0 of 64" in spectrum_figure(silent).layout.annotations[1].text
    assert not writers_figure(silent).data[1].x


@pytest.mark.parametrize(("attention", "panels"), [(0.5, 2), (None, 1)])
def test_an_intervention_stands_beside_its_control(attention, panels):
    before, after, *controls = (Measurement(attention, value) for value in (2.0, -1.0, 1.0, 4.0))
    figure = intervention_figure(Intervention("ablate", "local", 3, before, after, tuple(controls)))
    bars = [trace for trace in figure.data if trace.type == "bar"]
    assert len(bars) == panels
    assert bars[-1].y == (2.0, -1.0, 2.5)
    low, high = figure.layout["yaxis2" if panels == 2 else "yaxis"].range
    assert low < -1 and high > 4
