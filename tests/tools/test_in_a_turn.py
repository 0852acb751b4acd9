"""The tools as a model meets them, through the engine and a scripted server."""

import json

import pytest

from swifty_tui.engine import agent_factory
from swifty_tui.engine.calls import HELD_BACK
from swifty_tui.tools.builtin import built_in_tools
from tests.support.model_server import call, say


def results(server):
    return [message.text for message in server.requests[-1].messages if message.role == "tool"]


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_the_first_request_is_small_even_with_a_sandbox(start, server, monkeypatch, api):
    monkeypatch.setattr(agent_factory, "built_in_tools", lambda has: built_in_tools([*has, "sandbox"]))
    server.script("Hi.")
    start(api).finish("say hi")
    [request] = server.requests
    sent = json.dumps(request.body)
    assert "outside_sandbox" in sent and "MCP" not in sent and "ToolSearch" not in sent
    assert [message.text for message in request.messages] == ["say hi"]
    assert request.tokens < 1_300


def test_only_a_file_that_was_read_to_its_end_can_be_replaced(start, server, project):
    (project / "a").write_text("".join(f"row {number}\n" for number in range(3_000)))
    write = call("WriteFile", file_path="a", content="new")
    server.script(
        call("ReadFile", file_path="a", limit=5),
        call("EditFile", file_path="a", old_string="row 0", new_string="first"),
        call("ReadFile", file_path="a", offset=2_000),
        write,
        call("ReadFile", file_path="a", offset=6),
        write,
        "Done.",
    )
    start().finish()
    assert "only part of a" in results(server)[3] and "rewritten" in results(server)[5]


def test_a_refusal_does_not_clear_the_way_for_a_write_in_the_same_reply(start, server, project):
    (project / "a").write_text("mine\n")
    server.script(say(calls=[call("WriteFile", file_path="a", content=text) for text in "xy"]), "Done.")
    start().finish()
    assert "mine" in results(server)[0] and (project / "a").read_text() == "mine\n"


def test_text_seen_through_sed_can_be_edited_but_not_the_rest(start, server, project):
    (project / "a").write_bytes(b"one\r\ntwo\r\nthree\r\nfour\r\n")
    server.script(
        call("Bash", command="sed -n 1,3p a"),
        call("EditFile", file_path="a", old_string="one\ntwo", new_string="1\n2"),
        call("EditFile", file_path="a", old_string="three", new_string="3"),
        call("EditFile", file_path="a", old_string="four", new_string="4"),
        "Done.",
    )
    start().finish()
    assert (project / "a").read_bytes() == b"1\r\n2\r\n3\r\nfour\r\n"


def test_mended_calls_are_judged_under_their_real_names(start, server, project):
    (project / "private").write_text("hidden words\n")
    patch = "*** Begin Patch\n*** Add File: free\n+x\n*** Add File: forbidden\n+x\n*** End Patch"
    server.script(
        '<tool_call>{"name": "read_file", "arguments": {"path": "private"}}</tool_call>',
        call("str_replace", path="private", old_str="hidden word!", new_str="x"),
        call("shell", cmd=f"apply_patch <<'EOF'\n{patch}\nEOF"),
        "Done.",
    )
    rules = [{"rule": rule, "effect": "deny"} for rule in ("WriteFile(forbidden)", "ReadFile(private)")]
    start(config={"permissions": rules}).finish()
    assert "hidden words" not in str(results(server)) and len(results(server)) == 4
    assert (project / "free").exists() and not (project / "forbidden").exists()


def test_a_patch_changes_no_file_unless_all_of_it_fits(start, server, project):
    def patch(old):
        sections = "Add File: new\n+x", "Delete File: old", f"Update File: a\n*** Move to: b\n-{old}\n+two"
        return "*** Begin Patch\n" + "".join(f"*** {each}\n" for each in sections) + "*** End Patch"

    def files():
        return {path.name: path.read_text() for path in project.glob("[!.]*")}

    for name in ("a", "old"):
        (project / name).write_text("one\n")
    server.script(call("ReadFile", file_path="a"), patch("wrong"), "It failed.", patch("one"), "Done.")
    (engine := start()).finish()
    assert files() == {"a": "one\n", "old": "one\n"}
    assert [text == HELD_BACK for text in results(server)[1:]] == [True, True, False, True]
    engine.finish()
    assert files() == {"b": "two\n", "new": "x\n"}


def test_a_patch_may_replace_a_file_and_stops_at_a_part_that_is_refused(start, server, project):
    (project / "a").write_text("old\n")
    sections = "Delete File: a", "Add File: a\n+new", "Add File: forbidden\n+x", "Add File: last\n+x"
    patch = "*** Begin Patch\n" + "".join(f"*** {each}\n" for each in sections) + "*** End Patch"
    server.script(call("apply_patch", input=patch), "Done.")
    start(config={"permissions": [{"rule": "WriteFile(forbidden)", "effect": "deny"}]}).finish()
    assert (project / "a").read_text() == "new\n" and not (project / "last").exists()
