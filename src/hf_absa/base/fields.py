"""Type and value validation of config fields, on `huggingface_hub.dataclasses.strict`."""

import inspect
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from huggingface_hub.dataclasses import strict, validated_field
from huggingface_hub.errors import StrictDataclassFieldValidationError
from transformers import PreTrainedConfig

from hf_absa.errors import InvalidValueError

#: `strict` rejects an `int` for a `float` field.
Number = int | float
Integers = list[int] | tuple[int, ...]
Numbers = list[Number] | tuple[Number, ...]
Strings = list[str] | tuple[str, ...]


def strict_config(config_class: Any) -> Any:
    """Apply `strict`, so that each assignment to a field is validated, and raise its errors as `InvalidValueError`."""
    set_attribute: Callable[..., None] = strict(config_class).__setattr__
    field_types = {name: field.type for name, field in config_class.__dataclass_fields__.items()}

    def set_validated_attribute(config: PreTrainedConfig, name: str, value: Any) -> None:
        if isinstance(value, str) and field_types.get(name) == Number:
            with suppress(ValueError):
                value = float(value)  # YAML parses 5e-5 as a string.
        try:
            set_attribute(config, name, value)
        except StrictDataclassFieldValidationError as error:
            type_name = inspect.formatannotation(field_types[name])
            expected = f"of type {type_name}" if isinstance(error.__cause__, TypeError) else str(error.__cause__)
            raise make_field_error(name, expected, value) from None

    config_class.__setattr__ = set_validated_attribute
    # The generated `validate` would run our `validate_*` methods on construction. The inherited one does not.
    del config_class.validate
    return config_class


def make_field_error(name: str, expected: str, value: Any) -> InvalidValueError:
    return InvalidValueError(f"`{name}` must be {expected}, not {value!r}.")


def make_field(default: Any, expected: str, is_valid: Callable[[Any], object]) -> Any:
    """Return a field whose values, other than `None`, must satisfy `is_valid`. The error says "must be `expected`"."""

    def validate_value(value: Any) -> None:
        if value is not None and not is_valid(value):
            raise ValueError(expected)

    return validated_field(validate_value, default=default)


def make_bounded_field(default: float | None, *, minimum: int) -> Any:
    return make_field(default, f"at least {minimum}", lambda value: value >= minimum)


def make_positive_field(default: float | None) -> Any:
    return make_field(default, "above 0", lambda value: value > 0)


def make_fraction_field(default: float) -> Any:
    return make_field(default, "from 0 to 1", lambda value: 0 <= value <= 1)


def make_dropout_field(default: float) -> Any:
    return make_field(default, "at least 0 and below 1", lambda value: 0 <= value < 1)


def make_choice_field(default: str | None, choices: Collection[str]) -> Any:
    return make_field(default, f"one of {', '.join(choices)}", lambda value: value in choices)
