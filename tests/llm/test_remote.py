"""`RemoteLanguageModel` against loopback servers: retries, token limits and key handling."""

import hashlib
import json
import logging
import threading
import time
import traceback
from email.utils import formatdate

import pytest
from loopback_hub import QuietHandler, serve

from hf_absa.llm import protocol
from hf_absa.llm.loading import load_language_model
from hf_absa.llm.protocol import RemoteError
from hf_absa.llm.remote import RemoteLanguageModel
from hf_absa.models.mt_cpl import zero_shot

pytest.importorskip("openai")

KEY, TOKEN = "sk-made-up-0123456789", "hf_madeUp0123456789"


def build_completion(content, finish_reason="stop", **fields):
    return {
        "choices": [{"message": {"role": "assistant", "content": content, **fields}, "finish_reason": finish_reason}]
    }


def build_error(message, status=400, code=None):
    return {"error": {"message": message, "type": code or "invalid_request_error", "code": code}}, status


def get_token_limits(server):
    return [request["body"]["max_tokens"] for request in server.requests]


class ChatHandler(QuietHandler):
    """Returns the prompt in upper case, after the steps in `server.script[prompt]`.

    A step is the arguments of `reply`, a delay in seconds, or `None` to close the connection. A function in
    `server.respond` replaces the script, and maps a request body to a step.
    """

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = body["messages"][0]["content"]
        self.server.requests.append({"prompt": prompt, "body": body, "headers": self.headers, "time": time.monotonic()})
        step = self.server.respond(body) if self.server.respond else (self.server.script.get(prompt) or [0.0]).pop(0)
        if isinstance(step, float):
            self.server.active_threads.add(threading.get_ident())
            self.server.peak_concurrency = max(self.server.peak_concurrency, len(self.server.active_threads))
            time.sleep(step)
            self.server.active_threads.remove(threading.get_ident())
            self.reply(build_completion(prompt.upper()))
        elif step:
            self.reply(*step)


@pytest.fixture
def server(tmp_path, monkeypatch):
    with serve(ChatHandler) as server:
        server.requests, server.script, server.active_threads, server.peak_concurrency, server.respond = (
            [],
            {},
            set(),
            0,
            None,
        )
        variables = {"HF_ABSA_CACHE": tmp_path, "OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": KEY, "HF_TOKEN": TOKEN}
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setattr(protocol, "ROUTER_URL", f"{server.url}/router")
        monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.01)
        yield server


def build_model(**options):
    return RemoteLanguageModel("m", **{"backoff": 0.01, "max_retries": 2} | options)


def test_generate_sends_expected_request_and_reads_cache_without_key(server, monkeypatch):
    options = {"api_key_env": "OPENAI_API_KEY", "request_fields": {"temperature": None, "top_k": 2}}
    assert build_model(**options).generate(["a"], max_new_tokens=5, temperature=1, seed=3) == ["A"]
    monkeypatch.delenv("OPENAI_API_KEY")
    assert build_model(**options).generate(["a"], max_new_tokens=5, temperature=1, seed=3) == ["A"]
    with pytest.raises(ValueError, match="Set the environment variable OPENAI_API_KEY"):
        build_model(**options).generate(["b"])
    [request] = server.requests
    messages = [{"role": "user", "content": "a"}]
    assert request["body"] == {"model": "m", "messages": messages, "max_tokens": 5, "seed": 3, "top_k": 2}
    assert request["headers"]["Authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (({}, 429), "HTTP 429"),
        (({}, 503), "HTTP 503"),
        ((b"<html>",), "not a chat completion: '<html>'"),
        (({"choices": []},), "not a chat completion"),
        ((build_completion(None),), "not a chat completion"),
        (None, "connection error"),
    ],
)
def test_generate_retries_transient_errors_up_to_max_retries(server, fault, message):
    server.script = {"a": [fault] * 2, "b": [fault] * 9}
    assert build_model().generate(["a"]) == ["A"]
    with pytest.raises(RemoteError, match=message):
        build_model().generate(["b"])
    assert len(server.requests) == 6


def test_generate_raises_on_timeout(server):
    server.script = {"a": [2.0]}
    with pytest.raises(RemoteError, match=r"no response within 0\.2 s"):
        build_model(timeout=0.2, max_retries=0).generate(["a"])


def test_generate_respects_retry_after(server):
    date = formatdate(time.time() + 3600, usegmt=True)
    server.script = {"a": [({}, 429, {"Retry-After": "0.4"})], "b": [({}, 503, {"Retry-After": date})]}
    assert build_model().generate(["a"]) == ["A"]
    assert server.requests[1]["time"] - server.requests[0]["time"] >= 0.4
    with pytest.raises(RemoteError, match=f"Retry-After '{date}'"):
        build_model().generate(["b"])
    assert len(server.requests) == 3


