"""`flowcore report`: what a batch's model got wrong, as one offline file."""

import argparse
from pathlib import Path

from flowcore.api import load_model
from flowcore.core.progress import report as report_progress
from flowcore.core.terminal import print_result, printable
from flowcore.core.writing import write_whole
from flowcore.errors import ModelError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", metavar="DIR", help="the results of flowcore batch")
    add("--html", metavar="FILE", required=True, help="where to write the report")
    add("--against", metavar="DIR", help="the results of a second run on the same rows")
    add("--model", metavar="ID_OR_FOLDER", help="the batch's model, if it has moved")
    add("--no-trials", action="store_true", help="rank the words without testing them, which needs no model")


def run(options: argparse.Namespace) -> None:
    from flowcore.study import folders, suspects, wording  # loads pandas
    from flowcore.study.changes import Changes
    from flowcore.study.report import report

    results = folders.open_results(Path(options.results).expanduser())
    study, trials = results.study, suspects.Trials()
    changes = options.against and Changes(
        study, folders.open_results(Path(options.against).expanduser()).study
    )
    said = [f"{wording.headline(study)}.", wording.commonest_error(study), *wording.notes(study)]
    said += [wording.changes(changes)] if changes else []
    if not options.no_trials and (waiting := suspects.untried(suspects.lineups(study), trials)):
        if not (source := options.model or results.source):
            raise ModelError(f"{folders.MODEL_GONE} Or pass --no-trials.")
        results.require_same(model := load_model(source))
        for suspect in waiting:
            report_progress("Testing the suspect words", len(trials) / len(waiting))
            trials[suspect] = suspects.try_suspect(model, study, suspect)
        said.append(wording.verdict(trials, 0)[0])
    write_whole(
        options.html,
        report(
            study, f"the rows of {Path(options.results).resolve().name}", trials, changes or None
        ).encode(),
    )
    print_result("\n".join(map(printable, said)))
