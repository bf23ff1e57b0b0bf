"""Scores as JSON, CSV and a table for the terminal."""

import csv
import io
from dataclasses import asdict
from typing import Any

from flowcore.analysis.result import Result
from flowcore.core.terminal import printable
from flowcore.figures import captions, matches, phrases, tags, verdicts

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def to_json(result: Result) -> dict[str, Any]:
    record = result.record
    found = {
        "model": record.model,
        "revision": record.revision,
        "answer": asdict(result.answer) if result.answer else None,
        "tokens": result.tokens,
        "kinds": [token.kind for token in record.tokens],
        "targets": result.targets.tolist(),
        "scores": {method: result.scores(method).tolist() for method in result.methods},
        "shares": {method: result.shares(method).tolist() for method in result.methods},
        "settings": asdict(result.settings),
        "approximate": result.approximate,
        "notes": notes(result),
        "precision": record.precision or None,
        "titles": {method: result.method(method).label for method in result.methods},
        "summary": captions.drivers(result, result.methods[0]),
    }
    if result.method(result.methods[0]).is_measured and (measured := result.attribution):
        found["attribution"] = {name: value for name, value in asdict(measured).items() if name != "scores"}
    if record.generated:
        found |= {"generated": [token.label for token in record.generated], "step": record.step}
    if record.tags:
        found |= {"entities": tags.entities(record), "step": record.step}
    elif record.outputs:
        found["outputs"] = {output.label: output.value for output in record.outputs}
    if result.has_matches:
        pairs = result.matches()
        found["matches"] = {"first": pairs.first, "second": pairs.second, "values": pairs.values.tolist()}
    found |= {name: value for name in ("forced", "dropped") if (value := getattr(record, name))}
    if record.forecast:
        bands = dict(zip(("low", "median", "high"), record.forecast.bands.tolist(), strict=True))
        found |= {"forecast": bands, "step": record.step}
    if any(token.extent for token in record.tokens):
        found["extents"] = [token.extent or None for token in record.tokens]
    if result.checked:
        found["trust"] = {method: check._asdict() for method, check in result.checked.checks.items()}
    return found


def notes(result: Result) -> list[str]:
    record = result.record
    numbers = phrases.listed(
        [f"{one.label} {phrases.number(one.value)}" for one in record.outputs if not one.positions]
    )
    no_flow = record.no_flow and f"{record.no_flow} They are left out; the evidence is measured as ever."
    return list(
        filter(
            None, (*record.notes, numbers and f"The model predicts {numbers}.", record.no_evidence, no_flow)
        )
    )


def to_csv(result: Result) -> bytes:
    """With a byte-order mark for Excel, and an apostrophe before any token that it would run as a formula."""
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(
        ["position", "token", "kind", *(as_text(_column(result, method)) for method in result.methods)]
    )
    columns = [result.scores(method).tolist() for method in result.methods]
    for position, (token, *scores) in enumerate(zip(result.record.tokens, *columns, strict=True)):
        writer.writerow([position, as_text(token.label), token.kind, *scores])
    return file.getvalue().encode("utf-8-sig")


def to_text(result: Result) -> str:
    columns = [result.scores(method) for method in result.methods]
    leading = result.methods[0]
    lines = [captions.headline(result), captions.drivers(result, leading), *notes(result)]
    lines += filter(None, [captions.balance(result, leading)])
    if result.has_matches:
        lines.append(matches.summary(result))
    if result.record.tags:
        lines.insert(0, tags.summary(result.record))
    if result.checked:
        lines.append(verdicts.verdict(result.checked, result.view(target=None).methods[0]).sentence)
    if generated := result.record.generated:
        lines.insert(0, "Generated: " + "".join(token.text for token in generated).strip())
    # The token comes last, where wide and right-to-left characters cannot upset the columns.
    lines += [
        "",
        "    # " + "".join(f"{_column(result, method):>12} " for method in result.methods) + " token",
    ]
    for position, label in enumerate(result.tokens):
        lines.append(
            f"{position:5} " + "".join(f"{column[position]:z12.5f} " for column in columns) + f" {label}"
        )
    if result.record.precision:
        lines += ["", f"Run in {result.record.precision}."]
    return "\n".join(map(printable, lines))


def as_text(cell: str) -> str:
    return "'" * cell.startswith(FORMULA_STARTS) + cell


def _column(result: Result, method: str) -> str:
    return method + " (approximate)" * result.method(method).approximate
