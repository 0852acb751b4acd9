"""One `swifty-tui acp` serves all of these tests, each in a session and a folder of its own."""

import asyncio
import base64
import json
import sys
import threading
from pathlib import Path

import pytest
import pytest_asyncio
from acp import RequestError

from swifty_tui.cli.acp.agent import PAGE_SIZE
from swifty_tui.conversation.archive import start_conversation
from swifty_tui.conversation.entries import UserMessage
from tests.support.conversations import prose
from tests.support.editor import open_editor
from tests.support.engine import SUMMARY, asks_for_summary, plain_mcp_server, write_config
from tests.support.files import write
from tests.support.home import scratch_home
from tests.support.mcp_harness import listening_socket, sdk_server, until
from tests.support.model_server import call, fail, say
from tests.support.pty_app import PtyApp
from tests.support.sandbox import require_sandbox
from tests.support.tools import png

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def running(shared_home):
    async with open_editor(shared_home) as editor:
        yield editor


@pytest.fixture
def editor(running, shared_home, server, monkeypatch):
    monkeypatch.setenv("HOME", str(shared_home))
    other = {"model": "openai/other", "base_url": server.settings().base_url, "context_window": 50_000}
    write_config(server.settings(vision=True), models={"deep": other})
    running.asked.clear()
    return running


async def test_a_turn_streams_text_reasoning_a_plan_and_usage(editor, server, project):
    todos = [{"text": "Look", "status": "done"}, {"text": "Fix", "status": "in_progress"}]
    server.script(call("TodoWrite", todos=todos), say("All is well.", reasoning="Let me see.", chunk=3))
    session = await editor.new(project)
    assert await editor.say(session, "Check.") == "end_turn"
    assert (editor.text(session), editor.text(session, "agent_thought_chunk")) == (
        "All is well.",
        "Let me see.",
    )
    assert [entry["status"] for entry in editor.sent(session, "plan")[-1]["entries"]] == [
        "completed",
        "in_progress",
    ]
    first, *_, last = editor.sent(session, "usage_update")
    assert 0 < first["used"] < last["used"] < last["size"]


async def test_calls_have_a_kind_a_location_and_a_diff_and_are_asked_about(editor, server, project):
    path = str(write(project / "cart.py", "a = 1\nb = 2"))
    server.script(
        call("ReadFile", file_path="cart.py"),
        call("EditFile", file_path="cart.py", old_string="2", new_string="3"),
        call("Bash", command="echo new > made.txt; echo '```'"),
        call("Bash", command="touch refused"),
        call("Bash", command="touch unknown"),
        "Done.",
    )
    editor.choices = ["Allow once", "Allow once", "Refuse", "no such option"]
    session = await editor.new(project)
    await editor.say(session, "Fix.")
    read, edit, command, *refused = editor.calls(session)
    diff = {"type": "diff", "path": path, "oldText": "a = 1\nb = 2", "newText": "a = 1\nb = 3"}
    assert (read["kind"], read["locations"]) == ("read", [{"path": path}])
    assert (edit["kind"], edit["status"], edit["content"]) == ("edit", "completed", [diff])
    asked, _ = editor.asked[0]
    assert [each.kind for each, _ in editor.asked] == ["edit", "execute", "execute", "execute"]
    assert (asked.locations[0].path, asked.raw_input["new_string"]) == (path, "3")
    assert (asked.tool_call_id, asked.content[-1].new_text) == (edit["toolCallId"], diff["newText"])
    assert command["content"][0]["content"]["text"].startswith("````\n```")
    assert command["content"][1] == {"type": "diff", "path": str(project / "made.txt"), "newText": "new\n"}
    assert [each["status"] for each in refused] == ["failed", "failed"]
    assert {each.name for each in project.iterdir()} == {".git", "cart.py", "made.txt"}
    await editor.say(session, "/diff")
    assert diff in editor.calls(session)[-1]["content"]


async def test_sessions_run_at_once_each_in_its_folder_and_are_cancelled_alone(
    editor, server, project, tmp_path
):
    write(tmp_path / "other/name.txt", "the other folder")
    first, second = await asyncio.gather(editor.new(project), editor.new(tmp_path / "other"))
    server.script(
        say("Half", hold=threading.Event()), call("ReadFile", file_path="name.txt"), "Read.", "Again."
    )
    held = asyncio.create_task(editor.say(first, "Talk."))
    await until(lambda: editor.text(first))
    assert await editor.say(second, "Read.") == "end_turn"
    assert "the other folder" in server.requests[-1].text and "Talk." not in server.requests[-1].text
    await editor.agent.cancel(session_id=first)
    assert await held == "cancelled"
    assert await editor.say(first, "More.") == "end_turn"


