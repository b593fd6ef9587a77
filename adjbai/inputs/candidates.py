"""Candidates from a table, with their columns in the order of the arms' features."""

from dataclasses import replace
from typing import Any

from adjbai.core.errors import InputError, listed
from adjbai.core.names import positions
from adjbai.inputs.arms import ArmTable, read_arms
from adjbai.inputs.table_options import ArmOptions
from adjbai.inputs.tables.table import Source, blaming


def read_candidates(source: Source, features: list[str] | None, **options: Any) -> ArmTable:
    """``features`` names the arms' columns, if they have names. ``options`` are those of a table of arms."""
    ArmOptions.checked(options)  # a candidate has no noise
    table = read_arms(source, **options)
    with blaming(source):
        if table.has_factors:
            # A factor's coding follows from the levels in its own table, so two tables would disagree.
            raise InputError("candidates need numeric features, one for each of the arms', and no factors")
        if not (_are_named(features) and _are_named(table.feature_names)):
            return table
        assert features is not None and table.feature_names is not None
        order = positions(features, table.feature_names)
        if len(order) != len(table.feature_names):
            raise InputError(
                f"the candidates have the features {listed(table.feature_names, 12)}, "
                f"but the arms have {listed(features, 12)}"
            )
    return replace(table, arms=table.arms[:, order], feature_names=features)


def _are_named(features: list[str] | None) -> bool:
    """The columns of a table without a header are known by their numbers."""
    return features is not None and not all(map(str.isdecimal, features))
