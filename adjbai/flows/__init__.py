"""The Prefect flows and their deployments."""

import adjbai.runtime  # noqa: F401 (it turns Prefect's analytics off before any flow imports Prefect)
