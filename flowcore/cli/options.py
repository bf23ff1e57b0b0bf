"""The options that several commands share. One that is not given stays None."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial
from typing import Any

from flowcore.core.writing import write_whole
from flowcore.methods.registry import DEFAULT_METHODS, METHODS
from flowcore.methods.settings import Settings
from flowcore.models.request import READING_OPTIONS

EXPLAINING = (*READING_OPTIONS, "label", "against", "step", "effort", "methods")
ANSWERS = ("sheet", "header", "series_id", "direction", "repeats", "gap_code")
SETTINGS = tuple(field.name for field in fields(Settings))


def add_file_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("where a file can be read in several ways").add_argument
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--header", choices=("yes", "no"), help="whether the first row names the columns")
    add("--series-id", metavar="ID", help="which of several series in one table")
    add("--date-order", choices=("dmy", "mdy", "ymd"))
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or ,")
    add("--direction", choices=("oldest-first", "newest-first", "by-date"), help="how a series' rows run")
    add("--repeats", choices=("sum", "mean", "last", "separate"), help="what rows with one time become")
    add("--gap-code", choices=("gap", "value"), help="what a number such as -999 is")


def add_explanation_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what to explain").add_argument
    add("--label", help="a class, word or answer (default: the model's own)")
    add("--against", metavar="LABEL", help="explain why the label rather than this one")
    add("--generate", metavar="N", type=int, help="first write an answer of at most N tokens")
    add("--step", metavar="N", type=int, help="the generated token, forecast step or entity, from 0")
    add("--effort", type=float, help="multiplies evidence's reruns (default: 1); 0 gives the quick estimate")
    baselines = f"also give the scores of {', '.join(list(METHODS)[len(DEFAULT_METHODS) :])}; repeatable"
    add("--method", dest="methods", action="append", choices=METHODS, metavar="NAME", help=baselines)

    add = parser.add_argument_group("how the model is run").add_argument
    add(
        "--labels",
        nargs="+",
        action="extend",
        metavar="LABEL",
        help="classes of your own, for an entailment model",
    )
    add(
        "--hypothesis", metavar="TEXT", help="what each of those is tried in (default: 'This example is {}.')"
    )
    add("--multi-label", action="store_const", const=True, help="make each of those its own yes or no")
    add("--truncate", action="store_const", const=True, help="explain what fits of a text that is too long")
    add("--source-language", metavar="CODE", help="for a many-language translator")
    add("--target-language", metavar="CODE")
    add("--thinking", action=argparse.BooleanOptionalAction, help="for a chat model that can think aloud")
    add("--dtype", choices=("float32", "bfloat16", "float16"), help="default: float32, if there is room")

    add = parser.add_argument_group("settings").add_argument
    add("--target", metavar="N", type=int, help="the position that scores lead to (default: the output's)")
    add("--heads", type=_heads, help="mean (default), max, or a head's number from 0")
    add("--layers", metavar=("FIRST", "STOP"), type=int, nargs=2, help="a half-open range, from 0")
    flag = partial(add, action="store_const")
    flag("--no-residual", dest="residual", const=False, help="leave out the residual stream")
    flag("--relative", const=True, help="divide by what uniform causal attention would give")
    add("--threshold", type=float, help="drop weaker edges (default: 1e-6)")
    add("--retain", type=float, help="the share of layers that flow keeps (default: 1, exact)")


def add_output_options(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group("output")
    group.add_argument("--json", action="store_true", help="print one JSON object rather than a table")
    group.add_argument("--html", metavar="FILE", help="write a self-contained report")
    return group


def write_outputs(options: argparse.Namespace, result: Any, to_csv: Callable[[], bytes]) -> None:
    if options.save:
        result.save(options.save)
    if options.html:
        write_whole(options.html, result.to_html().encode())
    if options.csv:
        write_whole(options.csv, to_csv())


def given(options: argparse.Namespace, names: Sequence[str]) -> dict[str, Any]:
    found = {name: value for name in names if (value := getattr(options, name)) is not None}
    if len(found.get("labels", ())) == 1:  # one argument lists them with commas
        found["labels"] = found["labels"][0]
    return {name: tuple(value) if isinstance(value, list) else value for name, value in found.items()}


def _heads(text: str) -> str | int:
    if text not in ("mean", "max") and not text.isdecimal():
        raise argparse.ArgumentTypeError("choose mean, max or a head's number")
    return int(text) if text.isdecimal() else text
