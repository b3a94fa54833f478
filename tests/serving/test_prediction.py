"""`POST /predict`: its results, its errors and limits, and its OpenAPI schema."""

import json

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from pydantic import TypeAdapter
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance
from transformers import pipeline

from hf_absa.loading import load_pipeline
from hf_absa.schema import TASKS
from hf_absa.serving.schemas import create_response_type

TEXTS = ["The screen is sharp 😀, but the battery is weak.", "", "It broke after two days.", "Caf\ud800 food is bad."]


@pytest.fixture(scope="module")
def fast_pipelines():
    aste = load_pipeline("aste", "fast", "torch", "cpu")
    return {
        "aste": aste,
        "asc": pipeline("asc", model=aste.model, tokenizer=aste.tokenizer, backend="torch", device="cpu"),
    }


def test_predict_equals_the_pipeline(start_server, fast_pipelines):
    aste, asc = fast_pipelines.values()
    row = {"text": TEXTS[0], "aspects": ["screen", [31, 38], "price", *aste(TEXTS[0])]}
    cases = {
        aste: [(TEXTS[0], {}), (TEXTS, {"implicit": True}), (TEXTS, {"threshold": 0.95}), ([], {})],
        asc: [(row, {}), ([row, "Too noisy."], {"aspects": ["fan"]})],
    }
    assert [item["aspect"] for item in aste(TEXTS[0])] == ["screen", "battery"]
    for predict, requests in cases.items():
        client = start_server(predict).client
        for inputs, parameters in requests:
            response = client.post("/predict", content=json.dumps({"inputs": inputs, "parameters": parameters}))
            assert response.json() == predict(inputs, **parameters)


@pytest.mark.parametrize(
    ("aspect", "expected"),
    [
        ([5, 999], "(5, 999) are not the offsets"),
        ({"aspect": "secret", "aspect_start": 0, "aspect_end": 3}, "The aspect is not at the offsets"),
        ({}, "{} is not an aspect"),
    ],
)
def test_predict_names_the_input_with_an_invalid_aspect(start_server, fast_pipelines, aspect, expected):
    inputs = [{"text": "Hot tea.", "aspects": [item]} for item in ("tea", aspect)]
    response = start_server(fast_pipelines["asc"]).post_inputs(inputs)
    assert response.status_code == 422 and response.json()["detail"].startswith(f"Input 1: {expected}")


@pytest.mark.parametrize("task", ["aste", "asc"])
def test_schemathesis_finds_no_server_error(start_server, fast_pipelines, task):
    server, status_codes = start_server(fast_pipelines[task]), set()
    operation = schemathesis.openapi.from_dict(server.client.get("/openapi.json").json())["/predict"]["POST"]
    for mode in schemathesis.GenerationMode:

        @settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy(generation_mode=mode))
        def send_case(case):
            checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
            status_codes.add(case.call_and_validate(server.url, checks=checks, timeout=120).status_code)

        send_case()
    assert status_codes == {200, 422}


def test_predict_rejects_an_invalid_body_without_quoting_it(start_server):
    server = start_server()
    expected_by_body = {
        b"secret": "body: Expected JSON",
        b'{"inputs": "secret \xff"}': "body: Expected JSON",
        b"[" * 900_000: "body: Expected JSON",
        b'["secret"]': "body: Input should be a JSON object",
        b"{}": "inputs: Field required",
        b'{"inputs": ["secret", null]}': "inputs.1: Input should be a valid string",
        b'{"inputs": {"text": "secret"}}': "inputs: Input should be a JSON string or array",
        b'{"inputs": "a", "secret": 1}': "body: Unknown key. The supported keys are inputs, parameters",
        b'{"inputs": "a", "\\ud800": 1}': "body: ",
        b'{"inputs": "a", "parameters": {"threshold": NaN}}': "parameters.threshold: ",
    }
    for body, expected in expected_by_body.items():
        response = server.client.post("/predict", content=body)
        assert response.status_code == 422 and response.json()["detail"].startswith(expected), response.text
        assert "secret" not in response.text
    assert server.predictor.batches == []


def test_request_cannot_select_a_model_path_or_endpoint(start_server):
    server = start_server()
    server.predictor.method_parameters = ("llm",)
    for name in ("model", "llm", "route", "dataset", "device", "batch_size"):
        response = server.post_inputs("Tea is good", **{name: "other"})
        assert response.json() == {"detail": "parameters: Unknown key. The supported keys are implicit, threshold."}
    assert server.predictor.batches == []


def test_limits_return_413_before_any_prediction(start_server):
    server = start_server(max_body_bytes=200, max_texts=3, max_text_length=20)
    responses = [
        server.post_inputs("a" * 200),
        server.client.post("/predict", content=iter([b" " * 150] * 2)),
        server.post_inputs(["a"] * 4),
        server.post_inputs(["a", "a" * 21]),
        start_server(task="asc", max_text_length=20).post_inputs("a" * 20, aspects=["a"] * 4),
    ]
    assert [response.status_code for response in responses] == [413] * 5
    assert all(response.json()["detail"] for response in responses)
    assert server.predictor.batches == []
    assert server.post_inputs(["a" * 20] * 3).status_code == 200


def test_server_error_logs_no_text(start_server, caplog, capfd):
    caplog.set_level("DEBUG", "hf_absa")
    server = start_server()
    assert server.client.post("/predict?secret", json={"inputs": "The secret is good"}).status_code == 200
    response = server.post_inputs("The secret crash")
    output = "".join(capfd.readouterr()) + caplog.text + response.text + server.client.get("/metrics").text
    assert response.status_code == 500 and "RuntimeError" in caplog.text and "secret" not in output


def test_health_and_metrics_describe_the_server(start_server):
    server = start_server()
    server.post_inputs(["a", "b"])
    server.client.get("/unknown")
    assert server.client.get("/health").json() == {"status": "ok", "task": "aste"}
    assert server.get_metric('hf_absa_requests_total{route="/predict",status="200"}') == 1
    assert server.get_metric('hf_absa_requests_total{route="other",status="404"}') == 1
    assert server.get_metric("hf_absa_batch_size_sum") == 2
    assert server.get_metric("hf_absa_batch_duration_seconds_count") == 1


@pytest.mark.parametrize("task", TASKS)
def test_response_type_requires_the_elements_of_the_task(task):
    required = TypeAdapter(create_response_type(task)).json_schema()["$defs"]["SentimentTuple"]["required"]
    assert {name for name in required if "_" not in name} - {"score"} == set(TASKS[task].elements)
