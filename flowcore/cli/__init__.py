"""The `flowcore` command. Results go to stdout; progress and one-line errors go to stderr."""

import argparse
import json
import os
import socket
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from flowcore import api
from flowcore.cli import batch
from flowcore.cli.options import QUESTION, SETTINGS, add_explanation_options, add_series_options, given
from flowcore.core.paths import APP_FOLDER
from flowcore.core.progress import listening
from flowcore.core.terminal import printable
from flowcore.core.writing import write_whole
from flowcore.errors import FlowcoreError, InputError
from flowcore.explanation import Explanation
from flowcore.methods.settings import Settings
from flowcore.models import catalogue
from flowcore.sharing import storage, tables

MODEL_INPUTS = ("text", "text_pair", "image", "series", *QUESTION)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)}; see `{self.prog} --help`.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    try:
        with listening(_show_progress):
            return options.run(options) or 0
    except (FlowcoreError, MemoryError) as error:
        reason = (
            str(error)
            if isinstance(error, FlowcoreError)
            else "The machine ran out of memory; try a shorter input."
        )
        _show_progress("", None)
        print(f"flowcore: {printable(reason)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # such as `| head`; closing the pipe at exit would fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def parser() -> Parser:
    top = Parser(
        prog="flowcore",
        description="See how information moves through a transformer. With no command, open the app.",
    )
    top.add_argument(
        "--host",
        nargs="?",
        const="0.0.0.0",
        default="127.0.0.1",
        metavar="ADDRESS",
        help="serve other machines, on one address or all",
    )
    top.add_argument("--port", type=int, help="default: the first free one from 8501")
    top.add_argument(
        "--model",
        dest="models",
        action="append",
        default=[],
        metavar="ID_OR_FOLDER",
        help="add a model to the app; repeatable",
    )
    top.add_argument(
        "--public-name",
        action="append",
        default=[],
        metavar="NAME",
        help="the host name of a proxy in front of the app",
    )
    top.add_argument("--no-browser", action="store_true", help="do not open a browser")
    top.set_defaults(run=serve)
    commands = top.add_subparsers(title="commands")

    one = commands.add_parser("explain", help="explain one input")
    one.set_defaults(run=explain)
    one.add_argument("model", help="a Hugging Face id or a folder; or a .npy, .npz or .flowcore file")
    reading = one.add_argument_group("input")
    reading.add_argument("--text")
    reading.add_argument("--text-pair", help="a second text, or a question's context")
    reading.add_argument("--image", metavar="FILE")
    reading.add_argument("--series", metavar="CSV")
    reading.add_argument("--column", help="the series' column, where there are several")
    add_series_options(reading)
    add_explanation_options(one)
    output = _output_options(one)
    output.add_argument("--trust", action="store_true", help="compare the methods by removing parts")
    output.add_argument("--csv", metavar="FILE")
    output.add_argument("--save", metavar="FILE", help="a file that reopens with no model")

    circuit = commands.add_parser("trace", help="trace the circuit behind a language model's choice")
    circuit.set_defaults(run=trace)
    circuit.add_argument("model")
    circuit.add_argument("--text", required=True)
    circuit.add_argument(
        "--good",
        required=True,
        action="append",
        help="the preferred answer, with its leading space; repeatable",
    )
    circuit.add_argument("--bad", required=True, action="append", help="its rival; repeatable")
    _output_options(circuit).add_argument("--graphml", metavar="FILE")

    many = commands.add_parser("batch", help="explain a whole data set")
    many.set_defaults(run=batch.run)
    batch.add_arguments(many)
    return top


def _output_options(command: argparse.ArgumentParser) -> Any:
    group = command.add_argument_group("output")
    group.add_argument("--json", action="store_true", help="print one JSON object rather than a table")
    group.add_argument("--html", metavar="FILE", help="write a self-contained report")
    return group


def explain(options: argparse.Namespace) -> None:
    settings = given(options, SETTINGS)
    Settings(**settings)  # refuses a bad one before the model is loaded
    result = _explanation(options).view(**settings)
    if options.trust:
        result.trust()
    if options.save:
        result.save(options.save)
    if options.html:
        write_whole(options.html, result.to_html().encode())
    if options.csv:
        write_whole(options.csv, tables.to_csv(result))
    _print(json.dumps(tables.to_json(result)) if options.json else tables.to_text(result))


def _explanation(options: argparse.Namespace) -> Explanation:
    inputs, suffix = given(options, MODEL_INPUTS), Path(options.model).suffix.lower()
    if suffix in (".npy", ".npz", storage.SUFFIX) or os.path.isfile(options.model):
        added = inputs.pop("methods", ())
        if inputs:
            raise InputError(
                f"A file comes with no model to run, so leave out --{min(inputs).replace('_', '-')}."
            )
        read = api.explain_attention if suffix in (".npy", ".npz") else storage.load
        return read(options.model).including(*added)
    if not inputs.keys() & {"text", "image", "series"}:
        raise InputError("There is nothing to explain; give --text, --image or --series.")
    # Reading files first refuses a bad one before the model is loaded.
    if options.image is not None:
        from flowcore.inputs.images import read_image

        inputs["image"] = read_image(options.image)
    if options.series is not None:
        from flowcore.inputs.series import AmbiguousInput, read_series

        try:
            inputs["series"] = read_series(
                options.series, options.column, options.date_order, options.decimal
            )
        except AmbiguousInput as error:
            raise InputError(f"{error} Pass it as --{error.option.replace('_', '-')}.") from None
    return api.explain(options.model, **inputs)


def trace(options: argparse.Namespace) -> None:
    from flowcore.circuits import outputs

    circuit, result = outputs.trace_with_flow(
        api.load_model(options.model, "float32"), options.text, options.good, options.bad
    )
    if options.html:
        write_whole(options.html, outputs.circuit_report(circuit, result).encode())
    if options.graphml:
        write_whole(options.graphml, circuit.to_graphml().encode())
    _print(json.dumps(circuit.to_json()) if options.json else outputs.to_text(circuit))


def serve(options: argparse.Namespace) -> int:
    from streamlit.web import cli

    import flowcore.ui  # noqa: F401 - sets up threading before an added model loads torch

    os.environ[catalogue.ADDED_VARIABLE] = json.dumps(_added_models(options.models))
    flags = [f"--server.address={options.host}"]
    if options.public_name:
        os.environ[catalogue.CLOSED_VARIABLE] = "1"
        flags += [f"--server.corsAllowedOrigins=https://{name}" for name in options.public_name]
    if options.public_name or options.host != "127.0.0.1":
        # On a network the machine goes by names that only its users know.
        names = [*options.public_name, "localhost", "127.0.0.1", options.host]
        flags += [
            f"--server.allowedHosts={name}"
            for name in (names if options.public_name or catalogue.is_loopback(options.host) else ["*"])
        ]
        # Given a name to print, Streamlit does not ask an outside service for the machine's address.
        shown = socket.gethostname() if options.host in ("0.0.0.0", "::") else options.host
        flags += [f"--browser.serverAddress={(options.public_name or [shown])[0]}", "--server.headless=true"]
    flags += ["--server.headless=true"] * options.no_browser + [f"--server.port={options.port}"] * bool(
        options.port
    )
    return cli.main(["run", str(APP_FOLDER / "app.py"), *flags], prog_name="flowcore")


def _added_models(names: Sequence[str]) -> list[catalogue.Entry]:
    added: list[catalogue.Entry] = []
    for name in names:
        from flowcore.models.loading import describe

        title, family, folder = describe(name)
        if folder:
            taken = sum(entry.title.startswith(f"{title} (local") for entry in added)
            title = f"{title} (local{f' {taken + 1}' if taken else ''})"
        added.append(catalogue.Entry(title, family.page, str(folder or name), bool(folder)))
    return added


def _print(text: str) -> None:
    _show_progress("", None)
    print(text, flush=True)


def _show_progress(message: str, _fraction: float | None) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{message}", end="", file=sys.stderr, flush=True)
