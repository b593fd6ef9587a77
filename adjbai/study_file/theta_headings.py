"""What the headings of a θ table say about its columns, given a study's arm sets."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from adjbai.core.errors import InputError, listed, located
from adjbai.core.names import find_names, heading_key, positions
from adjbai.core.study.arm_source import ArmSource


def interpret_headings(headings: list[str], arm_sets: Mapping[str, ArmSource]) -> tuple[dict[str, Any], str]:
    """The keys of a custom environment that name its columns, if it needs any, and the same in words."""
    for spellings in (headings, _without_shared_words(headings)):
        means, features = {}, {}
        for label, source in arm_sets.items():
            if order := positions(source.names or [], spellings):
                means[label] = order
            order = positions(_features(source, spellings), spellings)
            if order and len(order) == len(spellings):
                features[label] = order
        # Where each arm is the unit vector of the feature with its name, its mean is that coordinate of θ.
        if means and not (means == features and all(_is_identity(arm_sets[label]) for label in means)):
            _require_no_features(means, features)
            return {"means_of": spellings}, _describe_means(headings, means)
        if any(order != sorted(order) for order in features.values()):
            keys, reading = {"features": spellings}, "θ's coordinates, put in the order of the features"
        elif features:
            keys, reading = {}, "θ's coordinates, in the order of the features"
        else:
            continue
        reading += f" of {listed(features, 5, repr)}"
        if unmatched := {label: source for label, source in arm_sets.items() if label not in features}:
            _require_no_partial_match(spellings, unmatched)
            reading += " and taken in the table's order for the other arm sets"
        return keys, reading
    _require_no_partial_match(headings, arm_sets)
    return {}, "θ's coordinates, in the table's order"


def _features(source: ArmSource, headings: list[str]) -> list[str]:
    """The features' names. The headings 0, 1, …, which pandas gives unnamed columns, count as these too."""
    is_numbered = headings == [str(at) for at in range(len(source.feature_names or []))]
    return headings if is_numbered else source.feature_names or []


def _is_identity(source: ArmSource) -> bool:
    arms = source.generate().arms
    return np.array_equal(arms, np.eye(len(arms)))


def _without_shared_words(headings: list[str]) -> list[str]:
    """Turns mean_A and mean_B into A and B. Numbers, as in theta_1 and theta_2, are not taken for names."""
    words = [heading.replace("_", " ").split() for heading in headings]
    shared = {word for one in words for word in one if all(word in other for other in words)}
    rest = [" ".join(word for word in one if word not in shared) for one in words]
    return headings if not all(rest) or all(map(str.isdecimal, rest)) else rest


def _require_no_features(means: dict[str, list[int]], features: dict[str, list[int]]) -> None:
    if features:
        raise InputError(
            f"the headings could be the arms of {listed(means, 1, repr)} or the features of "
            f"{listed(features, 1, repr)}. If the columns are θ's coordinates, change or remove their "
            "headings. If they are the arms' means, give the arms other names"
        )


def _describe_means(headings: list[str], means: dict[str, list[int]]) -> str:
    used = set().union(*means.values())
    unused = [heading for at, heading in enumerate(headings) if at not in used]
    reading = f"the arms' means, from which θ is solved for {listed(means, 5, repr)}"
    return reading + (f" (no arm is named {listed(unused, 5, repr)})" if unused else "")


def _require_no_partial_match(headings: list[str], arm_sets: Mapping[str, ArmSource]) -> None:
    """Refuses to take columns by position if some heading says otherwise, as after a typing error."""
    for label, source in arm_sets.items():
        names, features = source.names or [], source.feature_names or []
        with located(f"with arm set {label!r}"):
            for at, place in enumerate(find_names(headings, features)):
                if place not in (None, at):
                    raise InputError(
                        f"column {headings[at]!r} is named after a feature but is not in its place. "
                        f"Head the columns with all the features' names: {listed(features, 12, repr)}"
                    )
            # Small letters and numbers are common headings for coordinates, whatever the arms are called.
            telling = [one for one in headings if (len(one) > 1 or one in names) and not one.isdecimal()]
            arms_only = set(map(heading_key, names)) - set(map(heading_key, features))
            if named := [one for one in telling if heading_key(one) in arms_only]:
                places = find_names(names, headings)
                missing = [name for name, place in zip(names, places, strict=True) if place is None]
                raise InputError(
                    f"column {named[0]!r} is named after an arm, but none is named "
                    f"{listed(missing, 5, repr)}. Give every arm's mean or, if the columns are θ's "
                    "coordinates, change their headings"
                )
