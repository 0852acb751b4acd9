import json

import pytest
from hypothesis import strategies as st

from swifty_tui.base.errors import ToolError
from swifty_tui.llm.interface import Completion, ToolCall
from swifty_tui.tools.builtin import built_in_tools
from swifty_tui.tools.builtin.read import ReadFile
from swifty_tui.tools.mending.patches import calls_for_patch
from swifty_tui.tools.mending.replies import mend_reply, unrun_call_note
from swifty_tui.tools.mending.text_calls import broken_call_name, find_text_calls
from tests.support.fuzzing import fuzz, lengths
from tests.support.mcp_harness import Session, plain_server
from tests.support.tools import Workbench

LS = '{"name": "Bash", "arguments": {"command": "ls"}}'
AS_TEXT = [
    LS,
    f"```json\n{LS}\n```\n",
    f"<tool_call>\n{LS}\n</tool_call>",
    f"<tool_call>{LS}",
    f"[TOOL_CALLS] [{LS}]",
    '[TOOL_CALLS]Bash[ARGS]{"command": "ls"}',
    '<|python_tag|>{"type": "function", "name": "Bash", "parameters": {"command": "ls"}}',
    '{"tool_calls": [{"id": "1", "function": {"name": "Bash", "arguments": "{\\"command\\": \\"ls\\"}"}}]}',
    '<function=Bash>{"command": "ls"}</function>',
    "<tool_call>\n<function=Bash>\n<parameter=command>\nls\n</parameter>\n</function>\n</tool_call>",
    '<function_calls><invoke name="Bash"><parameter name="command">ls</parameter></invoke></function_calls>',
    "<tool_call>Bash\n<arg_key>command</arg_key>\n<arg_value>ls</arg_value>\n</tool_call>",
]


@pytest.fixture
def registry(project):
    return Session(project, {}, built_in_tools(["user"])).registry


def calls_of(completion, registry):
    mended = mend_reply(completion, registry)
    assert len({call.id for call in mended.calls}) == len(mended.calls)
    return [(call.name, json.loads(call.arguments)) for call in mended.calls]


def calling(name, arguments):
    return Completion("", calls=(ToolCall("first", name, json.dumps(arguments)),))


@pytest.mark.parametrize("text", AS_TEXT)
def test_a_reply_that_is_only_calls_runs(registry, text):
    assert calls_of(Completion(f"{text}\n{text}"), registry) == [("Bash", {"command": "ls"})] * 2
    assert mend_reply(Completion(text), registry).text == ""
    assert not calls_of(Completion(text, "length"), registry)


@pytest.mark.parametrize("text", AS_TEXT)
@pytest.mark.parametrize(
    "around", ["The log says:\n%s", "%s\nis how it looks.", "> %s", "`%s`", "~~~\n%s\n~~~"]
)
def test_a_quoted_call_never_runs(registry, text, around):
    reply = Completion(around % text)
    assert mend_reply(reply, registry) == reply


def test_only_a_call_at_the_end_of_prose_is_sent_back(registry):
    assert unrun_call_note(Completion(f"I will look.\n```json\n{LS}\n```"), registry)
    assert not unrun_call_note(Completion(f"{LS}\nis how it looks."), registry)


@pytest.mark.parametrize(
    "text",
    [
        f"Here it is.\n\n{LS[:-2]}]}}}}",
        f"<tool_call>{LS[:-1]}",
        "I will run this:\n\n",
        '[Bash(command="ls")]',
        '```tool_code\nprint(default_api.read_file(path="a"))\n```',
        '{"tool": "Bash", "command": "ls"}',
        '<|tool_call_begin|>functions.Bash:0<|tool_call_argument_begin|>{"command": "ls"}<|tool_call_end|>',
        '<|channel|>commentary to=functions.Bash<|message|>{"command": "ls"}',
    ],
)
def test_a_broken_or_lost_call_is_sent_back(registry, text):
    assert not calls_of(Completion(text), registry)
    assert "no valid call" in unrun_call_note(Completion(text), registry)


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Ada", "arguments": {}}',
        '{"name": "Bash", "description": "Runs", "parameters": {"type": "object"}}',
        "<function=Bash><parameter=command>rm -r out</parameter><parameter=workdir>web",
        "[]",
        "total(price=3)",
        pytest.param("[" * 5_000, id="deep"),
    ],
)
def test_other_json_and_half_a_call_are_an_answer(registry, text):
    assert not calls_of(Completion(text), registry) and not unrun_call_note(Completion(text), registry)


