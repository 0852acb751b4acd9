import os
import re
import subprocess

import pytest
from hypothesis import HealthCheck, settings

from swifty_tui.protocol.events import GaugeChanged
from tests.support.engine import Driver, write_config
from tests.support.model_server import ModelServer

PROVIDER_VARIABLE = re.compile(r"API_KEY|API_BASE|BASE_URL|AUTH_TOKEN|^(ANTHROPIC|OPENAI|OLLAMA)_|^NO_COLOR$")

# The same examples in every run, and no deadline that a busy machine could miss.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test sees the developer's own home folder or provider settings."""
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    for name in filter(PROVIDER_VARIABLE.search, list(os.environ)):
        monkeypatch.delenv(name)
    return folder


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    subprocess.run(["git", "init", "-qb", "main"], cwd=folder, check=True)
    return folder.resolve()


@pytest.fixture
def server():
    """A scripted model. A malformed request fails the test, whatever became of it."""
    with ModelServer() as running:
        yield running
    assert not running.invalid


@pytest.fixture
def start(project, server, home, monkeypatch):
    """Starts an engine on the scripted model. `config` adds to the user's configuration."""
    monkeypatch.setattr("swifty_tui.llm.retry.FIRST_DELAY", 0.01)
    monkeypatch.setattr("swifty_tui.engine.changes.INTERRUPT_SECONDS", 60)  # a busy machine takes longer
    monkeypatch.setattr("swifty_tui.engine.first_run.DEFAULT_LOCAL_SERVERS", ())
    drivers = []

    def start(api="openai", config=None, wait=True, **options):
        write_config(server.settings(api), **{"permission_mode": "bypassPermissions"} | (config or {}))
        drivers.append(Driver(project, **options))
        if wait:
            drivers[-1].wait(GaugeChanged)
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.close()
    assert not [log.read_text() for log in home.glob(".swifty/logs/crash-*")]
