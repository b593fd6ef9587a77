"""A run of a flow for a caller that already holds what the flow would open."""

from collections.abc import Callable
from typing import Any

from prefect import Flow


class _StandIn(Flow[..., None]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """They are text. Prefect would import FastAPI to encode them, which takes a tenth of a second."""
        return parameters["shown"]


def run_as(flow: Flow[..., Any], work: Callable[[], None], **shown: str | None) -> None:
    """Calls ``work``, which Prefect records as a run of ``flow`` with the parameters ``shown``."""

    def stand_in(shown: Any) -> None:
        work()

    _StandIn(stand_in, name=flow.name, persist_result=False, validate_parameters=False)(shown)