PIECES = [*AS_TEXT, *'{}[]",:\n', "```", "<tool_call>", "<function=a>", "<parameter=a>", "\\ud83d", "NaN"]


@pytest.mark.parametrize("examples", lengths(300, 20_000))
def test_no_text_breaks_the_search_and_words_in_front_stop_any_call(examples):
    @fuzz(
        examples,
        st.lists(st.sampled_from(PIECES), max_size=6).map("".join),
        st.text("abc .", min_size=1).filter(str.strip),
    )
    def check(text, words):
        find_text_calls(text)
        broken_call_name(text)
        found = find_text_calls(f"{words}\n{text}")
        assert not (found and found.alone)


@pytest.mark.parametrize("examples", lengths(100, 20_000))
def test_any_arguments_come_through_unchanged(examples):
    @fuzz(
        examples,
        st.dictionaries(st.text(max_size=5), st.text() | st.sampled_from(PIECES) | st.integers(), max_size=3),
    )
    def check(arguments):
        text = f"<tool_call>{json.dumps({'name': 'T', 'arguments': arguments})}</tool_call>"
        assert find_text_calls(text).calls == (("T", arguments),)


EDITED = {"file_path": "a", "old_string": "x", "new_string": "y"}


@pytest.mark.parametrize(
    ("name", "written", "meant", "arguments"),
    [
        ("read_file", {"path": "a"}, "ReadFile", {"file_path": "a"}),
        (
            "Read",
            {"filePath": "a", "start_line": 3, "end_line": 4},
            "ReadFile",
            {"file_path": "a", "offset": 3, "limit": 2},
        ),
        ("functions.Grep", {"query": "x", "-i": True}, "Grep", {"pattern": "(?i)x"}),
        ("shell", {"cmd": "ls", "description": "Lists"}, "Bash", {"command": "ls"}),
        (
            "shell",
            {"command": ["bash", "-lc", "ls"], "timeout_ms": 500},
            "Bash",
            {"command": "ls", "timeout": 0.5},
        ),
        ("shell", {"command": ["rm", "a b"]}, "Bash", {"command": "rm 'a b'"}),
        ("Bash", {"command": "rm -r out", "workdir": "web"}, "Bash", {"command": "cd ./web && rm -r out"}),
        ("Bash", {"command": "make", "run_in_background": True}, "StartJob", {"command": "make"}),
        ("str_replace", {"path": "a", "old_str": "x", "new_str": "y"}, "EditFile", EDITED),
        (
            "str_replace_editor",
            {"command": "create", "path": "a", "file_text": ""},
            "WriteFile",
            {"file_path": "a", "content": ""},
        ),
        (
            "CallTool",
            {"name": "edit", "arguments": {"path": "a", "oldText": "x", "newText": "y"}},
            "EditFile",
            EDITED,
        ),
        (
            "update_plan",
            {"plan": [{"step": "a", "status": "completed"}]},
            "TodoWrite",
            {"todos": [{"text": "a", "status": "done"}]},
        ),
    ],
)
def test_another_agents_names_are_translated(registry, name, written, meant, arguments):
    assert calls_of(calling(name, written), registry) == [(meant, arguments)]
    registry.resolve(meant, json.dumps(arguments))