async def test_cancelling_withdraws_a_question_and_closing_ends_the_session(editor, server, project):
    session = await editor.new(project)
    for end in (editor.agent.cancel, editor.agent.close_session):
        server.script(call("Bash", command="touch a"))
        editor.choices, editor.asked = [""], []
        held = asyncio.create_task(editor.say(session, "Go."))
        await until(lambda: editor.asked)
        await end(session_id=session)
        assert await held == "cancelled"
    assert not (project / "a").exists()
    with pytest.raises(RequestError) as raised:
        await editor.say(session, "Go.")
    assert (raised.value.code, raised.value.data) == (-32002, {"sessionId": session})


async def test_modes_and_models_can_be_chosen(editor, server, project):
    opened = await editor.agent.new_session(cwd=str(project), mcp_servers=[])
    session = opened.session_id
    assert opened.modes.current_mode_id == "default"
    await editor.agent.set_session_mode(session_id=session, mode_id="acceptEdits")
    chosen = await editor.agent.set_config_option(session_id=session, config_id="model", value="deep")
    assert [option.current_value for option in chosen.config_options][:2] == ["acceptEdits", "deep"]
    server.script(call("WriteFile", file_path="a.txt", content="a"), "Done.")
    await editor.say(session, "Write.")
    assert (project / "a.txt").exists() and server.requests[-1].body["model"] == "other"
    assert editor.sent(session, "usage_update")[-1]["size"] == 50_000
    await editor.agent.set_config_option(session_id=session, config_id="model", value="openai/scripted")
    chosen = await editor.agent.set_config_option(session_id=session, config_id="effort", value="high")
    assert [option.current_value for option in chosen.config_options][1:] == ["openai/scripted", "high"]
    server.script("Thought.")
    await editor.say(session, "Think.")
    assert [server.requests[-1].body[key] for key in ("model", "reasoning_effort")] == ["scripted", "high"]
    with pytest.raises(RequestError, match="not on offer"):
        await editor.agent.set_session_mode(session_id=session, mode_id="bypassPermissions")


@pytest.mark.parametrize(
    "proposal", [[call("ProposePlan", plan="1. Write a.txt")], ["Plan:\n1. Look\n2. Write a.txt"]]
)
async def test_an_approved_plan_is_carried_out_within_the_prompt(editor, server, project, proposal):
    session = await editor.new(project)
    await editor.agent.set_session_mode(session_id=session, mode_id="plan")
    server.script(*proposal, call("WriteFile", file_path="a.txt", content="a"), "Done.")
    editor.choices = ["Carry it out in the mode Accept edits"]
    assert await editor.say(session, "Plan.") == "end_turn"
    assert (project / "a.txt").exists() and editor.text(session).endswith("Done.")
    assert editor.sent(session, "current_mode_update")[-1]["currentModeId"] == "acceptEdits"


async def test_loading_a_conversation_that_ends_with_a_plan_asks_nothing(editor, server, project):
    session = await editor.new(project)
    await editor.agent.set_session_mode(session_id=session, mode_id="plan")
    server.script("Plan:\n1. Look", "Done.")
    editor.choices = ["Keep planning"]
    await editor.say(session, "Plan.")
    await editor.agent.close_session(session_id=session)
    await editor.agent.load_session(cwd=str(project), session_id=session, mcp_servers=[])
    assert await editor.say(session, "Thanks.") == "end_turn"
    assert len(editor.asked) == 1


async def test_cancelling_ends_the_questions_that_no_turn_holds(editor, server, project):
    write(project / ".swifty.yaml", "verify: touch ran")
    session = await editor.new(project)
    await editor.agent.set_session_mode(session_id=session, mode_id="plan")
    server.script("Plan:\n1. Look\n2. Write a.txt")
    for title in ("Trust", "Approve the plan"):
        editor.choices, editor.asked = [""], []
        held = asyncio.create_task(editor.say(session, "Plan."))
        await until(lambda: editor.asked)
        await editor.agent.cancel(session_id=session)
        assert (await held, title in editor.asked[0][0].title) == ("cancelled", True)


async def test_the_models_question_is_a_form(editor, server, project):
    server.script(call("AskUser", question="Which?", choices=["Red", "Blue"]), "Done.")
    editor.form = {"choice": "Blue", "other": "but dark"}
    await editor.say(await editor.new(project), "Paint.")
    answer = server.requests[-1].messages[-1].text
    assert "Blue" in answer and "but dark" in answer


