"""The `flowcore` command. Results go to stdout; progress and one-line errors go to stderr."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from flowcore.cli import batch, cite, explain, report, serve, trace
from flowcore.core.progress import listening
from flowcore.core.terminal import printable, show_progress, with_flag
from flowcore.errors import OUT_OF_MEMORY, FlowcoreError, located
from flowcore.inputs.reading import AmbiguousInput

COMMANDS = {
    "explain": (explain, "explain one input"),
    "cite": (cite, "find the sentences of some documents that an answer rests on"),
    "trace": (trace, "trace the circuit behind a language model's choice"),
    "batch": (batch, "explain a whole data set"),
    "report": (report, "write an offline report of what a batch's model got wrong"),
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)}; see `{self.prog} --help`.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    try:
        with listening(show_progress):
            return options.run(options) or 0
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # such as `| head`; closing the pipe at exit would fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except AmbiguousInput as error:
        reason = with_flag(str(error), error.option)
    except FlowcoreError as error:
        reason = str(error)
    except MemoryError:
        reason = OUT_OF_MEMORY
    except Exception as error:
        reason = f"The code failed ({located(error)}); please report this."
    show_progress("", None)
    print(f"flowcore: {printable(reason)}", file=sys.stderr)
    return 1


def parser() -> Parser:
    about = "See how information moves through a transformer. With no command, open the app."
    top = Parser(prog="flowcore", description=about)
    serve.add_arguments(top)
    top.set_defaults(run=serve.run)
    commands = top.add_subparsers(title="commands")
    for name, (module, purpose) in COMMANDS.items():
        command = commands.add_parser(name, help=purpose)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return top
