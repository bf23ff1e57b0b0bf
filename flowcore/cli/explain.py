"""`flowcore explain`: one input, or a file that needs no model."""

import argparse
import json
import os
import sys
from pathlib import Path

from flowcore import api
from flowcore.cli.options import (
    ANSWERS,
    EXPLAINING,
    SETTINGS,
    add_explanation_options,
    add_file_options,
    add_output_options,
    given,
    write_outputs,
)
from flowcore.core.terminal import print_result, printable
from flowcore.errors import InputError, TooLong
from flowcore.explanation import Explanation
from flowcore.methods.settings import Settings
from flowcore.sharing import storage, tables

MODEL_INPUTS = ("text", "text_pair", "image", "series", "dtype", *EXPLAINING)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a Hugging Face id or a folder; or a .npy, .npz or .flowcore file")
    reading = parser.add_argument_group("input")
    reading.add_argument("--text")
    reading.add_argument("--text-pair", help="a second text, or a question's context")
    reading.add_argument("--image", metavar="FILE")
    reading.add_argument("--series", metavar="TABLE")
    reading.add_argument("--column", help="the series' column, where there are several")
    add_file_options(parser)
    add_explanation_options(parser)
    output = add_output_options(parser)
    output.add_argument("--trust", action="store_true", help="compare the methods by removing parts")
    output.add_argument("--csv", metavar="FILE")
    output.add_argument("--save", metavar="FILE", help="a file that reopens with no model")


def run(options: argparse.Namespace) -> None:
    settings = given(options, SETTINGS)
    Settings(**settings)  # refuses a bad one before the model is loaded
    result = _explanation(options).view(**settings)
    if options.trust:
        result.trust()
    write_outputs(options, result, lambda: tables.to_csv(result))
    print_result(json.dumps(tables.to_json(result)) if options.json else tables.to_text(result))


def _explanation(options: argparse.Namespace) -> Explanation:
    inputs, suffix = given(options, MODEL_INPUTS), Path(options.model).suffix.lower()
    if suffix in (".npy", ".npz", storage.SUFFIX) or os.path.isfile(options.model):
        added = inputs.pop("methods", ())
        if inputs:
            raise InputError(
                f"A file comes with no model to run, so leave out --{min(inputs).replace('_', '-')}."
            )
        if not isinstance(opened := api.open_file(options.model, options.model), Explanation):
            raise InputError("This file holds a citation; open it with flowcore cite.")
        return opened.including(*added)
    if not inputs.keys() & {"text", "image", "series"}:
        raise InputError("There is nothing to explain; give --text, --image or --series.")
    # Reading files first refuses a bad one before the model is loaded.
    if options.image is not None:
        from flowcore.inputs.images import read_image

        inputs["image"] = read_image(options.image)
    if options.series is not None:
        from flowcore.inputs.series import read_series

        answers = given(options, ("column", "date_order", "decimal", *ANSWERS))
        inputs["series"] = read_series(options.series, **answers)
        print(printable(inputs["series"].summary), file=sys.stderr)
    model = api.load_model(options.model, inputs.pop("dtype")) if options.dtype else options.model
    try:
        return api.explain(model, **inputs)
    except TooLong as error:
        raise InputError(f"{error} Or pass --truncate, to explain the part that fits.") from None
