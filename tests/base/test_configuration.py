"""Validation of config fields."""

import pytest

from hf_absa.errors import InvalidValueError
from hf_absa.models.lm_sodp import LmSodpConfig
from hf_absa.models.span_pair import SpanPairConfig


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("judge_by_sentence", "false", "of type bool"),
        ("pair_size", 2.5, "of type int"),
        ("pair_size", 0, "above 0"),
        ("dropout", "high", "of type int | float"),
        ("dropout", float("nan"), "at least 0 and below 1"),
        ("threshold", 2, "from 0 to 1"),
        ("calibration", {"aste": [-1, 0]}, "a positive slope and an intercept for each task"),
    ],
)
def test_config_rejects_invalid_value_on_construction_and_assignment(name, value, expected):
    for set_value in (lambda: SpanPairConfig(**{name: value}), lambda: SpanPairConfig().update({name: value})):
        with pytest.raises(InvalidValueError) as error:
            set_value()
        assert str(error.value) == f"`{name}` must be {expected}, not {value!r}."


def test_float_field_accepts_int_and_yaml_exponent():
    config = LmSodpConfig(aspect_weight=1, search_learning_rate="5e-5")
    assert (config.aspect_weight, config.search_learning_rate) == (1, 5e-5)


def test_config_keeps_unknown_checkpoint_key():
    assert SpanPairConfig.from_dict({"future_field": 1}).future_field == 1
