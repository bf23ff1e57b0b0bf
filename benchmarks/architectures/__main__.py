"""Check every architecture in transformers' auto mappings, for each task that flowcore supports.

python -m benchmarks.architectures            prints the counts, and fails if any is wrong
python -m benchmarks.architectures --write    also rewrites the tables in docs/architectures.md
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import transformers

from benchmarks.architectures.checking import (
    AGREES,
    EVIDENCE_ONLY,
    NAME,
    REFUSED,
    Outcome,
    check,
    classes,
    start_worker,
)
from benchmarks.architectures.tasks import TASKS

PAGE, TABLES = Path(__file__).parents[2] / "docs" / "architectures.md", "## Results\n"
SOUND = (AGREES, EVIDENCE_ONLY, REFUSED)


def result(outcome: Outcome) -> str:
    """Without what differs from one model to the next, so that alike ones share a row."""
    if outcome.verdict == EVIDENCE_ONLY:
        return "Agrees with transformers, with evidence only"
    if outcome.verdict == AGREES:
        return "Agrees with transformers" + ", but evidence has no routes" * bool(outcome.reason)
    reason = outcome.reason.removeprefix(f"{NAME} ").split(";")[0].split(". Flow")[0]
    if reason.endswith("no adapter for"):
        return "Refused: flowcore has no adapter for it"
    if reason.startswith("failed when"):
        return "Refused with its own error, since transformers fails to run it too"
    if "ImportError" in reason:
        return f"Refused: it needs the package {reason.split('requires the ')[1].split()[0]}"
    return f"{outcome.verdict.capitalize()}: it {reason}"


def counts(outcomes: list[Outcome]) -> str:
    found = Counter((outcome.task, outcome.verdict) for outcome in outcomes)
    rows: list[list[object]] = [
        [task.title, *(found[name, verdict] for verdict in SOUND)] for name, task in TASKS.items()
    ]
    rows.append(["All", *(sum(outcome.verdict == verdict for outcome in outcomes) for verdict in SOUND)])
    lines: list[list[object]] = [
        ["Task", "Agree", "Agree, with evidence only", "Refused"],
        ["---"] * 4,
        *rows,
    ]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def tables(outcomes: list[Outcome]) -> str:
    parts = [f"{TABLES}\nThese are from transformers {transformers.__version__}.\n\n{counts(outcomes)}"]
    for name, task in TASKS.items():
        rows: dict[str, list[str]] = {}
        for outcome in outcomes:
            if outcome.task == name:
                rows.setdefault(result(outcome), []).append(f"`{outcome.architecture}`")
        parts.append(f"\n### {task.title}\n\n| Result | Architectures |\n|---|---|\n")
        parts += [f"| {said} | {', '.join(names)} |\n" for said, names in sorted(rows.items())]
    return "".join(parts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    jobs = [(task, architecture) for task in TASKS for architecture in classes(task)]
    with ProcessPoolExecutor(initializer=start_worker) as pool:
        outcomes = list(pool.map(check, *zip(*jobs, strict=True)))
    print(counts(outcomes))
    if faults := [outcome for outcome in outcomes if outcome.verdict not in SOUND]:
        print(*(" · ".join(fault) for fault in faults), sep="\n")
    elif options.write:
        PAGE.write_text(PAGE.read_text("utf-8").partition(TABLES)[0] + tables(outcomes), "utf-8")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
