import asyncio
import contextlib
import gzip
import shutil
import ssl
import subprocess

import pytest
from aiohttp import web

from swifty_tui.config.schema import ModelSettings
from swifty_tui.llm.child import transport
from tests.support.model_calls import ask, failure_of

REPLY = b'data: {"choices":[{"index":0,"delta":{"content":"Hi"},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n'


@pytest.fixture
async def serve():
    """Starts a server that gives every POST to one handler, and returns its address."""
    runners = []

    async def start(handler, tls=None):
        app = web.Application()
        app.router.add_post("/{path:.*}", handler)
        runners.append(runner := web.AppRunner(app, access_log=None))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        return f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}"

    yield start
    await asyncio.gather(*(runner.cleanup() for runner in runners))


async def compressed_reply(request):
    headers = {"content-encoding": "gzip", "content-type": "text/event-stream"}
    return web.Response(body=gzip.compress(REPLY), headers=headers)


async def test_compressed_replies_share_one_connection(model, serve):
    peers = set()

    async def handler(request):
        peers.add(request.transport.get_extra_info("peername"))
        return await compressed_reply(request)

    settings = ModelSettings("openai/m", await serve(handler))
    assert [(await ask(model, settings)).text for _ in range(3)] == ["Hi"] * 3
    assert len(peers) == 1


async def test_a_connection_is_kept_when_the_response_ends_after_its_last_event(model, serve, monkeypatch):
    monkeypatch.setattr(transport, "LINGER_SECONDS", 60)
    events = [
        b'{"choices":[{"index":0,"delta":{"content":"Hi"}}]}',
        b'{"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}',
        b'{"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":1}}',
        b"[DONE]",
    ]
    peers, answered, ended = set(), asyncio.Queue(), asyncio.Queue()

    async def handler(request):
        peers.add(request.transport.get_extra_info("peername"))
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await response.write(b"".join(b"data: %b\n\n" % event for event in events))
        await answered.get()
        with contextlib.suppress(ConnectionError):
            await response.write_eof()
        ended.put_nowait(None)
        return response

    settings = ModelSettings("openai/m", await serve(handler))
    for _ in range(2):
        await ask(model, settings)
        answered.put_nowait(None)
        await ended.get()
    assert len(peers) == 1


@pytest.mark.parametrize("name", ["openai/m", "anthropic/m", "openai/responses/gpt-6.2-sol"])
async def test_a_key_does_not_follow_a_redirect(model, serve, server, name):
    async def handler(request):
        raise web.HTTPTemporaryRedirect(server.url + request.path)

    failure = await failure_of(model, server.settings(model=name, base_url=await serve(handler)))
    assert "base_url" in failure.message
    assert not server.requests + server.visits


async def test_a_proxy_is_used_for_remote_hosts_only(model, serve, server, monkeypatch):
    hosts = []

    async def proxy(request):
        hosts.append(request.host)
        return await compressed_reply(request)

    monkeypatch.setenv("http_proxy", await serve(proxy))
    monkeypatch.setenv("no_proxy", "elsewhere.invalid")
    server.script("Direct")
    assert (await ask(model, ModelSettings("openai/m", "http://models.invalid/v1"))).text == "Hi"
    assert (await ask(model, server.settings())).text == "Direct"
    assert hosts == ["models.invalid"]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
@pytest.mark.parametrize("trusted", [True, False])
async def test_certificates_are_checked(model, serve, tmp_path, monkeypatch, trusted):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*making.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)
    settings = ModelSettings("openai/m", await serve(compressed_reply, tls))
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert (await ask(model, settings)).text == "Hi"
    else:
        assert "SSL_CERT_FILE" in (await failure_of(model, settings)).message
