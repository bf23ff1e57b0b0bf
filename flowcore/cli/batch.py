"""`flowcore batch`: its options, and the job that they describe."""

import argparse
import os
import sys
from dataclasses import replace
from typing import Any

from flowcore.api import load_model
from flowcore.cli.options import (
    ANSWERS,
    EXPLAINING,
    SETTINGS,
    add_explanation_options,
    add_file_options,
    given,
)
from flowcore.core.terminal import printable
from flowcore.engine.prune import DEFAULT_THRESHOLD
from flowcore.errors import InputError
from flowcore.methods.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a Hugging Face id, or a model's folder")
    add("input", metavar="INPUT", help="a table, a JSON or text file, or a folder of pictures or series")
    add("--out", metavar="DIR", required=True, help="the folder for the results; run again to resume")
    add("--scheduler", metavar="ADDRESS", help="run on the workers of this Dask scheduler")

    reading = parser.add_argument_group("input")
    add = reading.add_argument
    add("--column", metavar="NAME", help="the column of the text, or of each series' values")
    add("--pair-column", metavar="NAME", help="the column of the second text")
    add("--gold", metavar="NAME", help="the column of right labels; a photo's is the name of its folder")
    add("--prompt", metavar="TEXT", help="the question about each picture, for a vision-language model")
    add("--limit", metavar="N", type=int, help="only the first N rows")

    add_file_options(parser)
    add_explanation_options(parser)

    add = parser.add_argument_group("citing").add_argument
    add("--cite", action="store_true", help="find the sources of the answer to each question, in its context")
    add(
        "--answer-column",
        metavar="NAME",
        help="the column of answers to explain, in place of the model's own",
    )
    add("--system", metavar="TEXT", help="a system prompt")

    add = parser.add_argument_group("evaluation").add_argument
    add("--evaluate", action="store_true", help="measure faithfulness, and FlowPrune against exact flow")
    add("--faithfulness", action="store_true", help="measure faithfulness alone")
    add("--no-occlusion", action="store_true", help="skip leave-one-out, which is slow on pictures")
    add("--hide", action="store_true", help="mask removed text from attention instead of deleting it")
    add("--seed", type=int, default=0, help="for ties and the random baseline (default: 0)")
    instead = "measure this pruning in place of the usual ones; may be repeated"
    add("--pruning", metavar=("THRESHOLD", "RETAIN"), type=float, nargs=2, action="append", help=instead)
    add("--timings", action="store_true", help="also time each pruning on igraph, which is slow")


def run(options: argparse.Namespace) -> int:
    """0 if any row was explained: a bad row is a finding, and not a failure of the run."""
    from flowcore.batch import DEFAULT_PRUNINGS, Job, run_batch  # loads pandas

    settings, (rows, said) = Settings(**given(options, SETTINGS)), _rows(options)
    usual = list(DEFAULT_PRUNINGS) if options.evaluate or options.timings else []
    if usual and (settings.threshold, settings.retain) != (DEFAULT_THRESHOLD, 1):
        usual.insert(0, (settings.threshold, settings.retain))
    reading = ("column", "date_order", "decimal") if rows[0].series else ()
    job = Job(
        **given(options, (*EXPLAINING, *reading, "hide", "seed", "timings", "cite", "system")),
        settings=settings,
        answers=given(options, ANSWERS) if rows[0].series else {},
        faithfulness=options.evaluate or options.faithfulness,
        occlusion=not options.no_occlusion,
        prunings=tuple(options.pruning or usual),
    )
    print(printable(said), file=sys.stderr)
    model = load_model(options.model, options.dtype) if options.dtype else options.model
    summary = run_batch(model, rows, options.out, job, options.scheduler)
    print(summary)
    earlier = f", {summary.resumed:,} of them from an earlier run" if summary.resumed else ""
    if summary.explained:
        print(printable(f"The results are in {summary.out}{earlier}."), file=sys.stderr)
        return 0
    raise InputError(f"No row could be explained. {summary.problems[0].problem}")


def _rows(options: argparse.Namespace) -> tuple[list[Any], str]:
    """The rows, and a line that says what was read."""
    from flowcore.inputs.datasets import read_dataset  # loads pandas

    if options.limit is not None and options.limit < 1:
        raise InputError(f"The limit must be 1 or more, not {options.limit}.")
    columns = given(options, ("column", "pair_column", "answer_column", "gold", "sheet", "header"))
    whole = read_dataset(options.input, **columns)
    rows, is_folder = whole[: options.limit], os.path.isdir(os.path.expanduser(options.input))
    if (is_folder and (options.pair_column or options.gold)) or (rows[0].image and options.column):
        raise InputError("This folder has no columns; leave out --column, --pair-column and --gold.")
    said = " ".join([whole.summary, *whole.reading.notes])
    if options.prompt is None:
        return rows, said
    if not rows[0].image:
        raise InputError("--prompt asks about pictures; give a folder of them, or leave it out.")
    return [replace(row, text=options.prompt) for row in rows], said
