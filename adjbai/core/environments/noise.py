"""How rewards scatter around their means."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from adjbai.core.arrays import as_scale


class Noise(BaseModel):
    """The keys that every environment takes.

    A ``bernoulli`` reward is 1 with probability ``baseline`` + xᵀθ_t. Algorithms see it less the baseline,
    so that its mean is xᵀθ_t.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    noise: Annotated[float, Field(ge=0)] = 1.0
    noise_kind: Literal["gaussian", "rademacher", "bernoulli"] = "gaussian"
    baseline: Annotated[float, Field(ge=0, le=1)] = 0.0

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        is_bernoulli = self.noise_kind == "bernoulli"
        if self.noise:
            as_scale(self.noise, "noise")
        if is_bernoulli and self.noise != 1:
            raise ValueError("bernoulli rewards take their spread from their means; leave `noise` out")
        if not is_bernoulli and self.baseline:
            raise ValueError('`baseline` needs noise_kind = "bernoulli"')
        return self
