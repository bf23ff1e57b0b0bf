"""Exact maximum flow for any pair: Dinic's algorithm on the dense layered array, with bit sets.

Every node with an unbounded path to the target counts as a sink. The flow array is never cleared:
an entry counts only while its bit in `carrying` is set.
"""

from typing import NamedTuple

import numpy as np

from flowcore.engine.bitsets import ONE, bit, lowest, strike
from flowcore.engine.compiling import compiled
from flowcore.engine.proof import PROOF_TOLERANCE


class Workspace(NamedTuple):
    """One thread's scratch memory. A group is the nodes of one row at one distance from the source."""

    flow: np.ndarray  # [layer, query, key]
    unsaturated: np.ndarray  # [layer, key] -> queries with room left
    carrying: np.ndarray  # [layer, query] -> keys that send flow
    reached: np.ndarray  # [row] -> tokens that the source can still reach
    members: np.ndarray  # [group] -> tokens
    groups: np.ndarray  # [group, (row, group ahead, group behind)]
    path: np.ndarray  # [depth, (group, token)]
    amounts: np.ndarray  # [depth, (offered, sent)]


def workspace(layers: int, tokens: int) -> Workspace:
    words, nodes = -(-tokens // 64), (layers + 1) * tokens + 2
    return Workspace(
        np.empty((layers, tokens, tokens)),
        np.empty((layers, tokens, words), np.uint64),
        np.empty((layers, tokens, words), np.uint64),
        np.empty((layers + 1, words), np.uint64),
        np.empty((nodes, words), np.uint64),
        np.empty((nodes, 3), np.int64),
        np.empty((nodes, 2), np.int64),
        np.empty((nodes, 2)),
    )


@compiled
def unbounded_ancestors(capacity: np.ndarray, target: int) -> np.ndarray:
    """[row] -> the tokens that reach the target over infinite edges alone."""
    layers, tokens, _ = capacity.shape
    sinks = np.zeros((layers + 1, -(-tokens // 64)), np.uint64)
    sinks[layers, target >> 6] = bit(target)
    for layer in range(layers - 1, -1, -1):
        for query in range(tokens):
            if sinks[layer + 1, query >> 6] & bit(query):
                for key in range(tokens):
                    if capacity[layer, query, key] == np.inf:
                        sinks[layer, key >> 6] |= bit(key)
    return sinks


@compiled
def open_edges(work: Workspace, added: np.ndarray, useful: np.ndarray) -> None:
    """Let the search use more edges, which brings every useful node back within reach."""
    extra, unsaturated, reached = added.ravel(), work.unsaturated.ravel(), work.reached.ravel()
    for index in range(len(extra)):
        unsaturated[index] |= extra[index]
    for index, word in enumerate(useful.ravel()):
        reached[index] = word


@compiled
def empty(work: Workspace, edges: np.ndarray, useful: np.ndarray) -> None:
    """Remove all flow, and confine the search to the nodes in `useful`."""
    work.unsaturated.fill(0)
    work.carrying.fill(0)
    open_edges(work, edges, useful)


@compiled
def search(work: Workspace, source: int) -> int:
    """Group the nodes by distance from the source, and return the number of groups.

    Group 0 stays empty and stands for "none"; group 1 is the source.
    """
    members, groups, reached = work.members, work.groups, work.reached
    rows, words = reached.shape
    unseen = reached.copy()
    members[:2] = 0
    members[1, source >> 6] = bit(source)
    groups[1, 0] = 0
    newest = np.zeros(rows + 1, np.int64)
    missing = np.empty(words, np.uint64)
    first, count = 1, 2
    while first < count:
        stop = count
        for group in range(first, stop):
            row = groups[group, 0]
            for other in (row + 1, row - 1):
                if not 0 < other < rows:
                    continue
                for word in range(words):
                    missing[word] = unseen[other, word]
                strike(
                    missing, members[group], work.unsaturated[row] if other > row else work.carrying[other]
                )
                for word in range(words):
                    if missing[word] != unseen[other, word]:
                        if newest[other] < stop:
                            newest[other] = count
                            groups[count, 0] = other
                            members[count] = 0
                            count += 1
                        members[newest[other], word] |= unseen[other, word] ^ missing[word]
                        unseen[other, word] = missing[word]
        for group in range(first, stop):
            ahead, behind = newest[groups[group, 0] + 1], newest[groups[group, 0] - 1]
            groups[group, 1] = ahead if ahead >= stop else 0
            groups[group, 2] = behind if behind >= stop else 0
        first = stop
    # What the source cannot reach now, no later augmentation brings back.
    reached &= ~unseen
    return count


@compiled
def drop_dead_ends(work: Workspace, sinks: np.ndarray, count: int) -> bool:
    """Keep in each group only the nodes that lead to a sink; say whether the source does."""
    members, groups, unsaturated, carrying = work.members, work.groups, work.unsaturated, work.carrying
    words = members.shape[1]
    alive = np.zeros(count, np.bool_)
    for group in range(count - 1, 0, -1):
        row, ahead, behind = groups[group, 0], groups[group, 1], groups[group, 2]
        for own in range(words):
            kept = members[group, own] & sinks[row, own]
            todo = members[group, own] & ~kept if alive[ahead] or alive[behind] else np.uint64(0)
            while todo:
                token = lowest(own, todo)
                todo &= todo - ONE
                for word in range(words):
                    if (alive[ahead] and unsaturated[row, token, word] & members[ahead, word]) or (
                        alive[behind] and carrying[row - 1, token, word] & members[behind, word]
                    ):
                        kept |= bit(token)
                        break
            members[group, own] = kept
            alive[group] |= kept != 0
    return alive[1]


@compiled
def push(capacity: np.ndarray, work: Workspace, sinks: np.ndarray, source: int, limit: float) -> float:
    """Send a blocking flow of at most `limit` through the groups; return how much was sent.

    A node is offered an amount and shares it among its children before returning, so the edges
    near the source are walked once rather than once per path.
    """
    flow, unsaturated, carrying = work.flow, work.unsaturated, work.carrying
    members, groups, path, amounts = work.members, work.groups, work.path, work.amounts
    words = members.shape[1]
    wide_sink = sinks[:-1].any()
    depth = 0
    path[0, 0], path[0, 1] = 1, source
    amounts[0, 0], amounts[0, 1] = limit, 0.0
    while True:
        group, token = path[depth, 0], path[depth, 1]
        row = groups[group, 0]
        wanted = amounts[depth, 0] - amounts[depth, 1]
        child, child_group, room = -1, groups[group, 1], 0.0
        if wanted > 0 and child_group:
            # Scanning on from the token itself tries the residual edge, then its wide local edges.
            word, onward = token >> 6, ~(bit(token) - ONE)
            for _ in range(words + 1):
                options = unsaturated[row, token, word] & members[child_group, word] & onward
                if options & sinks[row + 1, word]:
                    child = lowest(word, options & sinks[row + 1, word])
                    break
                if options and child < 0:
                    child = lowest(word, options)
                    if not wide_sink:
                        break
                word, onward = (word + 1 if word + 1 < words else 0), ~np.uint64(0)
            if child >= 0:
                room = capacity[row, child, token]
                if carrying[row, child, token >> 6] & bit(token):
                    room -= flow[row, child, token]
        if wanted > 0 and child < 0 and groups[group, 2]:
            child_group = groups[group, 2]
            for word in range(words):
                options = carrying[row - 1, token, word] & members[child_group, word]
                if options:
                    child = lowest(word, options)
                    room = flow[row - 1, token, child]
                    break
        if child >= 0:
            depth += 1
            path[depth, 0], path[depth, 1] = child_group, child
            amounts[depth, 0] = min(wanted, room)
            amounts[depth, 1] = (
                amounts[depth, 0] if sinks[groups[child_group, 0], child >> 6] & bit(child) else 0
            )
            continue

        sent = amounts[depth, 1]
        if wanted > 0:
            members[group, token >> 6] &= ~bit(token)
        else:
            sent = amounts[depth, 0]
        if depth == 0:
            return sent
        depth -= 1
        if sent == 0:
            continue
        # Comparing before adding makes a full edge or node exactly full, with no rounding left over.
        if sent >= amounts[depth, 0] - amounts[depth, 1]:
            amounts[depth, 1] = amounts[depth, 0]
        else:
            amounts[depth, 1] += sent
        parent = path[depth, 1]
        if groups[path[depth, 0], 0] < row:
            layer, full, before = row - 1, capacity[row - 1, token, parent], 0.0
            if carrying[layer, token, parent >> 6] & bit(parent):
                before = flow[layer, token, parent]
            carrying[layer, token, parent >> 6] |= bit(parent)
            flow[layer, token, parent] = before + sent
            if sent >= full - before or before + sent >= full:
                flow[layer, token, parent] = full
                unsaturated[layer, parent, token >> 6] &= ~bit(token)
        else:
            flow[row, parent, token] -= sent
            if flow[row, parent, token] < capacity[row, parent, token]:
                unsaturated[row, token, parent >> 6] |= bit(parent)
            if flow[row, parent, token] <= 0:
                carrying[row, parent, token >> 6] &= ~bit(token)


@compiled
def fill(
    capacity: np.ndarray, work: Workspace, sinks: np.ndarray, source: int, value: float, bound: float
) -> float:
    """Augment a flow of `value` until it meets `bound` or no sink is in reach; return its new value."""
    while drop_dead_ends(work, sinks, search(work, source)):
        value += push(capacity, work, sinks, source, bound - value)
        if value >= bound * (1 - PROOF_TOLERANCE):
            return bound
    return value


@compiled
def finish(
    capacity: np.ndarray,
    wide: np.ndarray,
    narrow: np.ndarray,
    useful: np.ndarray,
    work: Workspace,
    target: int,
    sources: np.ndarray,
    bounds: np.ndarray,
) -> np.ndarray:
    """Each source's maximum flow to the target, given an upper bound on it.

    The few wide edges usually carry all of it, and filling narrow ones is most of Dinic's work.
    """
    sinks = unbounded_ancestors(capacity, target)
    values = np.full(len(sources), np.inf)
    staged = narrow.any()
    for index, source in enumerate(sources):
        if not sinks[0, source >> 6] & bit(source):
            empty(work, wide, useful)
            values[index] = fill(capacity, work, sinks, source, 0.0, bounds[index])
            if staged and values[index] < bounds[index]:
                open_edges(work, narrow, useful)
                values[index] = fill(capacity, work, sinks, source, values[index], bounds[index])
    return values
