import os
import socket

import pytest

from swifty_tui.llm.child.client import LiteLLMModel


@pytest.fixture
async def model():
    model = LiteLLMModel(os.environ)
    yield model
    await model.close()


@pytest.fixture(autouse=True)
def only_own_servers(monkeypatch):
    """Stops a connection to anything but a port that the test opened, and fails the test."""
    own_ports, strays = set(), []
    bind, connect, resolve = socket.socket.bind, socket.socket.connect, socket.getaddrinfo

    def refuse(address):
        strays.append(address)
        raise ConnectionRefusedError

    def watched_bind(self, address):
        bind(self, address)
        own_ports.add(self.getsockname()[1])

    def watched_connect(self, address):
        return connect(self, address) if address[1] in own_ports else refuse(address)

    def watched_resolve(host, *rest, **named):
        return resolve(host, *rest, **named) if host == "127.0.0.1" else refuse(host)

    monkeypatch.setattr(socket.socket, "bind", watched_bind)
    monkeypatch.setattr(socket.socket, "connect", watched_connect)
    monkeypatch.setattr(socket, "getaddrinfo", watched_resolve)
    yield
    assert not strays
