"""The checks of the address, the `Host` and `Origin` headers, the API key and the header size."""

import socket

import pytest

from hf_absa.serving.settings import ServerSettings

KEY = "example-key"


def post_headers(server, headers):
    return server.client.post("/predict", json={"inputs": "a"}, headers=headers).status_code


def test_settings_require_a_key_for_any_but_a_loopback_address():
    assert ServerSettings().host == "127.0.0.1"
    for host in ("0.0.0.0", "::", "", "reviews.test"):
        with pytest.raises(ValueError, match="HF_ABSA_API_KEY"):
            ServerSettings(host, api_key="")
        assert KEY not in repr(ServerSettings(host, api_key=KEY))


def test_host_header_must_be_known(start_server):
    server = start_server(allowed_hosts=["Reviews.test"])
    expected = dict.fromkeys(["localhost", "LOCALHOST:1", "[::1]:80", "reviews.test:443"], 200)
    expected |= dict.fromkeys(["other.test", "localhost.other.test", "localhost@other.test", "192.0.2.1", ""], 400)
    assert {host: post_headers(server, {"Host": host}) for host in expected} == expected
    assert server.client.get("/", headers={"Host": "other.test"}).status_code == 400


def test_network_server_accepts_addresses_but_no_unknown_name(start_server):
    server = start_server(host="0.0.0.0", api_key=KEY)
    server.client.headers["Authorization"] = f"Bearer {KEY}"
    assert [post_headers(server, {"Host": host}) for host in ("192.0.2.1:80", "other.test")] == [200, 400]


def test_other_web_origins_are_rejected(start_server):
    server = start_server(allowed_hosts=["reviews.test"])
    expected = dict.fromkeys([server.url, "https://reviews.test"], 200)
    expected |= dict.fromkeys(["https://other.test", "http://127.0.0.1:1", f"{server.url}.other.test", "null"], 403)
    assert {origin: post_headers(server, {"Origin": origin}) for origin in expected} == expected
    assert server.client.options("/predict", headers={"Origin": "https://other.test"}).status_code == 403
    headers = {"Sec-Fetch-Site": "cross-site"}
    assert [server.client.get(path, headers=headers).status_code for path in ("/", "/jobs/settings")] == [200, 403]


def test_api_key_protects_all_but_the_page_and_health(start_server):
    server = start_server(api_key=KEY)
    expected = {f"Bearer {KEY}": 200, f"bearer {KEY}": 200, KEY: 401, "Bearer": 401, f"Bearer {KEY}x": 401}
    assert {value: post_headers(server, {"Authorization": value}) for value in expected} == expected
    expected = dict.fromkeys(["/", "/static/page.js", "/health"], 200) | {"/static/..%2Froutes.py": 404}
    expected |= dict.fromkeys(["/predict", "/metrics", "/openapi.json", "/jobs/settings", "/%70redict"], 401)
    assert {path: server.client.get(path).status_code for path in expected} == expected
    schema = server.client.get("/openapi.json", headers={"Authorization": f"Bearer {KEY}"}).json()
    assert schema["security"] == [{"api_key": []}]


def test_oversized_header_closes_the_connection(start_server):
    server = start_server()
    with socket.create_connection(("127.0.0.1", server.port), 60) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nX: " + b"a" * 20_000)
        assert connection.recv(1000).startswith(b"HTTP/1.1 400")
    assert server.post_inputs(["a" * 10_000] * 20).status_code == 200


def test_request_with_an_upgrade_header_is_served(start_server):
    """Java's `HttpClient` sends these headers by default."""
    headers = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
    server = start_server()
    assert [post_headers(server, headers), post_headers(server, {})] == [200, 200]
