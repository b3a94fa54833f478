"""`POST /predict`, and its error responses, which never quote the request."""

import asyncio
import json
import re
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from hf_absa.errors import InvalidValueError
from hf_absa.schema import TASKS
from hf_absa.serving import schemas
from hf_absa.serving.middleware import create_error_response, report_server_error
from hf_absa.serving.scheduler import MAX_BATCH_COST, BatchScheduler, PredictionError, QueueFullError, estimate_cost
from hf_absa.serving.settings import ServerSettings

#: A text is encoded once per given aspect. The total may be this multiple of `max_text_length`.
_ASPECT_COST_FACTOR = 5
_ERROR_DESCRIPTIONS = {
    400: "The Host header is unknown.",
    401: "The API key is missing or incorrect.",
    403: "The request is from another web origin.",
    413: "The body, the number of texts or a text exceeds its limit.",
    422: "The body is invalid.",
    429: "The queue is full.",
}
# The pipeline's messages have an index into the batch, and quote aspects with `repr`.
_INDEX_OR_STRING_LITERAL = re.compile(r"""^Input \d+:? | (['"])(?:\\.|(?!\1)[^\\])*\1(?:\.\.\.)?""")


def add_predict_route(app: FastAPI, scheduler: BatchScheduler, settings: ServerSettings) -> None:
    predictor = scheduler.predictor
    request_model: Any = schemas.create_request_model(predictor, settings.max_texts)
    has_given_aspects = TASKS[predictor.task].has_given_aspects

    async def predict(body: request_model, request: Request) -> Response:
        """Return a list of tuples for one input, or one such list per input for an array."""
        parameters = {name: value for name, value in body.parameters or () if value is not None}
        is_array = isinstance(body.inputs, list)
        inputs = body.inputs if is_array else [body.inputs]
        if has_given_aspects:
            defaults = {"aspects": parameters.pop("aspects", None)}
            inputs = [defaults | ({"text": item} if isinstance(item, str) else item) for item in inputs]
        total_cost = sum(_validate_input(item, index, settings.max_text_length) for index, item in enumerate(inputs))
        prediction = scheduler.predict(inputs, parameters)
        results = await (_cancel_on_disconnect(prediction, request) if total_cost > MAX_BATCH_COST else prediction)
        # ASCII escapes preserve a lone surrogate, which UTF-8 cannot encode.
        return Response(json.dumps(results if is_array else results[0]), media_type="application/json")

    async def handle_request(request: Request) -> Response:
        try:
            scheduler.check_capacity()
            return await predict(request_model.model_validate(_parse_json(await request.body())), request)
        except QueueFullError as error:
            return create_error_response(429, str(error), {"Retry-After": "1"})
        except ValidationError as error:
            return _describe_validation_error(error, predictor)
        except PredictionError as error:
            return _describe_prediction_error(error)

    class PredictRoute(APIRoute):
        """Takes its schema from `predict`. FastAPI's handler is slower, and would read the body before a 429."""

        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            return handle_request

    app.router.add_api_route(
        "/predict",
        predict,
        methods=["POST"],
        operation_id="predict",
        route_class_override=PredictRoute,
        response_model=schemas.create_response_type(predictor.task),
        responses={code: {"model": schemas.ErrorResponse, "description": s} for code, s in _ERROR_DESCRIPTIONS.items()},
        max_body_size=settings.max_body_bytes,  # For a chunked body, which declares no size.
    )


def _parse_json(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise HTTPException(422, 'body: Expected JSON in UTF-8, such as {"inputs": "..."}.') from None


def _describe_validation_error(exception: ValidationError, predictor: Any) -> Response:
    error = exception.errors()[0]
    path = [str(part) for part in error["loc"] if part not in schemas.UNION_TAGS.values()]
    status_code, message = 422, error["msg"]
    if error["type"] == "extra_forbidden":
        path = list(map(str, error["loc"][:-1]))  # The unknown key is the client's text.
        names = schemas.get_parameter_names(predictor) if path else ("inputs", "parameters")
        message = f"Unknown key. The supported keys are {', '.join(names)}"
    elif error["type"] == "model_type":
        message = "Input should be a JSON object"
    elif error["type"] == "too_long" and path[-1] in ("inputs", "aspects"):
        status_code, message = 413, f"The limit is {error['ctx']['max_length']:,} items"
    return create_error_response(status_code, f"{'.'.join(path) or 'body'}: {message}.")


def _describe_prediction_error(error: PredictionError) -> Response:
    cause = error.cause
    if isinstance(cause, InvalidValueError) or (isinstance(cause, TypeError) and str(cause).startswith("Input ")):
        return create_error_response(422, f"Input {error.index}: {_INDEX_OR_STRING_LITERAL.sub('', str(cause))}")
    return report_server_error(cause)


def _validate_input(item: str | dict[str, Any], index: int, max_text_length: int) -> int:
    """Return the cost of `item`, or raise `HTTPException` if it has no aspects or exceeds a limit."""
    if isinstance(item, dict) and not item["aspects"]:
        raise HTTPException(422, f"Input {index} has no aspects. Set its `aspects`, or `parameters.aspects`.")
    text_length = len(item if isinstance(item, str) else item["text"])
    if text_length > max_text_length:
        raise HTTPException(413, f"Input {index} has {text_length:,} characters, and the limit is {max_text_length:,}.")
    cost, max_cost = estimate_cost(item), _ASPECT_COST_FACTOR * max_text_length
    if isinstance(item, dict) and cost > max_cost:
        message = f"Input {index} has {cost:,} characters, counted once per aspect, and the limit is {max_cost:,}."
        raise HTTPException(413, f"{message} Divide its aspects among several inputs.")
    return cost


async def _cancel_on_disconnect[Result](prediction: Coroutine[Any, Any, Result], request: Request) -> Result:
    """Return the result of `prediction`, or cancel it if the client disconnects first."""
    result, disconnect = asyncio.create_task(prediction), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([result, disconnect], return_when=asyncio.FIRST_COMPLETED)
        if not result.done():
            raise ClientDisconnect
        return result.result()
    finally:
        result.cancel()
        disconnect.cancel()
