"""Find the groups of classes that are confused with each other, and put them side by side.

The classes are the nodes of a graph whose links are the errors, and the groups are its
communities by the Louvain method (Blondel, Guillaume, Lambiotte and Lefebvre, 2008).
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from offdiag.core.labels import classes_among
from offdiag.core.matrix import ConfusionMatrix
from offdiag.kernels.pairs import count_pairs
from offdiag.types import Array

FEWEST_CLASSES = 12  # Fewer are easy to read in their own order.
MOST_CLASSES = 5000  # The search runs in Python, and would slow a report of more.
STRONGEST = 30  # The links of a class that count. Its weaker ones are mostly noise.
ROUNDS = 3  # How often to fit the resolution to the groups, and then find them anew.
CLEAR = 0.1  # The groups must hold this share of the errors more than chance would give them.

Links = list[dict[int, float]]
"""For each node, the weight of its link to each neighbour."""


class Grouping(NamedTuple):
    """The groups of classes that are confused with each other."""

    groups: list[list[int]]
    """The positions in each group, the group with the most errors first."""


def class_groups(matrix: ConfusionMatrix) -> Grouping:
    """Find the groups of confused classes. There are none unless they stand out from chance."""
    size = len(matrix.labels)
    actual, predicted, counts = matrix.cells
    answered = np.maximum(actual, predicted) < len(classes_among(matrix.labels))
    wrong = answered & (actual != predicted)
    if not FEWEST_CLASSES <= size <= MOST_CLASSES or wrong.sum() < 2:
        return Grouping([])
    errors = counts[wrong] if matrix.squares is None else counts[wrong] ** 2 / matrix.squares[wrong]
    ends, errors = (actual[wrong], predicted[wrong]), np.ceil(errors.round(6))
    # Groups found in one half of the errors must show in the other, or they are noise.
    half = np.random.default_rng(0).binomial(errors.astype(np.int64), 0.5)
    if not _beats_chance(_communities(_links(*ends, half, size), 1), *ends, errors - half):
        return Grouping([])
    links = _links(*ends, errors, size)
    community = _communities(links, 1)
    for _ in range(ROUNDS):
        community = _communities(links, _resolution(community, *ends, errors))
    inside, expected = _inside(community, *ends, errors)
    # A group must explain its errors by more than it takes to name its classes.
    sizes = np.bincount(community, minlength=size).clip(1)
    explained = inside * np.log(inside.clip(1e-9) / expected.clip(1e-9)) - inside + expected
    clear = (inside > expected) & (explained > (sizes - 1) * np.log(size / sizes) + np.log(size))
    ranked = (group for group in (-inside).argsort(kind="stable") if clear[group])
    return Grouping([_chain(np.flatnonzero(community == at).tolist(), links) for at in ranked])


def grouped_order(
    groups: list[list[int]], actual: Array, predicted: Array, counts: Array, size: int
) -> list[int]:
    """Order the classes: group by group, with confused groups side by side, then the rest."""
    home = np.full(size, -1)
    for number, group in enumerate(groups):
        home[group] = number
    rest = (home < 0).nonzero()[0].tolist()
    between = (home[actual] != home[predicted]) & (np.minimum(home[actual], home[predicted]) >= 0)
    if not between.any():
        return [position for group in groups for position in group] + rest
    links = _links(home[actual[between]], home[predicted[between]], counts[between], len(groups))
    family = _communities(links, 1)
    families = (np.flatnonzero(family == at).tolist() for at in dict.fromkeys(family.tolist()))
    order = [group for members in families for group in _chain(members, links)]
    return [position for group in order for position in groups[group]] + rest


def _links(actual: Array, predicted: Array, errors: Array, size: int) -> Links:
    """Link each class to those that it is most confused with, in either direction."""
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


def _inside(
    community: Array, actual: Array, predicted: Array, errors: Array
) -> tuple[Array, Array]:
    """The errors within each community, and how many chance would put there."""
    size, total = len(community), errors.sum()
    within = errors * (community[actual] == community[predicted])
    given, taken = (np.bincount(side, errors, size) for side in (actual, predicted))
    diagonal = given * taken  # No class is confused with itself.
    pairs = np.bincount(community, given, size) * np.bincount(community, taken, size)
    expected = (
        (pairs - np.bincount(community, diagonal, size)) * total / (total**2 - diagonal.sum())
    )
    return np.bincount(community[actual], within, size), expected


def _beats_chance(community: Array, actual: Array, predicted: Array, errors: Array) -> bool:
    if errors.sum() < 10:
        return False
    inside, expected = (part.sum() for part in _inside(community, actual, predicted, errors))
    return bool(inside - expected > max(CLEAR * errors.sum(), 4 * np.sqrt(expected)))


def _resolution(community: Array, actual: Array, predicted: Array, errors: Array) -> float:
    """The resolution at which modularity is the likelihood of groups like these (Newman, 2016).

    A fixed resolution would merge small groups, however distinct.
    """
    inside, expected = (part.sum() for part in _inside(community, actual, predicted, errors))
    within = (inside + 1) / (expected + 1)
    between = (errors.sum() - inside + 1) / (errors.sum() - expected + 1)
    return float((within - between) / np.log(within / between)) if within > between else 1.0


def _communities(links: Links, resolution: float) -> Array:
    """Give each node its community: move nodes, merge each community into one, and repeat."""
    community = np.arange(len(links))
    while True:
        home = np.unique(_move_nodes(links, resolution), return_inverse=True)[1]
        if home.max() + 1 == len(links):
            return community
        community, homes = home[community], home.tolist()
        merged: Links = [defaultdict(float) for _ in range(home.max() + 1)]
        for node, neighbours in enumerate(links):
            for other, weight in neighbours.items():
                merged[homes[node]][homes[other]] += weight
        links = merged


def _move_nodes(links: Links, resolution: float) -> list[int]:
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
            home[node] = max((weight - expected * volumes[to], to) for to, weight in ties.items())[
                1
            ]
            volumes[home[node]] += degrees[node]
        if home == before:
            break
    return home


def _chain(group: list[int], links: Links) -> list[int]:
    """Order a group: the most confused class first, then always the one most tied to the last."""
    left = set(group)
    order = [max(group, key=lambda node: sum(links[node].values()))]
    ties: dict[int, float] = defaultdict(float)
    while left := left - {order[-1]}:
        ties = defaultdict(float, {node: tie * 0.7 for node, tie in ties.items() if node in left})
        for node in links[order[-1]].keys() & left:
            ties[node] += links[order[-1]][node]
        order.append(max(sorted(ties), key=ties.__getitem__) if ties else min(left))
    return order
