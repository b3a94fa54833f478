"""A closed-loop HTTP load generator. It shares the server's cores, so it uses raw sockets and parses almost nothing."""

import json
import re
import selectors
import socket
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field

_CONTENT_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
_TIMEOUT_SECONDS = 300


@dataclass
class LoadResult:
    #: The latency of each response in seconds, by status code.
    latencies: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))
    seconds: float = 0.0

    def count_statuses(self) -> Counter[int]:
        return Counter({status: len(values) for status, values in sorted(self.latencies.items())})


def encode_request(inputs: object, path: str = "/predict") -> bytes:
    body = json.dumps({"inputs": inputs}).encode()
    headers = f"Host: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode() + body


def send_requests(
    port: int, requests: Iterable[bytes], client_count: int, get_delay: Callable[[int], float] = lambda status: 0
) -> LoadResult:
    """Send `requests` to the loopback `port` on `client_count` keep-alive connections, each with one in flight.

    After a response, a client waits for `get_delay(status)` seconds. A closed connection raises `ConnectionError`.
    """
    pending, result = iter(requests), LoadResult()
    delayed: dict[socket.socket, float] = {}
    with ExitStack() as stack, selectors.DefaultSelector() as selector:

        def send_next(client: socket.socket) -> None:
            if request := next(pending, None):
                selector.register(client, selectors.EVENT_READ, (time.perf_counter(), bytearray()))
                client.sendall(request)

        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(client_count)]
        start_time = time.perf_counter()
        for client in clients:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            send_next(client)
        while selector.get_map() or delayed:
            events = selector.select(0.01 if delayed else _TIMEOUT_SECONDS)
            if not events and not delayed:
                raise TimeoutError(f"The server sent nothing for {_TIMEOUT_SECONDS} seconds.")
            for key, _ in events:
                client, (send_time, response) = key.fileobj, key.data
                if not (chunk := client.recv(65536)):
                    raise ConnectionError("The server closed a connection.")
                response += chunk
                body_start = response.find(b"\r\n\r\n") + 4
                if body_start >= 4 and len(response) - body_start == int(_CONTENT_LENGTH.search(response)[1]):
                    status, now = int(response[9:12]), time.perf_counter()
                    result.latencies[status].append(now - send_time)
                    selector.unregister(client)
                    delayed[client] = now + get_delay(status)
            now = time.perf_counter()
            for client in [client for client, resume_time in delayed.items() if resume_time <= now]:
                del delayed[client]
                send_next(client)
        result.seconds = time.perf_counter() - start_time
    return result
