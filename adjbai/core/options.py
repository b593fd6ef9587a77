"""Checking users' options against the signature of the function or class that takes them."""

import difflib
import inspect
import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, TypeAdapter, ValidationError

from adjbai.core.arrays import Floats, as_finite
from adjbai.core.errors import InputError, located
from adjbai.core.limits import MAX_CELLS, require_at_most
from adjbai.core.ranges import is_range, range_values

Model = TypeVar("Model", bound=BaseModel)


def _array(*dimensions: int) -> PlainValidator:
    def convert(values: Any) -> Floats:
        array = as_finite(values, "the values")
        if array.ndim not in dimensions or array.size == 0:
            raise ValueError("should be a list of numbers" + ", or a list of such rows" * (2 in dimensions))
        return array

    return PlainValidator(convert)


Positive = Annotated[float, Field(gt=0)]
Vector = Annotated[Floats, _array(1)]
Numbers = Annotated[Floats, _array(1, 2)]


def unknown(what: str, name: object, known: Collection[str]) -> InputError:
    close = difflib.get_close_matches(str(name).lower(), [key.lower() for key in known], n=1)
    hint = "".join(f" Did you mean {key!r}?" for key in known if key.lower() in close)
    return InputError(f"unknown {what} {name!r}.{hint} Known: {', '.join(known) or 'none'}")


def _explain(error: ValidationError, *within: str) -> InputError:
    problem = error.errors()[0]
    place = ".".join(str(part) for part in (*within, *problem["loc"]) if not isinstance(part, int))
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if problem["type"] == "missing":
        return InputError(f"`{place}` is missing")
    if problem["type"] == "extra_forbidden":
        return InputError(f"unknown key `{place}`")
    if problem["type"] != "value_error":
        message += f", not {repr(problem['input'])[:60]}"
    return InputError(f"{place}: {message}" if place else message)


def validated(model: type[Model], data: Mapping[str, Any]) -> Model:
    """``data`` as a pydantic model, or the first thing wrong with it in a line."""
    for key in data:
        if key not in model.model_fields:
            raise unknown("key", key, model.model_fields)
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise _explain(error) from None


class Options:
    """The parameters of ``target`` that users may set, together with the fields of the model ``shared``.

    ``supplied`` tells which parameters the package fills in: a number of leading ones, or their names.
    ``shared`` may list keys in ``gives_way``. A target that has a parameter of such a name keeps it, and that
    key is then missing from ``shared_keys``.
    """

    def __init__(
        self,
        target: Callable[..., Any],
        supplied: int | tuple[str, ...] = 0,
        shared: type[BaseModel] | None = None,
    ) -> None:
        self._parameters, self.shared_keys = _parameters(target, supplied, shared)

    def check(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every option's value, defaults included."""
        if extra := given.keys() - self._parameters.keys():
            raise unknown("key", min(extra), self._parameters)
        values = {}
        for key, (adapter, default) in self._parameters.items():
            if key not in given and default is inspect.Parameter.empty:
                raise InputError(f"`{key}` is missing")
            try:
                values[key] = adapter.validate_python(given[key]) if key in given else default
            except ValidationError as error:
                raise _explain(error, key) from None
        return values

    def sweep(self, given: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        """Yields each combination of swept values. A sweep is a list or range for one value."""
        given = {key: self._as_list(key, value) for key, value in given.items()}
        swept = {key: value for key, value in given.items() if self._is_sweep(key, value)}
        require_at_most(math.prod(map(len, swept.values())), MAX_CELLS, "combinations in the sweep")
        return (dict(zip(swept, values, strict=True)) for values in itertools.product(*swept.values()))

    def __contains__(self, key: str) -> bool:
        return key in self._parameters

    def _as_list(self, key: str, value: Any) -> Any:
        """A range's values, as whole numbers if the option takes no others. Anything else stays as it is."""
        if key not in self._parameters or not is_range(value) or self._accepts(key, value):
            return value
        with located(key):
            values = range_values(value)
        if self._refusal(key, 0.5) == "int_type":
            return list(dict.fromkeys(map(round, values)))
        numbers = list(dict.fromkeys(float(f"{one:.12g}") for one in values))  # as the labels show them
        return numbers if self._is_sweep(key, numbers) else value

    def _is_sweep(self, key: str, value: Any) -> bool:
        if key not in self._parameters or not isinstance(value, list) or not value:
            return False
        return not self._accepts(key, value) and self._accepts(key, value[0], by_type=True)

    def _accepts(self, key: str, value: Any, by_type: bool = False) -> bool:
        """Whether the value is valid or, with ``by_type``, at least has the right shape."""
        refusal = self._refusal(key, value)
        return not refusal or (by_type and refusal not in ("value_error", "list_type"))

    def _refusal(self, key: str, value: Any) -> str:
        """Pydantic's name for what is wrong with the value, or "" if nothing is."""
        try:
            self._parameters[key][0].validate_python(value)
        except ValidationError as error:
            return error.errors()[0]["type"]
        return ""


def _annotation(parameter: inspect.Parameter) -> Any:
    """The parameter's type. Without an annotation, a numeric default implies a number."""
    if parameter.annotation is not parameter.empty:
        return parameter.annotation
    return int | float if type(parameter.default) in (int, float) else Any


@cache
def _parameters(
    target: Callable[..., Any], supplied: int | tuple[str, ...], shared: type[BaseModel] | None
) -> tuple[dict[str, tuple[TypeAdapter[Any], Any]], tuple[str, ...]]:
    listed = list(inspect.signature(target, eval_str=True).parameters.values())
    if isinstance(supplied, int):
        supplied = tuple(one.name for one in listed[:supplied])
    declared: dict[str, tuple[Any, Any]] = {
        one.name: (_annotation(one), one.default)
        for one in listed
        if one.name not in supplied and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    }
    kept = declared.keys() & getattr(shared, "gives_way", ())
    fields = {key: field for key, field in shared.model_fields.items() if key not in kept} if shared else {}
    if taken := declared.keys() & fields.keys():
        raise InputError(
            f"the key `{min(taken)}` belongs to the study; give the plug-in's parameter another name"
        )
    declared |= {key: (field.rebuild_annotation(), field.default) for key, field in fields.items()}
    config = ConfigDict(strict=True, allow_inf_nan=False, arbitrary_types_allowed=True)
    adapters = {key: (TypeAdapter(kind, config=config), default) for key, (kind, default) in declared.items()}
    return adapters, tuple(fields)
