from swifty_tui.llm.tokens import count_tokens
from swifty_tui.protocol import commands, events
from tests.support.conversations import play, printing, prose, saved_file
from tests.support.model_server import call, say


def test_a_large_result_enters_as_a_preview_and_can_be_had_back(start, server):
    server.script(call("Bash", command="seq 100000"), "Large.")
    engine = start(
        config={"permission_mode": "default", "permissions": [{"rule": "Bash(seq *)", "effect": "allow"}]}
    )
    engine.finish()
    preview = server.requests[1].messages[-1].text
    assert preview.startswith("<persisted-output>\nOutput too large (575KB)")
    assert "\n1\n2\n" in preview and "\n100000\n" in preview
    assert saved_file(preview).read_text().split() == [str(number) for number in range(1, 100_001)]
    assert engine.last(events.ToolFinished).spill.original_bytes == 588_895

    server.script(call("Grep", pattern="^54321$", path=str(saved_file(preview))), "Found.")
    engine.finish()
    assert "54321" in server.requests[-1].messages[-1].text
    item = engine.all(events.ToolFinished)[0].item_id
    assert engine.ask(commands.ReadItem(item), events.ItemRead).path == str(saved_file(preview))


def test_a_small_window_spills_by_tokens_and_the_preview_takes_half_the_limit(start, server, project):
    server.window = 8_000
    (project / "cjk").write_text("龘靐齉" * 1_000)
    server.script(call("Bash", command="cat cjk"), "Done.")
    start().finish()
    assert 200 < count_tokens(server.requests[1].messages[-1].text) <= 500


def test_the_largest_of_a_round_are_spilled_and_its_reasoning_stays(start, server, project):
    server.window = 32_000
    calls = [printing(project, tokens, seed) for seed, tokens in enumerate([3_950, 3_500, 3_850, 3_600])]
    server.script(say(reasoning="Hmm.", calls=calls), "Done.")
    start("anthropic").finish()
    results = [message.text for message in server.requests[1].messages[-4:]]
    assert [text.startswith("<persisted-output>") for text in results] == [True, False, True, False]
    assert saved_file(results[0]).read_text().startswith("part 0")
    assert server.requests[1].messages[1].thinking


def test_a_huge_paste_takes_the_same_path(start, server):
    play(server, [])
    paste = f"{prose(100_000)}\nWhat went wrong?"
    start().finish(paste)
    assert "What went wrong?" in server.requests[0].text
    assert saved_file(server.requests[0].messages[0].text).read_text() == paste


def test_a_large_mentioned_file_takes_the_same_path(start, server, project):
    play(server, [])
    (project / "large.log").write_text(text := prose(100_000))
    start().finish("Look at @large.log")
    assert text in saved_file(server.requests[0].messages[0].text).read_text()
    assert server.requests[0].tokens < 2_000


def test_an_output_that_cannot_be_saved_says_so_and_does_not_overflow(start, server, project, home):
    server.window = 8_000
    server.script(printing(project, 9_000, 1), "Pity.")
    engine = start()
    (home / ".swifty/tool_results").write_text("a file in the folder's place")
    engine.finish()
    assert "could not be saved" in server.requests[1].messages[-1].text
    assert not server.requests[1].rejected
