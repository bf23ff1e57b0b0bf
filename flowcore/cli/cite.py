"""`flowcore cite`: which sentences of some documents an answer rests on."""

import argparse
import json
import os
import sys
from pathlib import Path

from flowcore import api
from flowcore.cli.options import add_output_options, given, write_outputs
from flowcore.core.terminal import print_result
from flowcore.errors import InputError
from flowcore.explanation import Citation
from flowcore.figures import citations
from flowcore.inputs.documents import read_documents
from flowcore.models.request import DEFAULT_CITED_TOKENS
from flowcore.sharing.citing import tables

ASKED = ("question", "answer", "system", "span", "generate", "effort")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="a Hugging Face id or a folder; or a saved citation")
    about = "a text, Markdown or PDF file, or - for standard input; repeatable"
    add("--context", metavar="FILE", nargs="+", action="extend", help=about)
    add("--question", metavar="TEXT")
    add("--answer", metavar="TEXT", help="explain this answer, and do not write one")
    add("--system", metavar="TEXT", help="a system prompt")
    add("--span", metavar="WORDS", help="explain only these words of the answer")
    add("--generate", metavar="N", type=int, help=f"write at most N tokens (default: {DEFAULT_CITED_TOKENS})")
    add("--effort", type=float, help="multiplies the reruns (default: 1)")
    add("--dtype", choices=("float32", "bfloat16", "float16"), help="default: float32, if there is room")
    output = add_output_options(parser)
    output.add_argument("--csv", metavar="FILE")
    output.add_argument("--save", metavar="FILE", help="a file that reopens with no model")


def run(options: argparse.Namespace) -> None:
    if os.path.isfile(options.model):
        if extra := given(options, (*ASKED, "context", "dtype")):
            raise InputError(f"A file comes with no model to run, so leave out --{min(extra)}.")
        if not isinstance(saved := api.load(options.model), Citation):
            raise InputError("This file holds an explanation and no citation; open it with flowcore explain.")
        return show(saved, options)
    if not options.context or options.question is None:
        raise InputError("Give the documents with --context, and ask about them with --question.")
    documents = read_documents([sys.stdin.buffer if name == "-" else Path(name) for name in options.context])
    model = api.load_model(options.model, options.dtype) if options.dtype else options.model
    show(api.cite(model, documents, **given(options, ASKED)), options)


def show(citation: Citation, options: argparse.Namespace) -> None:
    citations.ask_instead(citation)
    write_outputs(options, citation, lambda: tables.to_csv(citation))
    print_result(json.dumps(tables.to_json(citation)) if options.json else tables.to_text(citation))
