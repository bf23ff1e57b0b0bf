"""The fast path: FlowPrune's three-layer bound, and a greedy routing that proves it.

The end cut, min(capacity leaving the source, capacity entering the target), is an upper bound on a
pair's flow. Any feasible routing is a lower bound. Where they meet, the value is exact.

Attention has room to spare between tokens; what is scarce is the way out of one token and into
another. So the routing is two sweeps that track only how much each token holds. `plan` works back
from the target and thins its demand over many tokens. `deliver` works forward from the source, thins
its supply likewise, and moves it to where the plan wants it. Both respect every capacity and drop
what does not fit, so no edge flow is ever stored.
"""

import numpy as np

from flowcore.engine.bitsets import bit
from flowcore.engine.compiling import compiled, vectorised

# A routing this close to its bound has met it; the rest is rounding in a sum of many edges.
PROOF_TOLERANCE = 1e-13
# Tuning, which decides how many pairs are proved and never their values. A token is crowded when it
# wants, or holds, this many times the average. The plan leaves room on its edges for catching up.
CROWDED_DEMAND, CROWDED_SUPPLY, PLANNED_SHARE = 2.0, 3.0, 0.8


@compiled
def end_cuts(capacity: np.ndarray, before_last: np.ndarray, useful: np.ndarray, target: int) -> np.ndarray:
    """[(leaving, entering), source]: each end's capacity, over the edges on some path between them."""
    _, tokens, _ = capacity.shape
    ends = np.zeros((2, tokens))
    for query in range(tokens):
        if useful[1, query >> 6] & bit(query):
            for source in range(tokens):
                ends[0, source] += capacity[0, query, source]
    last = capacity[-1, target]
    for source in range(tokens):
        entering = 0.0
        for key in range(tokens):
            entering += last[key] if before_last[source, key >> 6] & bit(key) else 0.0
        ends[1, source] = entering
    return ends


@vectorised
def overlap(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] if first[index] < second[index] else second[index]
    return total


@compiled
def gather(edges: np.ndarray, spare: np.ndarray, query: int, need: float) -> float:
    """Take up to `need` from the other tokens' `spare`, evenly over the edges; return the amount."""
    own, spare[query] = spare[query], 0.0
    room = overlap(edges, spare)
    if room > 0:
        share = min(1.0, need / room)
        for key in range(len(spare)):
            spare[key] -= share * min(edges[key], spare[key])
    spare[query] = own
    return min(need, room)


@compiled
def plan(capacity: np.ndarray, residual: np.ndarray, final: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """[row, token] amounts that are certain to get through to a last row that wants `final`.

    `residual` is the diagonal of `capacity`. `allowed` is infinite at the tokens that may be used
    and 0 elsewhere, so that a minimum applies it.
    """
    layers, tokens, _ = capacity.shape
    wanted, light = np.zeros((layers + 1, tokens)), np.empty(tokens)
    for token in range(tokens):
        wanted[layers, token] = min(final[token], allowed[token])
    level = CROWDED_DEMAND * wanted[layers].sum() / max(1, int(np.count_nonzero(allowed)))
    for layer in range(layers - 1, 0, -1):
        after, before, stay = wanted[layer + 1], wanted[layer], residual[layer]
        for token in range(tokens):
            light[token] = allowed[token] if after[token] <= min(level, stay[token]) else 0.0
        for query in range(tokens):
            left, excess = after[query], after[query] - min(level, stay[query])
            edges = capacity[layer, query]
            room = overlap(edges, light) if excess > 0 else 0.0
            if room > 0:
                share = min(PLANNED_SHARE, excess / room)
                for key in range(tokens):
                    before[key] += share * min(edges[key], light[key])
                left = max(0.0, left - share * room)
            before[query] += min(left, stay[query])
    return wanted


@compiled
def deliver(
    capacity: np.ndarray,
    residual: np.ndarray,
    wanted: np.ndarray,
    allowed: np.ndarray,
    source: int,
    bound: float,
) -> bool:
    """Whether `bound` can get from the source to where some row of the plan wants it."""
    layers, tokens, _ = capacity.shape
    goal = bound * (1 - PROOF_TOLERANCE)
    held = np.minimum(capacity[0, :, source], allowed)
    level = CROWDED_SUPPLY * goal / max(1, int(np.count_nonzero(allowed)))
    spare, arriving, edges, unused = np.empty(tokens), np.empty(tokens), np.empty(tokens), np.empty(tokens)
    for layer in range(1, layers):
        if overlap(held, wanted[layer]) >= goal:
            return True
        after, stay = wanted[layer + 1], residual[layer]
        for token in range(tokens):
            kept = min(held[token], after[token], stay[token])
            spare[token], held[token], arriving[token] = held[token] - kept, kept, 0.0
            unused[token] = allowed[token] if spare[token] <= level else 0.0
        # Three steps, no two of which use the same edge. First, crowded demands take what they can.
        for query in range(tokens):
            if after[query] > level:
                if after[query] > held[query]:
                    arriving[query] = gather(capacity[layer, query], spare, query, after[query] - held[query])
                unused[query] = 0.0
        # Then crowded supplies spread out.
        for key in range(tokens):
            if spare[key] > level:
                for query in range(tokens):
                    edges[query] = min(capacity[layer, query, key], unused[query])
                room = edges.sum()
                share = min(1.0, spare[key] / room) if room > 0 else 0.0
                for query in range(tokens):
                    arriving[query] += share * edges[query]
                held[key] += max(0.0, spare[key] - share * room)
                spare[key] = 0.0
        # Last, small surpluses go to the tokens that are still short.
        missing = goal
        for token in range(tokens):
            missing -= min(after[token], held[token] + arriving[token])
        for query in range(tokens):
            need = after[query] - held[query] - arriving[query]
            if need > 0 and unused[query] and missing > 0:
                taken = gather(capacity[layer, query], spare, query, need)
                arriving[query] += taken
                missing -= taken
        for token in range(tokens):
            held[token] = arriving[token] + min(held[token] + spare[token], stay[token])
    return overlap(held, wanted[layers]) >= goal


@compiled
def prove(
    capacity: np.ndarray,
    residual: np.ndarray,
    between: np.ndarray,
    target: int,
    sources: np.ndarray,
    bounds: np.ndarray,
) -> np.ndarray:
    """Whether the routing meets each source's bound, using only the tokens in its `between` set."""
    layers, tokens, _ = capacity.shape
    proved = np.zeros(len(sources), np.bool_)
    wanted, allowed = np.zeros((layers, tokens)), np.zeros(tokens)
    for index, source in enumerate(sources):
        # Without a causal mask the set stays the same, and one plan serves every source.
        changed = False
        for token in range(tokens):
            usable = (between[source, token >> 6] & bit(token)) != 0
            changed |= usable != (allowed[token] > 0)
            allowed[token] = np.inf if usable else 0.0
        if changed:
            wanted = plan(capacity[:-1], residual, capacity[-1, target], allowed)
        proved[index] = deliver(capacity[:-1], residual, wanted, allowed, source, bounds[index])
    return proved
