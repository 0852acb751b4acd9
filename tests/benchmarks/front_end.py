"""The front end in a pseudo-terminal: the first paint, key echo, CPU while idle, and a burst of keys."""

import statistics
import tempfile
import time
from pathlib import Path

from tests.support.pty_app import PtyApp

LAUNCHES = 5
KEYS = 100


def _echo(app: PtyApp, letter: str) -> float:
    since, start = len(app.output), time.perf_counter()
    app.type(letter)
    app.see(letter, since)
    return time.perf_counter() - start


def _launch(home: str) -> float:
    start = time.perf_counter()
    with PtyApp(home) as app:
        app.see("anything")
        _echo(app, "Ж")
        return time.perf_counter() - start


def _drain(app: PtyApp, seconds: float) -> None:
    end = time.perf_counter() + seconds
    while (left := end - time.perf_counter()) > 0:
        app.read(left)


def _echo_p95(app: PtyApp) -> float:
    times = []
    for number in range(KEYS):
        times.append(_echo(app, chr(0x4E00 + number)))
        _drain(app, 0.05)
    return statistics.quantiles(times, n=20)[-1] * 1000


def _cpu_seconds(app: PtyApp) -> float:
    threads = Path(f"/proc/{app.process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def _burst_seconds(app: PtyApp, keys: int) -> float:
    before = _cpu_seconds(app)
    app.send("word " * (keys // 5))
    return _cpu_seconds(app) - before


def run() -> dict[str, float | str]:
    with tempfile.TemporaryDirectory() as home:
        figures: dict[str, float | str] = {
            "launch until typing is drawn, s": statistics.median(_launch(home) for _ in range(LAUNCHES))
        }
        with PtyApp(home) as app:
            app.see("my-model")
            _drain(app, 1)
            before = _cpu_seconds(app)
            _drain(app, 10)
            figures["idle CPU in 10 s, s"] = _cpu_seconds(app) - before if before else "needs Linux"
            figures["key echo p95, ms"] = _echo_p95(app)
            app.send("")
            small, large = (_burst_seconds(app, keys) for keys in (1000, 4000))
            figures["CPU for 4,000 characters as keys, against 1,000"] = (
                large / small if small else "needs Linux"
            )
            app.type("stream\r")
            figures["key echo p95 while streaming, ms"] = _echo_p95(app)
    return figures
