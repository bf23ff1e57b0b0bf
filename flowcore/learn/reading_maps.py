"""A lesson on reading the flow map, from a saved result in which one word hands its evidence to another."""

from flowcore.analysis.flowmap import whole_map
from flowcore.analysis.result import Result
from flowcore.figures import captions, kinds, text, waterfall
from flowcore.figures.flowmap import MapWording
from flowcore.learn import drawing, real
from flowcore.learn.lesson import Lesson, Option, Puzzle, Scene

HEIGHT = drawing.HEIGHT + 40


def lesson(result: Result) -> Lesson:
    found = whole_map(result, "evidence")
    words, handovers = MapWording(result, found), found.handovers()
    layer, sender, receiver = next(key for key in handovers if key[2] != found.target)
    first, second = (words.name(found.lanes[at]) for at in (sender, receiver))
    last, carrier, _ = next(key for key in handovers if key[2] == found.target)
    evidence = kinds.whole_map(result, "evidence", HEIGHT).figure
    handed = f"In {words.layer(layer)}, {first} hands it to {second}, which takes it on to the answer."
    route = Puzzle(
        Scene(
            f"{captions.headline(result)}. Surprisingly, {first} gives {words.carried(found.scores[sender])} "
            "here. A word can reach the answer only by being attended to.",
            texts=(("The review", text.plain_text(result)),),
        ),
        f"How does most of the evidence of {first} reach the answer?",
        (
            Option("Directly", False, f"Read alone, {first} would mean the opposite. {handed}"),
            Option(f"Through {second}", True, handed),
            Option(
                "Through every word equally", False, f"Attention is spread out, but evidence is not. {handed}"
            ),
        ),
        (
            Scene(
                "Each word has a lane, and the layers run from left to right. A band that changes lanes is a "
                f"hand-over. Point at {first}, or press Play.",
                evidence,
            ),
            Scene(
                "A word's bands add up to its score, and the scores add up to the answer.",
                waterfall.waterfall(result, drawing.HEIGHT),
            ),
            Scene(
                "The same picture for attention flow is much alike for every word, because it does not know "
                "the answer. The diamonds mark each route's bottleneck.",
                kinds.whole_map(result, "flow", HEIGHT).figure,
            ),
        ),
    )
    largest = f"The widest band comes from {words.name(found.lanes[carrier])} in {words.layer(last)}."
    thirds = {
        "In the first layers": "By then the words have hardly mixed, so there is little to read.",
        "In the middle layers": "That is where the words are still settling their meaning.",
        "In the last layers": "The words have settled their meaning by then.",
    }
    third = 3 * last // result.record.layers
    timing = Puzzle(
        Scene("The answer forms in the top lane, which starts out empty.", texts=route.setup.texts),
        f"The model has {result.record.layers} layers. When does that lane take most of its evidence?",
        tuple(
            Option(label, at == third, f"{why} {largest}") for at, (label, why) in enumerate(thirds.items())
        ),
        (
            Scene(
                "Read the layer of each hand-over from the numbers under the map.",
                evidence,
            ),
        ),
    )
    return Lesson(
        "A score says how much a word mattered. The map shows its way to the answer.",
        (route, timing),
        "Follow the wide bands, and note where they change lanes. In the app you can cut one, and see "
        "whether the model misses it.",
        real.command(result, "--save assets/negation.flowcore"),
    )
