"""The sentences about a study. They are plain text, and say only what was counted."""

from flowcore.core.counting import counted
from flowcore.figures.phrases import listed, quoted
from flowcore.study.answers import Study
from flowcore.study.changes import Changes
from flowcore.study.suspects import FEWEST_FOR_ALARM, TRIAL_ROWS, Lineup, Trials, shortcuts

TRIAL = (
    f"Each word was taken out of up to {TRIAL_ROWS} rows that have it, and put at a random place into up to "
    f"{TRIAL_ROWS} rows with another answer. The model was then asked again."
)
MOST_CAUSES = 3
COLOURS = "Blue words count for the answer, and orange against it."
REGIONS = "The lit regions count for the answer."


def share(part: int, whole: int) -> str:
    """Never a false 0% or 100%."""
    shown = (f"{part / whole:.{digits}%}" for digits in range(int(whole >= 200), 7))
    return next(text for text in shown if float(text[:-1]) % 100 or part in (0, whole))


def headline(study: Study) -> str:
    so_far = " so far" * (len(study.inputs) < study.total)
    if judged := len(study.judged):
        right = judged - len(study.errors)
        return f"Accuracy{so_far} is {share(right, judged)}: {right:,} of {judged:,} answers are right"
    if not len(counts := study.answered["prediction"].value_counts()):
        return "No row has been answered" + so_far
    label = quoted(counts.index[0])
    return f"The model answers {label} for {counts.iloc[0]:,} of {counted(counts.sum())}{so_far}"


def commonest_error(study: Study) -> str:
    if not len(study.answered):
        return ""
    if not len(study.judged):
        why = "No label matches a class" if study.inputs["gold"].notna().any() else "The rows have no labels"
        return f"{why}, so there is no accuracy to show."
    if not len(kinds := study.error_kinds):
        return "The model makes no errors on these rows."
    (gold, answer), count = kinds.index[0], kinds.iloc[0]
    if len(study.errors) == 1:
        return f"The only error is to answer {quoted(answer)} where the label is {quoted(gold)}."
    which = "One of the commonest errors" if (kinds == count).sum() > 1 else "The commonest error"
    return f"{which} is to answer {quoted(answer)} where the label is {quoted(gold)} ({counted(count)})."


def notes(study: Study) -> list[str]:
    found, blank = list(study.notes), study.answered["gold"].isna().sum()
    if len(study.judged) and blank:
        found.append(
            f"{counted(blank)} with no label {'is' if blank == 1 else 'are'} left out of the accuracy."
        )
    if len(failed := study.failed):
        causes = failed.drop_duplicates("problem")[:MOST_CAUSES]
        named = (
            f"{name}: {problem}" for name, problem in zip(causes["name"], causes["problem"], strict=True)
        )
        found.append(
            f"{counted(len(failed))} could not be answered{', such as' * (len(causes) < len(failed))}:"
        )
        found += named
    return found


def ranking(study: Study) -> str:
    explained = study.words["row"].nunique()
    return f"The words are ranked by their evidence in {explained:,} of {counted(study.total)}."


def lineup_title(lineup: Lineup) -> str:
    if lineup.gold is None:
        return f"Words that drive {quoted(lineup.label)}"
    return f"Words behind a wrong {quoted(lineup.label)} on {quoted(lineup.gold)} rows"


def verdict(trials: Trials, waiting: int) -> tuple[str, str]:
    """A sentence, and its tone. No alarm is raised before a word's rivals have been tried."""
    if waiting or not trials:
        return f"{counted(len(trials), 'word')} tested so far, and {waiting} to go.", "info"
    found = shortcuts(trials)
    word, label = first = found[0] if found else max(trials, key=lambda one: trials[one].inserted.share)
    (flipped, tried), mended = trials[first].inserted, trials[first].mended
    turns = f"put into {counted(tried)} with another answer, it turns {flipped} of them into {quoted(label)}."
    if found:
        harm = f" Without it, {mended} more of its own rows are right." * (mended > 1)
        more = f" So may {listed([quoted(one.word) for one in found[1:]])}." * (len(found) > 1)
        return f"{quoted(word)} may be a shortcut: {turns}{harm}{more}", "poor"
    if tried < FEWEST_FOR_ALARM:
        return "There are too few rows with different answers to tell whether a word is a shortcut.", "info"
    none = f"No shortcut stands out among the {counted(len(trials), 'word')} tested."
    return f"{none} The strongest is {quoted(word)}: {turns}", "good"


def changes(found: Changes) -> str:
    shared, changed = len(found.shared), len(found.changed)
    is_open = len(found.second.inputs) < found.second.total
    said = f"The two runs differ on {changed:,} of {counted(shared, 'answer')}{' so far' * is_open}."
    if changed and (judged := found.shared["correct"].count()):
        before, after = (share(int(found.shared[name].sum()), judged) for name in ("correct", "correct_2"))
        said += f" The second mends {counted(found.mended, 'error')} and makes {found.broken:,} new, "
        said += f"so accuracy goes from {before} to {after}."
    return said + " Their classes have different names, and were matched by number." * bool(found.by_number)
