"""The most that two trees of rate-limited relays can carry."""

from collections.abc import Sequence
from fractions import Fraction

Branches = Sequence[Sequence[str]]

# A cell's payload, over its datagram with UDP, IPv4 and Ethernet headers, with one return cell for three.
PAYLOAD_SHARE = 928 / (1424 + 8 + 20 + 14) * 3 / 4


def max_flow(one: Branches, other: Branches) -> float:
    """In units of one relay's rate.

    Every cell, in either direction, takes any one branch of each tree, and a relay sends it once for each
    place that it has on them. The variables are the total flow and the flow on each branch.
    """
    branches = [*one, *other]
    rows = [[1, *[-1] * len(one), *[0] * len(other), 0], [1, *[0] * len(one), *[-1] * len(other), 0]]
    for relay in sorted({relay for branch in branches for relay in branch}):
        rows.append([0, *(branch.count(relay) for branch in branches), 1])
    return float(_maximise_first_variable(rows))


def _maximise_first_variable(rows: list[list[int]]) -> Fraction:
    """The simplex method with Bland's rule. Each row is a constraint a.x <= b, with b >= 0 last."""
    width, slacks = len(rows[0]) - 1, range(len(rows))
    table = [
        [Fraction(cell) for cell in (*row[:-1], *(int(slack == index) for slack in slacks), row[-1])]
        for index, row in enumerate(rows)
    ]
    objective = [Fraction(-1), *[Fraction(0)] * (width + len(rows))]
    basis = [width + slack for slack in slacks]
    while improving := [column for column, cost in enumerate(objective[:-1]) if cost < 0]:
        column = improving[0]
        *_, leaving = min(
            (row[-1] / row[column], basis[i], i) for i, row in enumerate(table) if row[column] > 0
        )
        pivot = [cell / table[leaving][column] for cell in table[leaving]]
        *table, objective = (
            [cell - row[column] * unit for cell, unit in zip(row, pivot, strict=True)]
            for row in (*table, objective)
        )
        table[leaving], basis[leaving] = pivot, column
    return objective[-1]
