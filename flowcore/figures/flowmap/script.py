"""What assets/flowmap.js needs to light up a map and to play it. Its sentences are escaped."""

from typing import Any

from flowcore.analysis.flowmap import Band
from flowcore.analysis.lanes import REST
from flowcore.figures.flowmap.geometry import MapGeometry
from flowcore.figures.flowmap.wording import MapWording
from flowcore.figures.style import plain


def script(words: MapWording, shape: MapGeometry) -> dict[str, Any]:
    found = words.found

    def turns(band: Band) -> list[dict[str, Any]]:
        """Where it changes lanes, and the connection that a click there would cut."""
        ends = [(layer, found.connection(layer, *band.lanes[layer : layer + 2])) for layer in band.turns]
        return [
            {
                "x": shape.xs[at : at + 2].mean(),
                "cut": one.key,
            }
            for at, one in ends
            if REST not in (one.sender.token, one.receiver.token)
        ]

    rest = len(found.lanes) - 1
    bands = [
        {"lanes": list(dict.fromkeys(band.lanes)), "say": plain(words.band(band)), "turns": turns(band)}
        for band in (*found.bands, *found.faint)
    ]
    lanes = [
        {
            "bottom": shape.borders[at + 1],
            "positions": lane.positions * (at < rest),
            "say": plain(words.lane(at)),
        }
        for at, lane in enumerate(found.lanes)
    ]
    steps = [
        {"x": shape.xs[key[0] + 1], "bands": passing, "say": plain(words.handover(*key, passing))}
        for key, passing in sorted(found.handovers().items(), key=lambda entry: entry[0][0])
    ]
    quiet = {"lanes": [rest], "say": plain(words.quiet()), "turns": []}
    return {"lanes": lanes, "bands": [*bands, quiet], "steps": steps, "say": plain(words.summary())}
