"""`flowcore trace`: the circuit behind a language model's choice."""

import argparse
import json
from functools import partial

from flowcore import api
from flowcore.circuits import outputs
from flowcore.cli.options import (
    add_output_options,
)
from flowcore.core.terminal import print_result
from flowcore.core.writing import write_whole


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model")
    parser.add_argument("--text", required=True)
    add_answer = partial(parser.add_argument, required=True, action="append")
    add_answer("--good", help="the preferred answer, with its leading space; repeatable")
    add_answer("--bad", help="its rival; repeatable")
    add_output_options(parser).add_argument("--graphml", metavar="FILE")


def run(options: argparse.Namespace) -> None:
    circuit, result = outputs.trace_with_flow(
        api.load_model(options.model, "float32"), options.text, options.good, options.bad
    )
    if options.html:
        write_whole(options.html, outputs.circuit_report(circuit, result).encode())
    if options.graphml:
        write_whole(options.graphml, circuit.to_graphml().encode())
    print_result(json.dumps(circuit.to_json()) if options.json else outputs.to_text(circuit))
