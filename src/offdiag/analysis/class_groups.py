"""Find the groups of classes that are confused with each other, and put them side by side."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from offdiag.kernels.pairs import count_pairs
from offdiag.tally.matrix import ConfusionMatrix
from offdiag.types import Array

FEWEST_CLASSES = 12  # Fewer are easy to read in their own order.
MOST_CLASSES = 5000
STRONGEST = 30  # The links of a class that count. Its weaker ones are mostly noise.
CLEAR = 0.3  # Of the errors, the share by which groups must beat chance.

Links = list[dict[int, float]]


class Grouping(NamedTuple):
    order: list[int]
    """Every label's position, with those that are confused next to each other."""
    groups: list[list[int]]
    """The positions in each group, the group with the most errors first."""


def class_groups(matrix: ConfusionMatrix) -> Grouping:
    """Communities of the graph of confusions, by Louvain's method. None unless they are clear."""
    size = len(matrix.labels)
    actual, predicted, counts = matrix.cells
    wrong = actual != predicted
    if not FEWEST_CLASSES <= size <= MOST_CLASSES or wrong.sum() < 2:
        return Grouping(list(range(size)), [])
    # Groups found in one half of the errors must show in the other, or they are noise.
    errors = counts[wrong] if matrix.squares is None else counts[wrong] ** 2 / matrix.squares[wrong]
    half = np.random.default_rng(0).binomial(np.ceil(errors).astype(np.int64), 0.5)
    ends = actual[wrong], predicted[wrong]
    if (
        _beyond_chance(_communities(_links(*ends, half, size)), *ends, np.ceil(errors) - half)
        < CLEAR
    ):
        return Grouping(list(range(size)), [])
    links = _links(*ends, errors, size)
    community = _communities(links)
    inside = community[ends[0]] == community[ends[1]]
    totals = np.bincount(community[ends[0]], counts[wrong] * inside, size)
    found = [
        (community == each).nonzero()[0].tolist()
        for each in (-totals).argsort(kind="stable")
        if totals[each]
    ]
    groups = [_chained(group, links) for group in found]
    order = [position for group in groups for position in group]
    return Grouping(order + sorted(set(range(size)) - set(order)), groups)


def _links(actual: Array, predicted: Array, errors: Array, size: int) -> Links:
    ends = np.append(actual, predicted), np.append(predicted, actual)
    pairs = count_pairs(*ends, (size, size), np.tile(errors, 2).astype(float))
    first, second = np.divmod(pairs.keys, pairs.width)
    order = np.lexsort((-pairs.totals, first))
    kept = order[np.arange(len(order)) - first.searchsorted(first[order]) < STRONGEST]
    links: Links = [{} for _ in range(size)]
    for a, b, weight in zip(
        *(part[kept].tolist() for part in (first, second, pairs.totals)), strict=True
    ):
        links[a][b] = links[b][a] = weight
    return links


def _beyond_chance(community: Array, actual: Array, predicted: Array, errors: Array) -> float:
    """Modularity, if it is past what chance could give so few errors."""
    total = errors.sum()
    if total < 10:
        return 0.0
    inside = errors[community[actual] == community[predicted]].sum() / total
    sides = [
        np.bincount(community[side], errors, len(community)) / total for side in (actual, predicted)
    ]
    chance = float(sides[0] @ sides[1])
    return float(inside - chance) if inside - chance > 3 * np.sqrt(chance / total) else 0.0


def _communities(links: Links) -> Array:
    community = np.arange(len(links))
    # A resolution that rises with the classes keeps groups small enough to read.
    resolution = max(1.0, np.sqrt(len(links) / 200))
    while True:
        home = np.unique(_moved(links, resolution), return_inverse=True)[1]
        if home.max() + 1 == len(links):
            return community
        community, homes = home[community], home.tolist()
        merged: Links = [defaultdict(float) for _ in range(home.max() + 1)]
        for node, neighbours in enumerate(links):
            for other, weight in neighbours.items():
                merged[homes[node]][homes[other]] += weight
        links = merged


def _moved(links: Links, resolution: float) -> list[int]:
    """Move each node to the neighbours' community that raises modularity most, until none does."""
    degrees = [sum(neighbours.values()) for neighbours in links]
    home, volumes, pull = list(range(len(links))), degrees[:], resolution / (sum(degrees) or 1)
    for _ in range(10):
        before = home[:]
        for node, neighbours in enumerate(links):
            ties = {home[node]: 1e-9}
            for other, weight in neighbours.items():
                if other != node:
                    ties[home[other]] = ties.get(home[other], 0) + weight
            volumes[home[node]] -= degrees[node]
            expected = pull * degrees[node]
            home[node] = max(
                (weight - expected * volumes[each], each) for each, weight in ties.items()
            )[1]
            volumes[home[node]] += degrees[node]
        if home == before:
            break
    return home


def _chained(group: list[int], links: Links) -> list[int]:
    """From the most confused class, always on to the one most tied to the last few."""
    left = set(group)
    order = [max(group, key=lambda node: sum(links[node].values()))]
    ties: dict[int, float] = defaultdict(float)
    while left := left - {order[-1]}:
        ties = defaultdict(float, {node: tie * 0.7 for node, tie in ties.items() if node in left})
        for node in links[order[-1]].keys() & left:
            ties[node] += links[order[-1]][node]
        order.append(max(sorted(ties), key=ties.__getitem__) if ties else min(left))
    return order
