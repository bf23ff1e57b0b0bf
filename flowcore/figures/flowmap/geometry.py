"""Where each band of a map lies. x runs from 0 to 1, and y down from the top, in pixels."""

from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from flowcore.analysis.flowmap import Band, FlowMap

LEAD_IN, GATHERING, NODE, TAIL = 0.05, 0.09, 0.014, 0.025
ROW, EMPTY_ROW, GAP, THINNEST = 19.0, 16.0, 6.0, 2.0
# Half the height of the answer's name and probability.
ANSWER_ROOM = 26.0
# All bands together take at most this share of the height, and the quiet one this share of the others.
FULLEST, WIDEST_QUIET = 0.42, 0.6
# A layer in which nothing is handed over is drawn this much narrower.
IDLE_LAYER = 0.3
LEVEL = 0.12
TURN = (1 - np.cos(np.linspace(0, np.pi, 15))) / 2


class Ribbon(NamedTuple):
    x: np.ndarray
    y: np.ndarray


class MapGeometry:
    def __init__(self, found: FlowMap, height: float, shows_scores: bool) -> None:
        """With `shows_scores`, each lane starts as wide as its whole score."""
        self.found, self.height, layers = found, height, len(found.spans)
        sizes = [abs(band.amount) for band in found.bands]
        quiet = abs(found.quiet_total)
        self.is_quiet_to_scale = quiet <= WIDEST_QUIET * sum(sizes) or not sizes
        sizes.append(quiet if self.is_quiet_to_scale else WIDEST_QUIET * sum(sizes))
        self.bands = [*found.bands, Band((len(found.lanes) - 1,) * (layers + 1), sizes[-1])]
        self.stubs = abs(found.quiet) * shows_scores * (np.arange(len(found.lanes)) < len(found.lanes) - 1)
        self.xs = self._columns()
        self._stack(np.array(sizes))

    def _columns(self) -> np.ndarray:
        """[layer + 1]: the layers' borders."""
        busy = np.zeros(len(self.found.spans))
        for (layer, *_), bands in self.found.handovers().items():
            busy[layer] += self.found.width(bands)
        widths = np.where(busy > 0, 0.8 + 1.2 * np.sqrt(busy / (busy.max() or 1)), IDLE_LAYER)
        return LEAD_IN + (1 - LEAD_IN - GATHERING - NODE) * np.append(0, widths.cumsum()) / widths.sum()

    def _stack(self, sizes: np.ndarray) -> None:
        """Each stay of a band in a lane gets a place of its own there, in an order that few bands cross."""
        stays: list[list[tuple[tuple[float, ...], int, int]]] = [[] for _ in self.found.lanes]
        for number, band in enumerate(self.bands):
            runs = [list(rows) for _, rows in groupby(range(len(band.lanes)), band.lanes.__getitem__)]
            for rows in runs:
                stays[band.lanes[rows[0]]].append((_order(band, rows[0], rows[-1], number), number, rows[0]))

        def rows_at(scale: float) -> tuple[np.ndarray, np.ndarray]:
            widths = np.maximum(THINNEST, scale * sizes)
            full = np.array([sum(widths[number] for _, number, _ in lane) for lane in stays])
            return widths, full + scale * self.stubs

        self.is_empty = np.array([not lane for lane in stays])
        least = np.where(self.is_empty, EMPTY_ROW, ROW)
        self.squeeze = min(1, 0.9 * self.height / least.sum())
        self.scale = FULLEST * self.height / (sizes.sum() or 1)
        for _ in range(60):
            self.widths, full = rows_at(self.scale)
            rows = np.maximum(least * self.squeeze, full + GAP * self.squeeze)
            if rows.sum() <= self.height * 1.001:
                break
            self.scale *= 0.95
        rows = np.asarray(rows) + (self.height - np.sum(rows)) / len(rows)
        self.borders = np.append(0, np.cumsum(rows))
        self.centres = (self.borders[1:] + self.borders[:-1]) / 2
        self.tops = np.zeros((len(self.bands), len(self.xs) + 1))
        self.stub_tops, self.label_heights = self.centres - full / 2, self.centres.copy()
        self.first_rows: dict[int, int] = {}
        """For each lane that has no band of its own, the row at which one first arrives."""
        for lane, own in enumerate(stays):
            top = self.centres[lane] - full[lane] / 2
            for _, number, row in sorted(own):
                stop = row + len(next(list(run) for _, run in groupby(self.bands[number].lanes[row:])))
                self.tops[number, row:stop], top = top, top + self.widths[number]
            if starting := [number for _, number, row in own if row == 0]:
                tops, widths = self.tops[starting, 0], self.widths[starting]
                self.stub_tops[lane], half = (tops + widths).max(), min(ROW, rows[lane]) / 2
                middle = np.average(tops + widths / 2, weights=widths)
                self.label_heights[lane] = np.clip(
                    middle, self.borders[lane] + half, self.borders[lane + 1] - half
                )
            elif own:  # a lane that only carries is labelled where its first band arrives
                number, row = min(own, key=lambda stay: (stay[2], -self.widths[stay[1]]))[1:]
                middle, half = self.tops[number, row] + self.widths[number] / 2, min(ROW, rows[lane]) / 2
                self.label_heights[lane] = np.clip(
                    middle, self.borders[lane] + half, self.borders[lane + 1] - half
                )
                self.first_rows[lane] = row
        self._gather()

    def _gather(self) -> None:
        """The answer stands where most of the bands already are."""
        widths, ends = self.widths * [band.cancelled is None for band in self.bands], self.tops[:, -2]
        self.arriving_width = float(widths.sum())
        half = max(widths.sum() / 2, ANSWER_ROOM)
        self.answer_height = float(
            np.clip(np.average(ends + widths / 2, weights=widths), half, self.height - half)
        )
        arriving = np.argsort(ends, kind="stable")
        self.tops[arriving, -1] = (
            self.answer_height - widths.sum() / 2 + widths[arriving].cumsum() - widths[arriving]
        )

    def ribbon(self, number: int) -> Ribbon:
        """The outline of a band. The quiet one is last."""
        return self._outline(self.tops[number], self.widths[number], self.bands[number].cancelled)

    def end(self, number: int) -> tuple[float, float]:
        """Where a cancelled band stops."""
        row = (self.bands[number].cancelled or 0) + 1
        return float(self.xs[row] + TAIL), float(self.tops[number, row] + self.widths[number] / 2)

    def thread(self, band: Band) -> Ribbon:
        """A band too slight to have a place of its own."""
        tops = np.append(self.label_heights[list(band.lanes)], self.answer_height) - THINNEST / 2
        return self._outline(tops, THINNEST, band.cancelled)

    def middle(self, number: int, layer: int) -> tuple[float, float]:
        """Where a band is, halfway through a layer."""
        y = self.tops[number, layer : layer + 2].mean() + self.widths[number] / 2
        return float(self.xs[layer : layer + 2].mean()), float(y)

    def departure(self, number: int, layer: int) -> tuple[float, float]:
        """A third of the way through its turn, where few other bands cross it."""
        (left, right), (start, end) = self.xs[layer : layer + 2], self.tops[number, layer : layer + 2]
        x = left + (right - left) * (LEVEL + (1 - 2 * LEVEL) / 3)
        return float(x), float(start + (end - start) / 4 + self.widths[number] / 2)

    def _outline(self, tops: np.ndarray, width: float, cancelled: int | None) -> Ribbon:
        xs = [*self.xs, 1 - NODE]
        if cancelled is not None:
            xs, tops = (
                [*xs[: cancelled + 2], xs[cancelled + 1] + TAIL],
                np.append(tops[: cancelled + 2], tops[cancelled + 1]),
            )
        upper, lower = [(0.0, tops[0])], [(0.0, tops[0] + width)]
        for (left, right), (start, end) in zip(pairwise(xs), pairwise(tops), strict=True):
            if start == end:
                continue
            # Level at both ends, so that a band is seen to stop in a lane that it leaves again at once.
            left, right = left + LEVEL * (right - left), right - LEVEL * (right - left)
            # The edge on the inside of each bend turns later, or a steep band would be a sliver.
            lag = (right - left) * min(0.42, width / 110) * min(1, abs(end - start) / (width + 20))
            early, late = np.linspace(left, right - lag, len(TURN)), np.linspace(left + lag, right, len(TURN))
            ys = start + (end - start) * TURN
            upper += zip(early if end < start else late, ys, strict=True)
            lower += zip(late if end < start else early, ys + width, strict=True)
        points = np.array([*upper, (xs[-1], tops[-1]), (xs[-1], tops[-1] + width), *lower[::-1]])
        return Ribbon(points[:, 0].round(4), points[:, 1].round(1))


def _order(band: Band, first: int, last: int, number: int) -> tuple[float, ...]:
    """From the top of a lane: those that leave upwards, those that stay, and those that leave downwards."""
    lane = band.lanes[first]
    came_from = band.lanes[first - 1] if first else lane
    arrival = np.sign(came_from - lane) * first, came_from, number
    if last + 1 == len(band.lanes):
        return 0, 0, *arrival
    heading = np.sign(band.lanes[last + 1] - lane)
    return heading, -heading * last, *arrival
