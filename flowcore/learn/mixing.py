"""Lessons on how layers mix tokens: attention, the residual connection and rollout."""

import numpy as np

from flowcore.engine.network import Network
from flowcore.engine.rollout import rollout
from flowcore.figures.captions import quoted
from flowcore.figures.style import BLUE, GREEN
from flowcore.learn import drawing
from flowcore.learn.lesson import Lesson, Option, Puzzle, Scene, amount, numeric_options

WORDS = ("not", "very", "good")
NAMES = tuple(map(quoted, WORDS))
EVERY, FIRST, LAST = range(3), 0, 2
# [layer, head, query, key], with one head.
ATTENTION = np.array(
    [
        [[[0.8, 0.2, 0.0], [0.8, 0.2, 0.0], [0.4, 0.0, 0.6]]],
        [[[0.6, 0.2, 0.2], [0.2, 0.4, 0.4], [0.2, 0.6, 0.2]]],
        [[[0.4, 0.4, 0.2], [0.0, 0.6, 0.4], [0.4, 0.2, 0.4]]],
    ]
)


def attention() -> Lesson:
    net = Network.from_attention(ATTENTION, residual=False, layers=(0, 2))
    weights, shares = net.capacity[-1, LAST], rollout(net)[LAST]
    loudest, origin = int(weights.argmax()), int(shares.argmax())

    def why(word: int) -> str:
        ends = f"{shares[word]:.0%} of the final {NAMES[LAST]} began as {NAMES[word]}"
        if word == origin:
            return f"It gets only {amount(weights[word])} in the last layer, yet {ends}."
        if word == loudest:
            return (
                f"That position gets the most attention in the last layer, but by then it holds "
                f"{net.capacity[0, word, origin]:.0%} {NAMES[origin]}. Only {ends}."
            )
        return f"A position does not simply keep its word: each layer refills it. Only {ends}."

    drawn = drawing.between(net, EVERY, LAST)
    routes = dict.fromkeys(drawing.edges_of(drawing.between(net, [origin], LAST).capacity > 0), BLUE)
    puzzle = Puzzle(
        Scene(
            f"Read from left to right. In the last layer, {NAMES[LAST]} takes "
            f"{amount(weights[loudest])} of its content from the position of {NAMES[loudest]}.",
            drawing.network(drawn, WORDS),
        ),
        f"Which input word makes up most of {NAMES[LAST]} at the far right?",
        tuple(Option(NAMES[word], word == origin, why(word)) for word in EVERY),
        (
            Scene(
                f"{NAMES[origin]} arrives by every blue route, mostly under another word's name.",
                drawing.network(drawn, WORDS, routes),
            ),
            Scene(
                "Following the weights back through both layers gives each input word's share.",
                drawing.columns(WORDS, shares, f"Share of the final {NAMES[LAST]}", spec=".0%"),
            ),
        ),
    )
    return Lesson(
        "In each layer, every token (a word, here) takes a mix of all the tokens. "
        "Its attention weights are the recipe.",
        (puzzle,),
        "After the first layer a position holds a mixture, so a later layer's weights point at positions, "
        "not at words.",
    )


def residual() -> Lesson:
    bare, kept = (Network.from_attention(ATTENTION[1:2], residual=on) for on in (False, True))
    weight, share = bare.capacity[0, LAST, LAST], kept.capacity[0, LAST, LAST]
    added = bare.capacity + np.eye(len(WORDS))
    own, total = added[0, LAST, LAST], added[0, LAST].sum()

    def drawn(net: Network, caption: str, marked: bool = True) -> Scene:
        colours = {(0, LAST, LAST): GREEN} if marked else {}
        return Scene(caption, drawing.network(drawing.between(net, EVERY, LAST), WORDS, colours))

    guesses = (
        (share, f"Its own edge grows to {amount(own)}, out of {amount(total)} in all."),
        (weight, "That is attention alone. The residual connection also carries the whole token across."),
        (own, f"You added the copy, but the edges now total {amount(total)}. A share divides by that total."),
        (
            (own - weight) / total,
            f"That is the copy alone. The token also pays {amount(weight)} of its attention to itself.",
        ),
    )
    puzzle = Puzzle(
        drawn(bare, f"One layer's attention into {NAMES[LAST]}, without the residual connection.", False),
        f"Add a whole copy of {NAMES[LAST]} to this mix. What share of the result is {NAMES[LAST]} itself?",
        numeric_options(share, guesses),
        (
            drawn(
                Network(added), f"Add the copy: the green edge goes from {amount(weight)} to {amount(own)}."
            ),
            drawn(kept, f"Divide every edge by their total, {amount(total)}, to make them shares again."),
        ),
    )
    return Lesson(
        "A layer does not replace a token. It adds the attention mix to what the token already held.",
        (puzzle,),
        "Rollout and flow count the copy and the mix equally. That is a convention: in a real model "
        "their sizes vary.",
    )


def products() -> Lesson:
    net = Network.from_attention(ATTENTION)
    so_far = [rollout(Network(net.capacity[: layer + 1])) for layer in range(net.layers)]
    first, second = net.capacity[0, :, FIRST], net.capacity[1, LAST]
    routes, share = first * second, so_far[1][LAST, FIRST]

    def worked(layer: int) -> str:
        pairs = zip(net.capacity[layer, LAST], so_far[layer - 1][:, FIRST], strict=True)
        terms = " + ".join(f"{amount(weight)} × {amount(held)}" for weight, held in pairs)
        return f"{terms} = {amount(so_far[layer][LAST, FIRST])}"

    guesses = (
        (share, f"Multiply along each route, then add the routes: {worked(1)}."),
        (routes.max(), "That is the strongest route alone. The others deliver some too, and they add up."),
        (
            np.minimum(first, second).sum(),
            "That takes each route's narrowest edge, as if they were pipes. Here they are shares, "
            "and a share of a share is a product.",
        ),
        (
            second[FIRST],
            f"That is the last layer's direct edge alone. Other positions hold {NAMES[FIRST]} too.",
        ),
    )
    steps = tuple(
        Scene(
            f"A row is a position, and a column is what it draws on. The share of {NAMES[FIRST]} in "
            f"{NAMES[LAST]} (bottom left) is the bottom row times the first column: {worked(layer)}.",
            drawing.product(
                {
                    f"Layer {layer + 1}": net.capacity[layer],
                    f"Mix after layer {layer}": so_far[layer - 1],
                    f"Mix after layer {layer + 1}": so_far[layer],
                },
                WORDS,
            ),
        )
        for layer in range(1, net.layers)
    )
    puzzle = Puzzle(
        Scene(
            f"Every route from {NAMES[FIRST]} to {NAMES[LAST]} in two layers, with residual connections.",
            drawing.network(drawing.between(Network(net.capacity[:2]), [FIRST], LAST), WORDS),
        ),
        f"What share of {NAMES[LAST]} on the right began as {NAMES[FIRST]}?",
        numeric_options(share, guesses),
        steps,
    )
    return Lesson(
        "Rollout keeps track of the mixture at every position, by multiplying the layers one after another.",
        (puzzle,),
        "One matrix product per layer adds up every route at once. With depth, the rows tend to grow alike.",
    )
