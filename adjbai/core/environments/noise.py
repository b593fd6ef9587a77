"""How θ gives the arms their means, and how rewards scatter around those."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainValidator, model_validator

from adjbai.core.arrays import Floats, as_finite, as_scale
from adjbai.core.errors import InfeasibleError
from adjbai.core.fingerprint import plain

_LOGISTIC_SLOPE = 0.25  # of the logistic function at 0, where a 0/1 reward has the standard deviation 1/2


def _as_offsets(values: Any) -> tuple[float, ...] | None:
    if values is None:
        return None
    if (offsets := as_finite(values, "the values")).ndim != 1 or not offsets.size:
        raise ValueError("should be a list of numbers, one for each arm")
    return tuple(offsets.tolist())


class Noise(BaseModel):
    """The keys that every environment takes.

    A ``bernoulli`` reward is 1 with probability ``baseline`` + xᵀθ_t. Algorithms see it less the baseline,
    so that its mean is xᵀθ_t.

    In general, arm k's mean is link(x_kᵀθ_t) + ``offsets[k]``.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    noise: Annotated[float, Field(ge=0)] = 1.0
    noise_kind: Literal["gaussian", "rademacher", "bernoulli"] = "gaussian"
    baseline: Annotated[float, Field(ge=0, le=1)] = 0.0
    link: Literal["linear", "logistic"] = "linear"
    offsets: Annotated[tuple[float, ...] | None, PlainValidator(_as_offsets)] = None

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        is_bernoulli = self.noise_kind == "bernoulli"
        if self.noise:
            as_scale(self.noise, "noise")
        if is_bernoulli and self.noise != 1:
            raise ValueError("bernoulli rewards take their spread from their means; leave `noise` out")
        if not is_bernoulli and self.baseline:
            raise ValueError('`baseline` needs noise_kind = "bernoulli"')
        if self.link == "logistic" and self.baseline:
            raise ValueError("a logistic link takes no `baseline`; give the arms an intercept instead")
        return self

    @property
    def nonlinearity(self) -> str:
        """In words, why the means are not xᵀθ_t. It is empty if they are."""
        has = {"logistic means": self.link == "logistic", "offsets": any(self.offsets or ())}
        return " and ".join(name for name, is_there in has.items() if is_there)

    @property
    def is_linear(self) -> bool:
        return not self.nonlinearity

    @property
    def meaning(self) -> dict[str, Any]:
        """The link and the offsets are left out unless they are set, so that older stores still match."""
        meaning = self.model_dump(exclude={"link", "offsets"})
        if self.link != "linear":
            meaning["link"] = self.link
        if self.offsets is not None:
            meaning["offsets"] = plain(np.array(self.offsets))
        return meaning

    def offsets_for(self, arms: int) -> Floats:
        if self.offsets is not None and len(self.offsets) != arms:
            raise InfeasibleError(f"there are {len(self.offsets)} offsets for {arms} arms")
        return np.zeros(arms) if self.offsets is None else np.array(self.offsets)

    def linearised(self) -> "Noise":
        """Linear rewards that are about as hard near θ = 0. It suits a first guess, and no result."""
        if self.link == "linear":
            return self.model_copy(update={"offsets": None})
        return Noise(noise=(0.5 if self.noise_kind == "bernoulli" else self.noise) / _LOGISTIC_SLOPE)
