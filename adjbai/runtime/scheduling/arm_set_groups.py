"""Small arm sets travel to the workers in groups, because a Dask task costs as much as one of their hulls."""

from collections.abc import Iterable, Iterator

from adjbai.core.arm_set import ArmSet

GROUP_ARMS = 200  # The hulls and designs of this many arms take well under a second.


def most_rows(arm_set: ArmSet) -> int:
    return max(len(arm_set), len(arm_set.candidates))


def small_groups(arm_sets: Iterable[tuple[str, ArmSet]]) -> Iterator[dict[str, ArmSet]]:
    """Consecutive arm sets by label, with at most ``GROUP_ARMS`` arms in all. A larger one stands alone."""
    group: dict[str, ArmSet] = {}
    arms = 0
    for label, arm_set in arm_sets:
        if group and arms + most_rows(arm_set) > GROUP_ARMS:
            yield group
            group, arms = {}, 0
        group[label] = arm_set
        arms += most_rows(arm_set)
    if group:
        yield group