def test_backoff_doubles_with_each_retry(server):
    server.script = {"a": [({}, 503)] * 2}
    assert build_model(backoff=0.1).generate(["a"]) == ["A"]
    first, second, third = (request["time"] for request in server.requests)
    assert second - first >= 0.1 and third - second >= 0.2


def test_generate_cancels_retries_and_pending_prompts_after_failure(server):
    def respond(body):
        if body["messages"][0]["content"] == "unavailable":
            return {}, 503
        time.sleep(0.1)
        return build_error("Invalid request.")

    server.respond, start = respond, time.monotonic()
    with pytest.raises(RemoteError, match="HTTP 400"):
        build_model(backoff=60, max_concurrency=2).generate(["unavailable", "invalid", "pending"])
    assert time.monotonic() - start < 30
    prompts = [request["prompt"] for request in server.requests]
    assert prompts.count("unavailable") <= 1 and "pending" not in prompts


def test_generate_limits_concurrency(server):
    server.script = {prompt: [0.25] for prompt in "abcdef"}
    assert build_model(max_concurrency=3).generate(list("abcdef")) == list("ABCDEF")
    assert 1 < server.peak_concurrency <= 3


def test_generate_caches_responses_before_failure(server):
    server.script = {"slow": [0.5], "bad": [({"error": "too long"}, 400)]}
    prompts = ["slow", "a", "bad", "b"]
    with pytest.raises(RemoteError, match=r"HTTP 400.*too long"):
        build_model(max_concurrency=2).generate(prompts)
    assert build_model().generate(prompts) == ["SLOW", "A", "BAD", "B"]
    assert sorted(request["prompt"] for request in server.requests) == ["a", "b", "bad", "bad", "slow"]


def test_generate_returns_truncated_answer_with_warning_and_does_not_cache_it(server, caplog):
    server.script = {"a": [(build_completion("ha", "length"),)]}
    assert build_model().generate(["a", "c"]) == ["ha", "C"]
    assert "`max_new_tokens=256` in 1 of" in caplog.text
    assert build_model().generate(["a", "c"]) == ["A", "C"]
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    "truncated",
    [
        (build_completion(None, "length"),),
        (build_completion("<think>It may be", "length"),),
        (build_completion("It may be. </think> The ans", "length"),),
        (build_completion("The ans", "length", reasoning_content="It may be."),),
        (build_completion("The ans", "length") | {"usage": {"completion_tokens_details": {"reasoning_tokens": 6}}},),
        build_error("Could not finish the message because max_tokens or model output limit was reached."),
    ],
)
def test_generate_raises_token_limit_for_reasoning(server, truncated):
    server.script = {"a": [truncated] * 2}
    assert build_model(max_concurrency=1).generate(["a", "b"], max_new_tokens=8) == ["A", "B"]
    assert get_token_limits(server) == [8, 1032, 4104, 4104]


@pytest.mark.parametrize(
    ("options", "limits"),
    [({}, [8, 1032, 4104, 16392]), ({"max_extra_tokens": 0}, [8]), ({"request_fields": {"max_tokens": 50}}, [50])],
)
def test_generate_raises_if_response_never_finishes(server, tmp_path, options, limits):
    server.respond = lambda body: (build_completion("Well, it may be", "length"),)
    with pytest.raises(RemoteError, match=rf"did not finish a response within the token limit \({limits[-1]}\)"):
        build_model(**options).generate(["a"], max_new_tokens=8, soft_limit=True)
    assert get_token_limits(server) == limits
    assert not list(tmp_path.rglob("*.json"))


@pytest.mark.parametrize("partial_reasoning", [None, "<think>Is it neutral", "Okay, is it neutral"])
def test_zero_shot_waits_for_the_answer_of_a_reasoning_model(server, partial_reasoning):
    def respond(body):
        is_truncated = body["max_tokens"] < 2000
        return (
            build_completion(partial_reasoning, "length") if is_truncated else build_completion("No.</think>negative"),
        )

    server.respond = respond
    [prediction] = zero_shot(llm="openai:m")({"text": "The soup was awful.", "aspects": ["soup"]})
    assert (prediction["polarity"], prediction["score"]) == ("negative", 1)


def test_generate_retries_response_interrupted_by_server(server):
    server.script = {"a": [(build_completion("ha", "insufficient_system_resource"),)]}
    assert build_model().generate(["a"]) == ["A"]


def test_generate_discards_text_before_content_filter(server):
    server.script = {"a": [(build_completion("It is posi", "content_filter"),)]}
    assert build_model().generate(["a"]) == [""]


