"""Chronos-Bolt: an encoder over spans of history and one decoder token.

Removing a span flattens it to the series' median. A gap would not do: the model reacts to a late gap itself,
whatever was in it.
"""

from contextlib import ExitStack
from typing import Any

import numpy as np
import torch

from flowcore.core.tokens import Token, special
from flowcore.engine.network import as_array
from flowcore.errors import InputError
from flowcore.inputs.series import read_series
from flowcore.models import request
from flowcore.models.output_heads import ValueHead
from flowcore.models.probe import Pass, Probe, one_token
from flowcore.models.reduction import Block, encoder_decoder_blocks
from flowcore.models.request import ModelInput
from flowcore.record import Forecast

PART = "History"
BANDS = (0.1, 0.5, 0.9)


class Forecaster(Probe):
    description = "a time-series forecaster"
    signature = request.SERIES
    forecast: Forecast
    step = 0

    def read(self, given: ModelInput) -> None:
        series, config = read_series(given.series), self.module.chronos_config
        self.steps, width = config.prediction_length, config.input_patch_size
        values, self.notes = series.values[-config.context_length :], series.notes
        if len(values) < len(series.values):
            self.notes += (
                f"The model reads only the latest {len(values):,} of the {len(series.values):,} steps.",
            )
        if np.isnan(values).all():
            raise InputError(
                f"The latest {len(values):,} steps are all gaps; remove the empty rows at the end."
            )
        times, future = series.times, series.future_times(self.steps)
        times = None if times is None or future is None else np.concatenate([times[-len(values) :], future])
        # The model standardises in single precision, where a large offset would swallow the variation.
        # These two also set what is removed and what is noticeable, so a spike must not move them.
        low, self.offset, high = np.nanquantile(values, [0.16, 0.5, 0.84]).tolist()
        self.scale = max((high - low) / 2, float(np.nanstd(values)) / 100) or 1.0
        self.context = torch.tensor(
            (values - self.offset) / self.scale, dtype=torch.float32, device=self.module.device
        )
        names = step_names(times, range(len(series.values) - len(values), len(series.values) + self.steps))
        if times is None and series.labels:
            names[: len(values)] = series.labels[-len(values) :]
        self.step_names = names[len(values) :]
        spans = [(max(0, stop - width), stop) for stop in range(len(values), 0, -width)][::-1]
        self.tokens = [
            Token(f"{names[start]} to {names[stop - 1]}", "span", PART, extent=(start, stop))
            for start, stop in spans
        ]
        self.span_of_step = np.repeat(np.arange(len(spans)), [stop - start for start, stop in spans])
        self.tokens += [special("[REG]", PART)] * config.use_reg_token + [special("forecast", "Forecast")]
        self.readout = one_token(-1, len(self.tokens))
        self.quantiles = [int(np.abs(np.subtract(config.quantiles, band)).argmin()) for band in BANDS]
        bands = as_array(self.module(self.context[None]).quantile_preds[0, self.quantiles]).astype(float)
        self.forecast = Forecast(series.name, values, bands * self.scale + self.offset, times)

    def select_step(self, step: int) -> None:
        self.step = step
        self.head = ValueHead("Forecast", self.step_names[step], self.offset, self.scale, self.scale)

    def embedders(self) -> list[torch.nn.Module]:
        return [self.module.input_patch_embedding, self.module.shared, self.module.decoder.embed_tokens]

    def blocks(self, count: int) -> list[Block]:
        config = self.module.config
        return encoder_decoder_blocks(config.num_layers, config.num_decoder_layers, len(self.tokens) - 1, 1)

    def run(self, keep: torch.Tensor, attention: bool = False, hide: bool = False) -> Pass:
        stacks = []

        def ask_for_attention(
            _module: Any, arguments: Any, options: dict[str, Any]
        ) -> tuple[Any, dict[str, Any]]:
            return arguments, options | {"output_attentions": attention}

        with ExitStack() as hooks:
            for stack in (self.module.encoder, self.module.decoder):
                hooks.enter_context(stack.register_forward_pre_hook(ask_for_attention, with_kwargs=True))
                hooks.enter_context(
                    stack.register_forward_hook(lambda _module, _inputs, output: stacks.append(output))
                )
            context = self.context * keep[:, self.span_of_step]
            median = self.module(context).quantile_preds[:, self.quantiles[1], self.step, None]
        if not attention:
            return Pass(median)
        encoder, decoder = stacks
        pairs = zip(decoder.attentions, decoder.cross_attentions, strict=True)
        return Pass(median, [*encoder.attentions, *(block for pair in pairs for block in pair)])


def step_names(times: np.ndarray | None, steps: range) -> list[str]:
    if times is None:
        return [f"step {step + 1}" for step in steps]
    unit = next(
        unit
        for unit in ("Y", "M", "D", "m", "s", "ms", "us", "ns")
        if (times.astype(f"M8[{unit}]") == times).all()
    )
    return [name.replace("T", " ") for name in np.datetime_as_string(times, unit).tolist()]  # type: ignore[call-overload]
