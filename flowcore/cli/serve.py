"""`flowcore` with no command: start the app."""

import argparse
import json
import os
import socket
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from flowcore.core.paths import APP_FOLDER
from flowcore.models import catalogue


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, add_each = parser.add_argument, partial(parser.add_argument, action="append", default=[])
    hosts = "serve other machines, on one address or all"
    add("--host", nargs="?", const="0.0.0.0", default="127.0.0.1", metavar="ADDRESS", help=hosts)
    add("--port", type=int, help="default: the first free one from 8501")
    add_each("--model", dest="models", metavar="ID_OR_FOLDER", help="add a model to the app; repeatable")
    add_each("--results", metavar="DIR", help="show a batch's results on the Data set page; repeatable")
    add_each("--public-name", metavar="NAME", help="the host name of a proxy in front of the app")
    add("--no-browser", action="store_true", help="do not open a browser")


def run(options: argparse.Namespace) -> int:
    from streamlit.web import cli

    from flowcore.ui import hosting  # also sets up threading before an added model loads torch

    models = _added_models(options.models)
    os.environ[hosting.RESULTS_VARIABLE] = json.dumps(_results(options.results, models))
    os.environ[hosting.ADDED_VARIABLE] = json.dumps(models)
    flags = [f"--server.address={options.host}"]
    if options.public_name:
        os.environ[hosting.CLOSED_VARIABLE] = "1"
        flags += [f"--server.corsAllowedOrigins=https://{name}" for name in options.public_name]
    if options.public_name or options.host != "127.0.0.1":
        # On a network the machine goes by names that only its users know.
        names = [*options.public_name, "localhost", "127.0.0.1", options.host]
        flags += [
            f"--server.allowedHosts={name}"
            for name in (names if options.public_name or hosting.is_loopback(options.host) else ["*"])
        ]
        # Given a name to print, Streamlit does not ask an outside service for the machine's address.
        shown = socket.gethostname() if options.host in ("0.0.0.0", "::") else options.host
        flags += [f"--browser.serverAddress={(options.public_name or [shown])[0]}", "--server.headless=true"]
    if options.no_browser:
        flags.append("--server.headless=true")
    if options.port:
        flags.append(f"--server.port={options.port}")
    return cli.main(["run", str(APP_FOLDER / "app.py"), *flags], prog_name="flowcore")


def _results(folders: Sequence[str], models: list[catalogue.ListedModel]) -> dict[str, dict[str, str]]:
    """A batch's own model is added to `models`, if it is a folder that is still there."""
    listed: dict[str, dict[str, str]] = {}
    for folder in (Path(name).expanduser().resolve() for name in folders):
        from flowcore.study.folders import open_results  # loads pandas

        results = open_results(folder)
        if os.path.isdir(results.source) and all(one.source != results.source for one in models):
            models[:] = _added_models([results.source], models)
        local = [one for one in models if one.is_folder]
        moved = (one.title for one in local if Path(one.source).name == results.study.model)
        model = next(
            (one.title for one in local if one.source == results.source), next(moved, results.source)
        )
        title = folder.name if folder.name not in listed else f"{folder.name} {len(listed) + 1}"
        listed[title] = {"folder": str(folder), "model": model}
    return listed


def _added_models(
    names: Sequence[str], earlier: Sequence[catalogue.ListedModel] = ()
) -> list[catalogue.ListedModel]:
    added = list(earlier)
    for name in names:
        from flowcore.models.loading import describe

        if (model := describe(name)).is_folder:
            taken = sum(entry.title.startswith(f"{model.title} (local") for entry in added)
            model = model._replace(title=f"{model.title} (local{f' {taken + 1}' if taken else ''})")
        added.append(model)
    return added