async def test_slash_commands_and_short_notices(editor, server, project):
    write(project / ".claude/commands/review.md", "Review $ARGUMENTS")
    write(project / "big.txt", "".join(f"line {number} of many\n" for number in range(9_000)))
    session = await editor.new(project)
    server.script(call("Bash", command="cat big.txt"), prose(12_000), *["Yes."] * 4, SUMMARY)
    await editor.say(
        session, "/review cart.py", {"type": "resource", "resource": {"uri": "note:", "text": "A note"}}
    )
    for _ in range(4):  # a summary keeps the last messages
        await editor.say(session, "Sure?")
    offered = {
        each["name"] for each in editor.sent(session, "available_commands_update")[-1]["availableCommands"]
    }
    assert {"review", "compact"} <= offered
    assert "Review cart.py" in server.requests[0].text and "A note" in server.requests[0].text
    assert await editor.say(session, "/compact") == "end_turn"
    assert "to a file" in editor.notices(session) and "Summarised the conversation" in editor.notices(session)
    await editor.say(session, "/name Cart work")
    assert editor.sent(session, "session_info_update")[-1]["title"] == "Cart work"
    server.script("An aside.")
    await editor.say(session, "/btw why?")
    assert editor.text(session).endswith("An aside.")


async def test_images_embedded_files_links_and_unsaved_buffers_reach_the_model(editor, server, project):
    linked, edited = write(project / "a b.txt", "linked text"), write(project / "b.txt", "saved text")
    editor.buffers = {str(edited): "unsaved text"}
    server.script(call("ReadFile", file_path="b.txt"), "Seen.")
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(png()).decode()}
    embedded = {"type": "resource", "resource": {"uri": "file:///elsewhere/c.py", "text": "embedded text"}}
    link = {"type": "resource_link", "uri": linked.as_uri(), "name": linked.name}
    blob = {
        "uri": "file:///d.json",
        "mimeType": "application/json",
        "blob": base64.b64encode(b"[71]").decode(),
    }
    blocks = link, embedded, {"type": "resource", "resource": blob}, image, image
    await editor.say(await editor.new(project), "Look at", *blocks)
    request = server.requests[-1]
    assert all(text in request.text for text in ("linked text", "embedded text", "[71]", "unsaved text"))
    assert str(request.body).count("data:image/png") == 2


@pytest.mark.parametrize("scheme", ["file://", "file://localhost", "file:"])
async def test_an_embedded_file_is_judged_like_a_linked_one(editor, server, project, scheme):
    write(project / ".swifty.yaml", 'permissions: [{rule: "ReadFile(customers/**)", effect: deny}]')
    files = {"customers/a.csv#L1:2": "denied text", ".env": "secret text", "cart.py": "plain text"}
    blocks = [
        {"type": "resource", "resource": {"uri": f"{scheme}{project}/{name}", "text": text}}
        for name, text in files.items()
    ]
    server.script("Seen.")
    editor.choices = ["Refuse"]
    session = await editor.new(project)
    await editor.say(session, "Look at", *blocks)
    assert [text for text in files.values() if text in server.requests[-1].text] == ["plain text"]
    assert len(editor.asked) == 1 and editor.notices(session).count("was not attached") == 2


async def test_a_long_linked_file_comes_from_its_unsaved_buffer(editor, server, project):
    linked = write(project / "long.txt", "saved text\n" * 9_000)
    editor.buffers = {str(linked): "fresh text\n" * 9_000}
    server.script("Seen.")
    link = {"type": "resource_link", "uri": linked.as_uri(), "name": linked.name}
    await editor.say(await editor.new(project), "Look at", link)
    assert "fresh text" in server.requests[-1].text and "saved text\n" not in server.requests[-1].text


async def test_the_editors_mcp_servers_are_used_and_their_tokens_masked(editor, server, project):
    token = {"name": "API_TOKEN", "value": "made-up-token-value"}
    session = await editor.new(project, mcp_servers=[plain_mcp_server() | {"name": "notes", "env": [token]}])
    server.script(call("mcp__notes__environment"), "Done.")
    editor.choices = ["Allow once"]
    await editor.say(session, "Look.")
    assert "mcp__notes__" in server.requests[0].text and "API_TOKEN" in server.requests[-1].text
    assert token["value"] not in server.requests[-1].text + str(editor.updates[session])
    await editor.agent.close_session(session_id=session)


