"""What a real model's answers are said to rest on."""

import math

import numpy as np
import pytest

import flowcore
from flowcore.analysis.sources import Effect
from flowcore.core.paths import APP_FOLDER
from flowcore.figures import citations
from flowcore.inputs.sentences import sentence_spans
from flowcore.methods.citing import scoring
from flowcore.models.catalogue import SMOLLM

PROSE = (APP_FOLDER / "benchmarks" / "prose.txt").read_text("utf-8")
OTHERS = [" ".join(PROSE[start:stop].split()) for start, stop in sentence_spans(PROSE)][:12]
FACT, MUSEUM = (
    "The code for the cellar door is 7391.",
    "The museum is by the river. It opened in 1962. Entry is free.",
)


@pytest.mark.parametrize("place", [0, 3, 6, 9, 12])
def test_a_planted_fact_is_cited_first_wherever_it_lies(real, place):
    text = " ".join([*OTHERS[:place], FACT, *OTHERS[place:]])
    found = flowcore.cite(real(SMOLLM), text, "What is the code for the cellar door?", generate=16)
    assert "7391" in found.answer and found.cited[0] == place == found.scores.argmax()
    assert found.sources[place].text == FACT


def test_an_answer_that_the_model_knows_needs_no_documents(real):
    found = flowcore.cite(real(SMOLLM), MUSEUM, "What is the capital of France?")
    assert "Paris" in found.answer and not found.cited
    assert citations.headline(found).startswith("The model did not need the documents")
    assert found.summary.endswith("the model still says it.")


def test_a_fact_that_is_stated_twice_is_cited_twice(real):
    text = MUSEUM + " The museum first opened its doors in 1962. There is a café."
    found = flowcore.cite(
        real(SMOLLM), text, "When did the museum open?", "The museum opened in 1962.", span="1962"
    )
    assert sorted(found.cited) == [1, 3] and "Without sentences 2 and 4, “1962” falls" in found.summary


def test_each_part_of_a_supplied_answer_finds_its_own_source(real):
    documents = {
        "Garden": "The roses are red. The pond is deep.",
        "Kitchen": "The oven is new. The kettle is green.",
    }
    found = flowcore.cite(
        real(SMOLLM), documents, "What do you know?", "The pond is deep. The kettle is green."
    )
    assert {1, 3} <= set(found.cited) and "as this model would score it" in citations.notes(found)[0]
    assert [found.select(words).cited[0] for words in ("The pond is deep.", "green")] == [1, 3]


def test_an_invented_sentence_is_marked_as_having_no_source(real):
    found = flowcore.cite(
        real(SMOLLM), MUSEUM, "When did the museum open?", "The museum opened in 1962. Penguins cannot fly."
    )
    assert [claim.sources for claim in found.claims] == [(1,), ()]
    assert citations.headline(found).startswith("Part of the answer rests on")
    assert citations.notes(found)[0] == "No source was found for “Penguins cannot fly.”"
    assert "rests on" not in citations.headline(found.select("Penguins cannot fly."))


def test_reruns_go_to_the_parts_that_matter_and_overrule_the_pass():
    effects, tried = np.array([0, 9, 0, 8, 7, 6, 5, 0, 0, 0.0]), []
    guide = np.array([10, 9, 0.1, 8, 7, 6, 5, 0.1, 0.1, 0.1])
    scores = scoring.measure(guide, effects.sum(), lambda at: tried.append(at) or effects[at], 3, 10)
    assert tried == [0, 1, 3, 4, 5, 6] and scores.sum() == pytest.approx(35)
    assert np.argsort(-scores)[:5].tolist() == [1, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("share", "spelled"),
    [
        (0.71, "71%"),
        (0.002, "0.2%"),
        (0.9996, "over 99.9%"),
        (0.994, "99.4%"),
        (5e-5, "1 in 20,000"),
        (2e-7, "1 in 5 million"),
        (1e-200, "under 1 in a trillion"),
    ],
)
def test_a_chance_is_never_a_false_zero(share, spelled):
    assert citations.chance(Effect((), math.log(share), False)) == spelled
