"""Signing in, against an issuer of our own on the loopback interface. No real issuer has been tried."""

import base64
import json
import os
import time

import httpx
import httpx2
import pytest

from swifty_tui.base.paths import Home
from swifty_tui.cli import login, logout
from swifty_tui.config.schema import ModelSettings
from swifty_tui.engine.first_run import find_models
from swifty_tui.llm.keys import subscription_file
from tests.support.model_calls import ask, failure_of
from tests.support.model_replies import chat_stream, responses_stream

# litellm has the issuers' addresses built in, so each request is turned to our server as it is made.
REDIRECT = """
import httpx, httpx2

def redirected(library):
    original = library.Request.__init__

    def make(self, method, url, **rest):
        ours = library.URL(url).copy_with(scheme="http", host="127.0.0.1", port={port})
        original(self, method, ours, **rest)

    return make
"""
MODELS = {"chatgpt": "chatgpt/gpt-6.2-sol", "github_copilot": "github_copilot/gpt-4o"}


def token(seconds_left):
    claims = json.dumps({"exp": int(time.time()) + seconds_left}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.dummy"


@pytest.fixture
def issuer(server, tmp_path, monkeypatch):
    """Returns the token that it issues. It serves this process, and the one that `login` starts."""
    issued = token(3_600)
    server.pages = {
        "/api/accounts/deviceauth/usercode": {"device_auth_id": "d", "user_code": "ABCD-1234"},
        "/api/accounts/deviceauth/token": dict.fromkeys(
            ("authorization_code", "code_challenge", "code_verifier"), "c"
        ),
        "/oauth/token": {"access_token": issued, "refresh_token": "r", "id_token": issued},
        "/backend-api/codex/responses": responses_stream(final_answer="Hi"),
        "/login/device/code": {"device_code": "d", "user_code": "ABCD-1234", "verification_uri": "u"},
        "/login/oauth/access_token": {"access_token": issued},
        "/chat/completions": chat_stream({"content": "Hi"}, finish="stop"),
    }
    source, names = REDIRECT.format(port=httpx.URL(server.url).port), {}
    exec(source, names)
    for library in (httpx, httpx2):
        monkeypatch.setattr(library.Request, "__init__", names["redirected"](library))
    (tmp_path / "sitecustomize.py").write_text(f"{source}\nhttpx.Request.__init__ = redirected(httpx)\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return issued


@pytest.mark.parametrize("provider", MODELS)
async def test_signing_in_calling_the_model_and_signing_out(model, server, issuer, home, capfd, provider):
    settings = ModelSettings(MODELS[provider])
    assert f"swifty-tui login {provider}" in (await failure_of(model, settings)).message

    assert login.main([provider], Home(home), os.environ) == 0
    printed = capfd.readouterr().out
    assert "ABCD-1234" in printed
    assert issuer not in printed
    saved = subscription_file(provider, os.environ)
    assert (list(saved.parent.iterdir()), saved.stat().st_mode & 0o777) == ([saved], 0o600)
    assert [found.model.partition("/")[0] for found in await find_models(os.environ, ())] == [provider]

    assert (await ask(model, settings)).text == "Hi"
    called = [headers for path, headers, _ in server.visits if path.endswith(("responses", "completions"))]
    assert [headers["authorization"] for headers in called] == [f"Bearer {issuer}"]
    elsewhere = await failure_of(model, ModelSettings(MODELS[provider], server.url))
    assert "Remove base_url" in elsewhere.message

    assert [logout.main([provider], Home(home), os.environ) for _ in range(2)] == [0, 0]
    assert not saved.exists()


@pytest.mark.parametrize("can_renew", [True, False])
async def test_an_expired_token_is_renewed_or_asks_for_a_new_sign_in(model, server, issuer, can_renew):
    saved = subscription_file("chatgpt", os.environ)
    saved.parent.mkdir(parents=True)
    saved.write_text(json.dumps({"access_token": token(-10), "refresh_token": "r"}))
    if can_renew:
        assert (await ask(model, ModelSettings(MODELS["chatgpt"]))).text == "Hi"
    else:
        del server.pages["/oauth/token"]
        failure = await failure_of(model, ModelSettings(MODELS["chatgpt"]))
        assert (failure.kind, "swifty-tui login chatgpt" in failure.message) == ("fatal", True)
        assert "python -c" not in failure.message


def test_a_failed_sign_in_keeps_the_earlier_one(server, issuer, home, capfd):
    saved = subscription_file("chatgpt", os.environ)
    saved.parent.mkdir(parents=True)
    saved.write_text("earlier")
    server.pages.clear()
    assert login.main(["chatgpt"], Home(home), os.environ) == 1
    assert "Traceback" not in capfd.readouterr().err
    assert saved.read_text() == "earlier"
