"""A scripted model on the loopback interface, as strict as the OpenAI and Anthropic APIs that it speaks.

with ModelServer(window=8_000) as server:
    server.script(call("ReadFile", file_path="cart.py"), say("It adds up prices."))
    ...  # run something with server.settings("anthropic")
    assert server.requests[1].extends(server.requests[0])
"""

import collections
import contextlib
import json
import select
import socket
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec

from swifty_tui.config.schema import ModelSettings
from tests.support.model_replies import (
    Call,
    Refusal,
    anthropic_stream,
    call,
    fail,
    openai_stream,
    raw_call,
    say,
)
from tests.support.model_requests import Malformed, Received, read

__all__ = ["KEY", "ModelServer", "Received", "call", "fail", "raw_call", "say"]

KEY = "dummy-key-for-the-scripted-model"
APIS = {"/v1/chat/completions": "openai", "/v1/messages": "anthropic"}
OVERFLOW = {
    "openai": "This model's maximum context length is {window} tokens. However, your messages resulted in "
    "{tokens} tokens. Please reduce the length of the messages.",
    "anthropic": "prompt is too long: {tokens} tokens > {window} maximum",
}
ERROR_TYPES = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error"}
CACHE_LOOKBACK_BLOCKS = 20
POLL_SECONDS = 0.01


