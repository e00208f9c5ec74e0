"""Pair expected calls with those made, when one may fit several."""

from collections.abc import Iterator, Sequence


def unpaired(fits: Sequence[Sequence[int]]) -> Iterator[int]:
    """The items that a maximum matching leaves out, when earlier ones are served first.

    `fits` holds each item's possible partners. Taking the first could use up another's only one.
    """
    taken_by: dict[int, int] = {}

    def place(item: int, tried: set[int]) -> bool:
        for partner in sorted(fits[item], key=taken_by.__contains__):  # free ones first
            if partner not in tried:
                tried.add(partner)
                if partner not in taken_by or place(taken_by[partner], tried):
                    taken_by[partner] = item
                    return True
        return False

    return (item for item in range(len(fits)) if not place(item, set()))