async def test_trust_is_asked_for_with_the_first_prompt(editor, server, project):
    write(project / ".swifty.yaml", "hooks: {stop: [{command: touch ran}]}")
    for choices, has_run in ((["Not now"], False), (["Trust these"], True), ([], True)):
        (project / "ran").unlink(missing_ok=True)
        editor.choices = choices
        server.script("Done.")
        await editor.say(await editor.new(project), "Go.")
        assert (project / "ran").exists() == has_run
    assert len(editor.asked) == 2 and "touch ran" in editor.asked[0][0].content[-1].content.text


async def test_a_conversation_goes_from_the_editor_to_the_terminal_and_back(
    editor, server, project, shared_home
):
    write(project / "a.txt", "text")
    server.script(call("ReadFile", file_path="a.txt"), "One.", "Two.", "Three.")
    session = await editor.new(project)
    await editor.say(session, "In the editor.")
    await editor.agent.close_session(session_id=session)
    with PtyApp(shared_home, (sys.executable, "-m", "swifty_tui", "--resume", session), project) as terminal:
        terminal.see("One.")
        terminal.type("In the terminal.\r")
        terminal.see("Two.")
        terminal.type("/exit\r")
        assert terminal.exit_status() == 0

    (listed,) = (await editor.agent.list_sessions(cwd=str(project))).sessions
    assert (listed.session_id, listed.title, Path(listed.cwd)) == (session, "In the editor.", project)
    for _ in range(2):  # the second time, it is open already
        editor.updates.clear()
        await editor.agent.load_session(session_id=session, cwd=str(project), mcp_servers=[])
        assert editor.text(session, "user_message_chunk") == "In the editor.In the terminal."
        assert (editor.text(session), editor.calls(session)[0]["status"]) == ("One.Two.", "completed")
    editor.updates.clear()
    await editor.agent.resume_session(session_id=session, cwd=str(project))
    await editor.say(session, "Back.")
    assert (editor.text(session), editor.notices(session)) == ("Three.", "")
    assert "In the terminal." in server.requests[-1].text


async def test_a_thread_that_had_to_go_on_in_a_copy_keeps_what_was_said_in_it(editor, server, project):
    elsewhere = start_conversation(project, scratch_home())
    elsewhere.append(UserMessage("In the terminal."))
    session, request = elsewhere.id, {"cwd": str(project), "mcp_servers": []}
    with pytest.raises(RequestError, match="not found"):
        await editor.agent.load_session(session_id=session[:-1], **request)
    await editor.agent.load_session(session_id=session, **request)
    server.script("One.")
    await editor.say(session, "In the editor.")
    assert "in a copy" in editor.notices(session)
    editor.updates.clear()
    await editor.agent.load_session(session_id=session, **request)
    assert editor.text(session, "user_message_chunk") == "In the terminal.In the editor."
    assert len((await editor.agent.list_sessions(cwd=str(project))).sessions) == 2
    elsewhere.log.close()


async def test_the_list_comes_in_pages(editor, project):
    made = set()
    for _ in range(PAGE_SIZE + 1):
        conversation = start_conversation(project, scratch_home())
        conversation.append(UserMessage("Hello."))
        conversation.log.close()
        made.add(conversation.id)
    first = await editor.agent.list_sessions(cwd=str(project))
    last = await editor.agent.list_sessions(cwd=str(project), cursor=first.next_cursor)
    assert (len(first.sessions), len(last.sessions), last.next_cursor) == (PAGE_SIZE, 1, None)
    assert {each.session_id for each in first.sessions + last.sessions} == made


async def test_a_prompt_in_mid_turn_joins_it_or_is_said_not_to_have_been_sent(editor, server, project):
    session = await editor.new(project)

    async def outcomes(gate):
        sent = len(server.requests)
        first = asyncio.create_task(editor.say(session, "First."))
        await until(lambda: len(server.requests) > sent)
        second = asyncio.create_task(editor.say(session, "Second."))
        for _ in range(3):  # once these have been answered, the engine has the prompt
            await editor.agent.set_session_mode(session_id=session, mode_id="default")
        gate.set()
        return await asyncio.gather(first, second, return_exceptions=True)

    server.script(say("One.", gate=(gate := threading.Event())), "Joined.")
    assert await outcomes(gate) == ["end_turn", "end_turn"]
    server.script(fail(401, "Bad key", gate=(gate := threading.Event())))
    assert [type(each) for each in await outcomes(gate)] == [RequestError, RequestError]
    assert "Second." in server.requests[1].text and "not sent: Second." in editor.notices(session)