class ModelServer:
    """`keep` bounds `requests` to the last so many. A reply may also be a bare string or call."""

    def __init__(self, window=200_000, token_scale=1.0, max_bytes=None, keep=None):
        self.window, self.token_scale, self.max_bytes, self.keep = window, token_scale, max_bytes, keep
        self.requests = []
        self.invalid = []
        self.errors = []  # tracebacks of a `respond` that raised
        self.count = 0
        self.pages = {}  # path -> JSON, or (content type, bytes); these come before the two APIs
        # A page may also be (status, content type, bytes), or a function from the request's body to a page.
        self.visits = []  # (path, headers, body) of each request for a page
        self.respond = lambda received: fail(410, "The script has no more replies.")
        self.closing = threading.Event()
        self._script = collections.deque()
        self._cache = set()
        self._endings = {}
        self._lock = threading.Lock()
        self._http = _Listener(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(POLL_SECONDS * 5,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()
        assert not self.errors, self.errors[0]

    def settings(self, api="openai", **overrides):
        base_url = self.url + ("/v1" if api == "openai" else "")
        usual = {
            "model": f"{api}/scripted",
            "base_url": base_url,
            "api_key": KEY,
            "context_window": self.window,
        }
        return ModelSettings(**usual | overrides)

    def script(self, *replies):
        self._script.extend(replies)

    def forget_cache(self):
        self._cache.clear()
        self._endings.clear()

    def answer(self, received):
        with self._lock:
            refusal = self._judge(received)
            received.rejected = refusal and refusal.message
            self.count += 1
            self.requests.append(received)
            if self.keep is not None:
                del self.requests[: max(len(self.requests) - self.keep, 0)]
            reply = refusal or (self._script.popleft() if self._script else None)
        try:
            reply = self.respond(received) if reply is None else reply
        except Exception:
            self.errors.append(traceback.format_exc())
            reply = fail(410, "The script raised an exception.")
        if isinstance(reply, Refusal):
            received.rejected = reply.message
            return reply
        with self._lock:
            (self._use_prefix_cache if received.api == "openai" else self._use_marked_cache)(received)
        if isinstance(reply, Call):
            return say(calls=[reply])
        return say(reply) if isinstance(reply, str) else reply

    def _judge(self, received):
        try:
            read(received)
        except Malformed as error:
            self.invalid.append(received)
            return fail(400, str(error))
        received.tokens = self._scaled(received.blocks[-1].tokens)
        if self.max_bytes and received.size_bytes > self.max_bytes:
            return fail(413, "Request exceeds the maximum allowed number of bytes.")
        if received.tokens > self.window:
            return fail(400, OVERFLOW[received.api].format(window=self.window, tokens=received.tokens))
        return None

    def _scaled(self, tokens):
        return round(tokens * self.token_scale)

    def _use_prefix_cache(self, received):
        blocks, text = received.blocks, received.messages[-1].text
        hit = next((block for block in reversed(blocks) if block.prefix in self._cache), blocks[0])
        tokens = hit.tokens
        # A request's last message may come back longer, and its old part is still cached.
        if hit is not blocks[-1] and hit.prefix in self._endings:
            length, digest, ending_tokens = self._endings[hit.prefix]
            if any(hash(message.text[:length]) == digest for message in received.messages[-3:]):
                tokens = ending_tokens
        received.cached = self._scaled(tokens)
        self._cache.update(block.prefix for block in blocks)
        self._endings[blocks[-2].prefix] = (len(text), hash(text), blocks[-1].tokens)

    def _use_marked_cache(self, received):
        blocks = received.blocks
        marks = [index for index, block in enumerate(blocks) if block.marked]
        near = (block for mark in marks for block in blocks[max(mark - CACHE_LOOKBACK_BLOCKS, 0) : mark + 1])
        received.cached = self._scaled(max((b.tokens for b in near if b.prefix in self._cache), default=0))
        received.cache_written = self._scaled(blocks[max(marks, default=0)].tokens) - received.cached
        self._cache.update(blocks[mark].prefix for mark in marks)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self, data=b""):
        self.server.model.visits.append((self.path, self.headers, _decoded(data)))
        page = self.server.model.pages.get(self.path.partition("?")[0])
        if callable(page):
            page = page(self.server.model.visits[-1][2])
        if isinstance(page, tuple):
            self._send(*(200, *page)[-3:])
        else:
            self._send_json(404 if page is None else 200, page or {"error": {"message": "File Not Found"}})

    def do_POST(self):
        size = int(self.headers.get("content-length", 0))
        data = self.rfile.read(size)
        api = APIS.get(self.path.partition("?")[0])
        if len(data) < size or self.server.model.closing.is_set():
            raise ConnectionAbortedError
        if api is None or self.path in self.server.model.pages:
            self.do_GET(data)
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        received = Received(api, msgspec.json.decode(data), headers, size)
        reply = self.server.model.answer(received)
        try:
            self._wait(reply.gate)
            (self._refuse if isinstance(reply, Refusal) else self._stream)(reply, received)
        except ConnectionError:
            received.abandoned.set()
            raise

    def _wait(self, event):
        while event and not event.wait(POLL_SECONDS):
            hung_up = select.select([self.connection], [], [], 0)[0]
            if hung_up or self.server.model.closing.is_set():
                raise ConnectionAbortedError

    def _refuse(self, refusal, received):
        usual_type = "api_error" if refusal.status >= 500 else "invalid_request_error"
        error = {"type": ERROR_TYPES.get(refusal.status, usual_type), "message": refusal.message}
        body = {"error": error} if received.api == "openai" else {"type": "error", "error": error}
        self._send_json(refusal.status, body, refusal.retry_after)

    def _send_json(self, status, body, retry_after=None):
        self._send(status, "application/json", json.dumps(body).encode(), retry_after)

    def _send(self, status, content_type, data, retry_after=None):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(data)))
        if retry_after is not None:
            self.send_header("retry-after", str(retry_after))
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, reply, received):
        content, ending = (openai_stream if received.api == "openai" else anthropic_stream)(reply, received)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        started = time.monotonic()
        for number, event in enumerate(content):
            self.wfile.write(_chunk(event))
            if reply.pause:
                time.sleep(max(started + (number + 1) * reply.pause - time.monotonic(), 0))
        self._wait(reply.hold)
        if reply.cut:
            self.connection.shutdown(socket.SHUT_RDWR)
            self.close_connection = True
        else:
            self.wfile.write(b"".join(map(_chunk, [*ending, b""])))


def _decoded(data):
    return json.loads(data) if data.startswith(b"{") else data.decode() or None


def _chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)
