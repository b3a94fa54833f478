"""The types of the request and the response of `POST /predict`, which depend on the task and the method."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import BaseModel, ConfigDict, Discriminator, Field, StrictBool, StrictInt, Tag, create_model, with_config

from hf_absa.schema import DIMENSIONS, KINDS, MAX_ASPECTS, POLARITIES, TASKS, TERMS

#: The union tag for a JSON value's type. Pydantic adds it to the location of a validation error.
UNION_TAGS: dict[type, str] = {str: "string", list: "array", dict: "object"}


def _create_union(members: dict[type, Any]) -> Any:
    """Return a union that selects its member by JSON type, so that an invalid value has one error."""
    first, *others = (Annotated[member, Tag(UNION_TAGS[json_type])] for json_type, member in members.items())
    for member in others:
        first |= member
    discriminator = Discriminator(
        lambda value: UNION_TAGS.get(type(value)),
        custom_error_type="union_type",
        custom_error_message=f"Input should be a JSON {' or '.join(UNION_TAGS[json_type] for json_type in members)}",
    )
    return Annotated[first, discriminator]


@with_config(extra="ignore")
class AspectTuple(TypedDict, total=False):
    """A tuple from an extraction task. Its other keys are ignored."""

    aspect: str | None
    aspect_start: StrictInt | None
    aspect_end: StrictInt | None


_Aspect = _create_union({str: str, list: tuple[StrictInt, StrictInt], dict: AspectTuple})
_Aspects: Any = Annotated[list[_Aspect], Field(min_length=1, max_length=MAX_ASPECTS, fail_fast=True)]  # type: ignore[valid-type]


@with_config(extra="ignore")
class AspectInput(TypedDict):
    """A text and its aspects, each a string, `[start, end]` or a tuple. The default is `parameters.aspects`."""

    text: str
    aspects: NotRequired[_Aspects]


class ErrorResponse(BaseModel):
    detail: str


# The allow-list. No parameter may name a model, a path or an endpoint, or change the batching of other requests.
_PARAMETER_TYPES = {
    "implicit": StrictBool,
    "threshold": Annotated[float, Field(ge=0, le=1, strict=True)],
    "aspects": _Aspects,
    "num_views": Annotated[StrictInt, Field(ge=1)],
    "early_exit": StrictBool,
    "return_reasoning": StrictBool,
}


def get_parameter_names(predictor: Any) -> list[str]:
    """Return the parameters of `predictor` that a request may set."""
    names = ("aspects",) if TASKS[predictor.task].has_given_aspects else ("implicit", "threshold")
    return [name for name in (*names, *getattr(predictor, "method_parameters", ())) if name in _PARAMETER_TYPES]


def create_request_model(predictor: Any, max_texts: int) -> type[BaseModel]:
    config = ConfigDict(extra="forbid")
    fields: Any = {name: (_PARAMETER_TYPES[name] | None, None) for name in get_parameter_names(predictor)}
    parameters: Any = create_model("Parameters", __config__=config, **fields)
    members: dict[type, Any] = {str: str} | ({dict: AspectInput} if TASKS[predictor.task].has_given_aspects else {})
    item = _create_union(members) if dict in members else str
    members[list] = Annotated[list[item], Field(max_length=max_texts, fail_fast=True)]  # type: ignore[valid-type]
    return create_model(
        "PredictRequest", __config__=config, inputs=_create_union(members), parameters=(parameters | None, None)
    )


def create_response_type(task: str) -> Any:
    """Return the type of one input's tuples, or of a list of those. A method may add keys to a tuple."""
    elements = TASKS[task].elements
    fields: dict[str, Any] = {}
    for term in filter(elements.__contains__, TERMS):
        fields |= {term: str | None, f"{term}_start": int | None, f"{term}_end": int | None}
    labels = {"category": str, "polarity": Literal[POLARITIES]} | dict.fromkeys(DIMENSIONS, float)
    fields |= {name: annotation for name, annotation in labels.items() if name in elements}
    if "opinion" in elements:
        fields["kind"] = (Literal[KINDS], None)
    if "polarity" in elements or not TASKS[task].has_given_aspects:
        fields["score"] = float
    item: Any = create_model("SentimentTuple", __config__=ConfigDict(extra="allow"), **fields)
    return list[item] | list[list[item]]
