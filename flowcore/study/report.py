"""A study as one HTML file that needs no network."""

from html import escape

from flowcore.core.counting import counted
from flowcore.sharing.document import document, paragraph, section
from flowcore.study import suspects, tables, wording
from flowcore.study.answers import Study
from flowcore.study.changes import Changes

MOST_ROWS = 100


def report(study: Study, data: str, trials: suspects.Trials, changes: Changes | None = None) -> str:
    """`data` names the rows. `trials` are those that have been run, and the report says what is missing."""
    title, notes = f"{study.model} on {data}", wording.notes(study)
    if len(study.inputs) < study.total:
        notes.insert(0, f"This covers {len(study.inputs):,} of {counted(study.total)}.")
    lead = f"<p>{escape(wording.commonest_error(study))}</p>"
    matrix = tables.confusion(study) if len(study.judged) else ""
    sections = [section(title, wording.headline(study), lead, matrix, *map(paragraph, notes))]
    colours = paragraph(wording.REGIONS if study.has_photos else wording.COLOURS)
    rows, noun = (study.errors, "error") if len(study.judged) else (study.answered, "answer")
    if len(rows):
        table = tables.rows(study, rows[:MOST_ROWS])
        sections.append(
            section(f"{noun.capitalize()}s", f"The most confident {noun}s", _part(len(rows)), colours, table)
        )
    if found := suspects.lineups(study):
        verdict, _ = wording.verdict(trials, waiting := len(suspects.untried(found, trials)))
        bodies = (
            f"<h3>{escape(wording.lineup_title(one))}</h3>{tables.lineup(one, trials, not waiting)}"
            for one in found
        )
        heading, how = (verdict, wording.TRIAL) if trials else ("The words that drive the answers", "")
        sections.append(section("Words", heading, paragraph(f"{wording.ranking(study)} {how}"), *bodies))
    if changes:
        table = tables.changes(changes, changes.changed[:MOST_ROWS], (study.model, changes.second.model))
        bodies = (one for one in (_part(len(changes.changed)), colours, table) if len(changes.changed))
        sections.append(section(f"Compared with {changes.second.model}", wording.changes(changes), *bodies))
    return document(title, sections, "Made with flowcore, the Attention Flow Explorer.")


def _part(count: int) -> str:
    return paragraph(f"These are the first {MOST_ROWS} of {count:,}." * (count > MOST_ROWS))