async def test_a_cancelled_prompt_is_answered_although_the_next_follows_at_once(editor, server, project):
    session = await editor.new(project)
    server.script(say("Half", hold=threading.Event()), say("Next", hold=(hold := threading.Event())))
    first = asyncio.create_task(editor.say(session, "First."))
    await until(lambda: editor.text(session))
    prompt = {"sessionId": session, "prompt": [{"type": "text", "text": "Second."}]}
    together = [
        {"method": "session/cancel", "params": {"sessionId": session}},
        {"id": "second", "method": "session/prompt", "params": prompt},
    ]
    editor.process.stdin.write(
        "".join(json.dumps({"jsonrpc": "2.0"} | each) + "\n" for each in together).encode()
    )
    assert await asyncio.wait_for(first, 60) == "cancelled"
    await until(lambda: editor.text(session) == "HalfNext")
    hold.set()


async def test_a_side_question_leaves_the_turn_alone_and_cancelling_ends_both(editor, server, project):
    session, hold = await editor.new(project), threading.Event()
    server.script(say("Reply.", hold=hold), "Aside.", say("Half", hold=threading.Event()))
    server.script(say("Less", hold=threading.Event()))
    for texts, reason in ((("Reply.", "Aside."), "end_turn"), (("Half", "Less"), "cancelled")):
        editor.updates.clear()
        held = []
        for prompt, text in zip(("Talk.", "/btw why?"), texts, strict=True):
            held.append(asyncio.create_task(editor.say(session, prompt)))
            await until(lambda text=text: editor.text(session).endswith(text))
        hold.set() if reason == "end_turn" else await editor.agent.cancel(session_id=session)
        assert await asyncio.wait_for(asyncio.gather(*held), 60) == [reason, reason]
        assert editor.text(session) == "".join(texts)


async def test_cancelling_a_delegated_command_ends_every_call(editor, server, project):
    server.script(call("Agent", prompt="Wait."), call("Bash", command="touch started; sleep 600"))
    editor.choices = ["Allow once"]
    session = await editor.new(project)
    held = asyncio.create_task(editor.say(session, "Go."))
    await until((project / "started").exists)
    await editor.agent.cancel(session_id=session)
    assert await held == "cancelled"
    task, command = editor.calls(session)
    assert (task["status"], command["status"]) == ("failed", "failed")
    assert editor.asked[0][0].tool_call_id == command["toolCallId"]


async def test_extra_folders_count_as_the_project_and_paths_keep_the_editors_links(
    editor, server, project, tmp_path
):
    library = write(tmp_path / "library/b.txt", "library text").parent
    write(project / "a.txt", "saved text")
    (link := tmp_path / "link").symlink_to(project)
    editor.buffers = {str(link / "a.txt"): "unsaved text"}
    session = await editor.new(link, additional_directories=[str(library)])
    await editor.agent.set_session_mode(session_id=session, mode_id="acceptEdits")
    writing = call("WriteFile", file_path=str(library / "c.txt"), content="c")
    server.script(call("ReadFile", file_path="a.txt"), writing, "Done.")
    await editor.say(session, "Go.")
    assert "unsaved text" in server.requests[-1].text and (library / "c.txt").exists() and not editor.asked
    paths = [each["locations"][0]["path"] for each in editor.calls(session)]
    assert paths == [str(link / "a.txt"), str(library / "c.txt")]


async def test_auto_mode_confines_commands_and_checkpoints_them(editor, server, project, shared_home):
    require_sandbox()
    notes, outside = write(project / "notes.txt", "old\n"), write(shared_home / "outside.txt", "old\n")
    write_config(server.settings(), permission_mode="auto")
    session = await editor.new(project)
    server.script(call("Bash", command=f"echo new | tee notes.txt $(echo {outside})"), "Done.")
    await editor.say(session, "Go.")
    assert (notes.read_text(), outside.read_text(), editor.asked) == ("new\n", "old\n", [])
    await editor.say(session, "/diff")
    diff = {"type": "diff", "path": str(notes), "oldText": "old\n", "newText": "new\n"}
    assert editor.calls(session)[-1]["content"] == [diff]