@pytest.mark.parametrize(
    ("name", "written", "cause"),
    [
        ("Bash", {"command": "ls; rm -r out", "workdir": "web"}, "do not include workdir"),
        ("write_file", {"path": "a", "content": "x", "append": True}, "do not include append"),
        ("ReadFile", {"file_path": "a", "path": "b"}, "do not include path"),
        ("apply_patch", {"input": "--- a\n+++ b\n"}, r"Call EditFile\(file_path"),
        ("launch_rocket", {}, "The tools are ReadFile"),
    ],
)
def test_what_cannot_be_translated_is_refused(registry, name, written, cause):
    [call] = mend_reply(calling(name, written), registry).calls
    with pytest.raises(ToolError, match=cause):
        registry.resolve(call.name, call.arguments)


def test_a_right_call_keeps_its_bytes(registry):
    reply = Completion("", calls=(ToolCall("1", "Bash", '{ "command":"ls" }'), ToolCall("2", "Bash", "{")))
    assert mend_reply(reply, registry) == reply


async def test_a_name_that_a_server_has_too_is_not_taken_for_a_built_in_tool(project):
    async with Session(
        project,
        {"s": plain_server(tools=[{"name": "read_file", "inputSchema": {"type": "object"}}])},
        built_in_tools(),
    ) as session:
        reply = calling("read_file", {"path": "a"})
        assert mend_reply(reply, session.registry) == reply


PATCH = """*** Begin Patch
*** Update File: a.py
*** Move to: lib/a.py
@@ def second():
-    x = 1
+    x = 2
@@
 end
+more
*** Add File: new.txt
+hello
*** Delete File: -old $name
*** End Patch"""


async def carry_out(reply, registry, bench):
    for call in mend_reply(reply, registry).calls:
        tool, arguments = registry.resolve(call.name, call.arguments)
        assert not (await bench.call(tool, **arguments)).failed


@pytest.mark.parametrize(
    "reply",
    [
        calling("apply_patch", {"input": PATCH}),
        Completion("", calls=(ToolCall("1", "apply_patch", PATCH),)),
        calling("shell", {"command": ["apply_patch", PATCH]}),
        calling("Bash", {"command": f"apply_patch <<'EOF'\n{PATCH}\nEOF\n", "timeout": 60}),
        Completion(PATCH),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
async def test_a_patch_becomes_a_call_for_each_file(project, registry, reply, end):
    before = "def first():\n    x = 1\ndef second():\n    max = 1\n    x = 1\nend"
    (project / "a.py").write_text(before, newline=end)
    (project / "-old $name").touch()
    bench = Workbench(project)
    await bench.call(ReadFile(), file_path="a.py")
    await carry_out(reply, registry, bench)
    after = "def first():\n    x = 1\ndef second():\n    max = 1\n    x = 2\nend\nmore"
    assert (project / "lib/a.py").read_bytes() == after.replace("\n", end).encode()
    assert (project / "new.txt").read_text() == "hello\n"
    assert {path.name for path in project.iterdir()} == {".git", "lib", "new.txt"}


async def test_a_hunk_matches_only_whole_lines(project, registry):
    (project / "a.py").write_text("max = 1\n")
    bench = Workbench(project)
    await bench.call(ReadFile(), file_path="a.py")
    patch = "*** Begin Patch\n*** Update File: a.py\n-x = 1\n+x = 2\n*** End Patch"
    with pytest.raises(ToolError, match="not in the file"):
        await carry_out(calling("apply_patch", {"patch": patch}), registry, bench)


def test_a_patch_after_cd_is_for_that_folder(registry):
    patch = "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch"
    reply = calling("shell", {"command": f"cd web && apply_patch <<EOF\n{patch}\nEOF"})
    assert calls_of(reply, registry) == [("WriteFile", {"file_path": "web/a", "content": "x\n"})]


@pytest.mark.parametrize("quote", ["'\"'\"'", "'\\''"])
def test_a_patch_in_single_quotes_keeps_its_own_quotes(quote):
    command = f"apply_patch '*** Begin Patch\n*** Add File: a\n+it{quote}s\n*** End Patch'"
    written = ("WriteFile", {"file_path": "a", "content": "it's\n"})
    assert calls_for_patch(("Bash", {"command": command})) == [written]
    assert calls_for_patch(("Bash", {"command": f"{command}; echo 'done'"})) == []
