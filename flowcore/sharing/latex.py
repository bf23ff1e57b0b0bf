"""Tables of methods as LaTeX, for the booktabs package. A user's text stays text."""

from collections.abc import Iterable, Sequence

from flowcore.analysis.result import Result
from flowcore.errors import InputError
from flowcore.figures import captions, verdicts
from flowcore.figures.phrases import number

ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " "}
    | {
        "“": "``",
        "”": "''",
        "ρ": r"$\rho$",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "↵": r"$\hookleftarrow$",
    }
)


def to_latex(result: Result, kind: str) -> str:
    subject = f"{result.record.model}. {captions.headline(result)}."
    if kind == "scores":
        columns = [result.unit_scores(method) for method in result.methods]
        rows = [
            [unit.token.label, *(number(score, 3) for score in scores)]
            for unit, *scores in zip(result.units, *columns, strict=True)
        ]
        header = ["Part", *(result.method(method).label for method in result.methods)]
        is_log_odds = (
            result.answer
            and result.answer.is_probability
            and result.method(result.methods[0]).in_output_units
        )
        return table(
            header, rows, f"Each method's scores. {subject}" + " Evidence is in log-odds." * bool(is_log_odds)
        )
    if kind == "trust":
        checked = result.checked or result.trust()
        unit = "in percentage points" if checked.is_probability else "in the output's units"
        header = ["Method", "Comprehensiveness ↑", "Sufficiency ↓", "ρ with leave-one-out"]
        about = f"The trust check, {unit}, as means over the top 10, 20 and 50% of the parts. {subject}"
        return table(header, verdicts.table(checked)[1], about)
    raise InputError(f"There is no table {kind!r}; choose scores or trust.")


def table(header: Sequence[str], rows: Iterable[Sequence[str]], caption: str) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(cells) + r" \\"

    body = [
        line(
            [name.translate(ESCAPES), *(f"${cell.replace(',', '{,}')}$" if cell else "" for cell in numbers)]
        )
        for name, *numbers in rows
    ]
    head = line([cell.translate(ESCAPES) for cell in header])
    opening = [r"\begin{table}", r"\centering", rf"\caption{{{caption.translate(ESCAPES)}}}"]
    opening += [rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}", r"\toprule", head, r"\midrule"]
    return "\n".join([*opening, *body, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])