async def test_snips_summaries_and_continuations_show_as_notices(editor, server, project):
    write_config(server.settings(context_window=16_000))
    for number in range(8):
        write(project / f"{number}.txt", prose(1_500, number))
    replies = [call("ReadFile", file_path=f"{number}.txt") for number in range(8)]
    replies += [say("Cut", finish="length"), *(prose(2_500, number) for number in range(6))]
    server.respond = lambda request: SUMMARY if asks_for_summary(request) else replies.pop(0)
    session = await editor.new(project)
    while replies:
        assert await editor.say(session, "Go on.") == "end_turn"
    for notice in ("Snipped old output", "Summarised the conversation", "told the model to go on"):
        assert notice in editor.notices(session)


async def test_the_editors_http_and_sse_servers_are_used_and_can_show_forms(editor, server, project):
    key = {"name": "Authorization", "value": "Bearer the-static-key"}
    with listening_socket() as listener, sdk_server(listener) as base:
        servers = [
            {"type": "http", "name": "new", "url": f"{base}/private", "headers": [key]},
            {"type": "sse", "name": "old", "url": f"{base}/sse", "headers": []},
        ]
        session = await editor.new(project, mcp_servers=servers)
        for name in ("new", "old"):
            server.script(call(f"mcp__{name}__greet"), "Done.")
            editor.choices, editor.form = ["Allow once"], {"name": f"Ada {name}"}
            await editor.say(session, "Greet.")
            assert f"Hello, Ada {name}" in server.requests[-1].messages[-1].text
            assert editor.asked[-1][0] == f"The MCP server {name} asks: Who is there?"
        server.script(call("mcp__old__greet"))
        editor.choices, editor.form, editor.asked = ["Allow once"], None, []
        held = asyncio.create_task(editor.say(session, "Greet."))
        await until(lambda: len(editor.asked) == 2)
        await editor.agent.cancel(session_id=session)
        assert await held == "cancelled"
        await editor.agent.close_session(session_id=session)


async def test_a_form_that_the_editor_may_not_show_is_declined(editor, server, project):
    session = await editor.new(project, mcp_servers=[plain_mcp_server() | {"name": "s", "env": []}])
    forms = [
        {"requestedSchema": {"type": "object", "properties": {"apiKey": {"type": "string"}}}},
        {"mode": "url", "url": "http://127.0.0.1/sign-in", "elicitationId": "1"},
    ]
    for form, cause in zip(forms, ("a secret", "cannot show"), strict=True):
        server.script(
            call("mcp__s__ask", method="elicitation/create", params={"message": "?"} | form), "Done."
        )
        editor.choices = ["Allow once"]
        await editor.say(session, "Ask.")
        assert "decline" in server.requests[-1].messages[-1].text and cause in editor.notices(session)
    await editor.agent.close_session(session_id=session)


async def test_a_failed_turn_is_an_error_and_a_stopped_one_has_its_reason(editor, server, project):
    session = await editor.new(project)
    server.script(fail(401, "Bad key"), "Now it works.", say(finish="refusal"))
    with pytest.raises(RequestError, match="key"):
        await editor.say(session, "Go.")
    assert await editor.say(session, "/retry") == "end_turn"
    assert await editor.say(session, "More.") == "refusal"
    server.script(*[say("Cut", finish="length")] * 2)
    assert await editor.say(session, "At length.") == "max_tokens"


async def test_bad_requests_name_their_cause(editor, project, shared_home):
    session, audio = await editor.new(project), {"type": "audio", "data": "", "mimeType": "audio/wav"}
    embedded = {"type": "resource", "resource": {"uri": "note:", "text": "A note"}}
    requests = [
        (editor.new("relative"), -32602, "absolute"),
        (editor.new(project / "missing"), -32602, "not a folder"),
        (editor.say(session, " "), -32602, "empty"),
        (editor.say(session, audio), -32602, "audio"),
        (editor.say(session, "/btw", embedded), -32602, "takes no images"),
        (editor.agent.resume_session(session_id="", cwd=str(project)), -32002, "not found"),
        (editor.agent.list_sessions(cursor="x"), -32602, "cursor"),
        (
            editor.agent.load_session(session_id="nothing", cwd=str(project), mcp_servers=[]),
            -32002,
            "not found",
        ),
        (editor.new(write(project / "a/.swifty.yaml", "modle: x").parent), -32603, "did you mean 'model'"),
    ]
    for request, code, message in requests:
        with pytest.raises(RequestError, match=message) as raised:
            await request
        assert raised.value.code == code
    (shared_home / ".swifty/config.yaml").unlink()
    with pytest.raises(RequestError, match="Run `swifty-tui` once"):
        await editor.new(project)