def test_generate_does_not_retry_exhausted_quota(server):
    server.respond = lambda body: build_error("You exceeded your current quota.", 429, "insufficient_quota")
    with pytest.raises(RemoteError, match="insufficient_quota"):
        build_model().generate(["a"])
    assert len(server.requests) == 1


def reject_legacy_fields(body):
    if "max_tokens" in body:
        return build_error("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    if "temperature" in body:
        return build_error("Unsupported value: 'temperature' does not support 0.0 with this model.")
    return 0.0


@pytest.mark.parametrize("max_concurrency", [1, 4])
def test_generate_omits_fields_that_the_model_rejects(server, max_concurrency, caplog):
    server.respond = reject_legacy_fields
    assert build_model(max_concurrency=max_concurrency).generate(list("abcdefgh"), max_new_tokens=5) == list("ABCDEFGH")
    assert server.requests[-1]["body"].keys() == {"model", "messages", "max_completion_tokens"}
    assert len(server.requests) <= 8 + 2 * max_concurrency
    assert "does not accept a temperature" in caplog.text


def test_generate_reports_rejection_of_field_set_by_caller(server):
    server.respond = reject_legacy_fields
    with pytest.raises(RemoteError, match=r"Unsupported value.*temperature"):
        build_model(request_fields={"temperature": 0.2}).generate(["a"])


def test_generate_reports_temperature_out_of_range(server):
    server.respond = lambda body: build_error("Invalid 'temperature': expected a value <= 2.")
    with pytest.raises(RemoteError, match=r"Invalid.*temperature"):
        build_model().generate(["a"], temperature=5)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("api.openai.com", "max_completion_tokens"),
        ("eu.api.openai.com", "max_completion_tokens"),
        ("shop.openai.azure.com", "max_completion_tokens"),
        ("shop.services.ai.azure.com", "max_completion_tokens"),
        ("api.openai.com.example.org", "max_tokens"),
        ("localhost:8000", "max_tokens"),
    ],
)
def test_endpoint_selects_token_limit_field_by_host(host, expected):
    assert protocol.Endpoint(f"https://{host}/v1", None, None).token_limit_fields[0] == expected


def test_cache_ignores_entries_of_version_1(server, tmp_path):
    def compute_hash(value):
        return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()

    key = [["remote", server.url, "m", {}], {"max_new_tokens": 256, "temperature": 0.0, "seed": 0}]
    directory = tmp_path / "llm" / compute_hash(key)[:32]
    directory.mkdir(parents=True)
    (directory / f"{compute_hash('a')}.json").write_text('"truncat"')
    assert build_model().generate(["a"]) == ["A"]


@pytest.mark.parametrize("status", [200, 400, 401, 500])
def test_generate_redacts_key_that_server_quotes(server, status, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    server.script = {"a": [(build_completion(KEY),)], "b": [({"error": f"Bad key {KEY}"}, status)] * 3}
    model = build_model(max_concurrency=1)
    with pytest.raises(RemoteError) as error:
        model.generate(["a", "b"])
    [entry] = tmp_path.rglob("*.json")
    assert KEY not in f"{traceback.format_exception(error.value)}{caplog.text}{model}{vars(model)}{entry.read_text()}"


def test_each_endpoint_receives_only_its_key(server, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Key: {KEY}")
    build_model(base_url=server.url).generate(["a"])
    load_language_model("hf:together:org/m").generate(["a"])
    assert [request["headers"]["Authorization"] for request in server.requests] == [None, f"Bearer {TOKEN}"]
    assert server.requests[1]["body"]["model"] == "org/m:together"
    assert not any(KEY in str(request["headers"]) for request in server.requests)


def test_hugging_face_token_is_not_sent_to_other_hosts(server):
    with pytest.raises(ValueError, match="only sent to Hugging Face"):
        build_model(base_url=server.url, api_key_env="HF_TOKEN").generate(["a"])
    assert not server.requests
    with serve(ChatHandler) as other:
        other.requests = []
        server.script = {"a": [({}, 307, {"Location": other.url})]}
        with pytest.raises(RemoteError, match="redirects are not followed"):
            build_model(provider="auto").generate(["a"])
    assert not other.requests


def test_validation_errors_do_not_quote_secrets(server, monkeypatch):
    monkeypatch.setenv("BROKEN", f"{KEY}\nmore")
    urls = [f"{server.url}?key={KEY}", server.url.replace("//", f"//me:{KEY}@"), KEY]
    for options in [{"api_key_env": KEY}, {"api_key_env": "BROKEN"}, *({"base_url": url} for url in urls)]:
        with pytest.raises(ValueError) as error:
            build_model(**options).generate(["a"])
        assert KEY not in str(error.value)
    assert not server.requests


def test_name_excludes_local_path(server):
    assert RemoteLanguageModel("/models/mine/", server.url).name == "openai:mine"
