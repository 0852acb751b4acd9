import contextlib
import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from swifty_tui.base.errors import ToolError
from swifty_tui.tools.builtin.web_fetch import MAX_BYTES, WebFetch
from tests.support.tools import tool_context

HTML = {"Content-Type": "text/html"}
PAGE = """<html><head><meta charset="gbk"><title>Guide</title></head><body><nav>Menu</nav>
<main><script>track()</script><h2>安装</h2><p>Call <a href="../api">snake_case</a>.</p>
<pre>if x:\n    y()</pre><img src="data:image/png;base64,AAAA" alt="logo"></main></body></html>"""


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.requests = {}, []
        self.closing = threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        status, headers, body = self.server.pages[self.path]
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if body is None:
            self.server.closing.wait()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body or b"")

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving():
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=(0.01,)).start()
        try:
            yield site
        finally:
            site.closing.set()
            site.shutdown()


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with serving() as site:
        yield site


async def fetch(url, **options):
    return await (await WebFetch(**options).prepare({"url": url}, tool_context(Path.home()))).run()


async def test_a_page_comes_as_markdown(site):
    site.pages["/docs/start"] = (200, HTML, PAGE.encode("gbk"))
    action = await WebFetch().prepare({"url": f"{site.url}/docs/start#top"}, tool_context(Path.home()))
    assert (action.kind, action.subject, site.requests) == ("fetch", f"{site.url}/docs/start", [])
    output = await action.run()
    assert output.facts.document
    assert output.text == (
        f"# Guide\n\n## 安装\n\nCall [snake_case]({site.url}/api).\n\n```\nif x:\n    y()\n```\n\n![logo]()"
    )


async def test_other_text_comes_unchanged(site):
    headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
    site.pages["/"] = (200, headers, gzip.compress('{"a": "<b>é</b>"}'.encode()))
    assert (await fetch(site.url)).text == '{"a": "<b>é</b>"}'


async def test_a_page_of_unclosed_tags_is_still_read(site):
    site.pages["/"] = (200, HTML, b"<font>" * 2_000 + b"deep")
    assert (await fetch(site.url)).text == "deep"


async def test_a_redirect_is_followed_only_within_the_site(site):
    with serving() as other:
        site.pages["/"] = (301, {"Location": "/moved"}, b"")
        site.pages["/moved"] = (302, {"Location": f"{other.url}/there"}, b"")
        assert f"redirects to another site: {other.url}/there" in (await fetch(site.url)).text
        assert (site.requests, other.requests) == (["/", "/moved"], [])


async def test_a_redirect_to_another_name_is_reported(site):
    site.pages["/"] = (302, {"Location": f"http://localhost:{site.server_port}/"}, b"")
    assert "another site: http://localhost" in (await fetch(site.url)).text


async def test_an_error_status_fails_with_the_servers_words(site):
    site.pages["/"] = (404, HTML, b"<p>Moved to v2</p>")
    output = await fetch(site.url)
    assert output.failed
    assert output.text.endswith("404 Not Found.\nMoved to v2")


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ((302, {"Location": "/"}, b""), "redirects more than"),
        ((200, {"Content-Type": "application/pdf"}, b"%PDF"), "application/pdf, which is not text"),
        ((200, HTML, bytes(MAX_BYTES + 1)), "larger than the limit of 5MB"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(2 * MAX_BYTES))), "larger than the limit"),
        ((200, {"Content-Encoding": "gzip, gzip"}, b""), "not asked for"),
        ((200, {"Content-Length": "9"}, b"cut"), "Could not fetch"),
    ],
)
async def test_what_cannot_be_read_says_why(site, page, message):
    site.pages["/"] = page
    with pytest.raises(ToolError, match=message):
        await fetch(site.url)


@pytest.mark.parametrize("body", [None, b"<ol>" + b"<li>a</li>" * 400_000], ids=["to arrive", "to convert"])
async def test_a_page_that_takes_for_ever_times_out(site, body):
    site.pages["/"] = (200, HTML, body)
    with pytest.raises(ToolError, match=r"did not finish within 0\.2 seconds"):
        await fetch(site.url, seconds=0.2)


@pytest.mark.parametrize(
    "url", ["file:///page.html", "page.html", "http://", "http://a:b@{host}", "{url}x", "{url}0000"]
)
async def test_only_plain_web_addresses_are_prepared(site, url):
    url = url.format(url=site.url, host=site.url.removeprefix("http://"))
    with pytest.raises(ToolError, match="URL"):
        await WebFetch().prepare({"url": url}, tool_context(Path.home()))
