import itertools
import json

import pytest

from swifty_tui.protocol import events
from tests.support.conversations import play, printing, prose, saved_file, working_requests
from tests.support.model_server import call

ALWAYS = {"compaction": {"snip": "always"}}


def filler(project, rounds, tokens=1_100):
    return [printing(project, tokens, f"filler{number}") for number in range(rounds)]


def results(request):
    return [message.text for message in request.messages if message.role == "tool"]


def test_a_marker_gives_the_size_the_path_the_status_and_the_last_line(start, server, project):
    play(server, [call("Bash", command="seq 1000"), *filler(project, 12)])
    engine = start(config=ALWAYS)
    engine.finish()
    marker, *rest = results(server.requests[-1])
    size, _, status = marker.split("\n")
    assert size == f"[Stale output snipped: {len(saved_file(marker).read_text())} chars]"
    assert status == "Exit 0: 1000"
    assert all(text.startswith("part") for text in rest[-10:])
    assert engine.all(events.ItemsMarked)[0].marks[0].state == "snipped"


def test_a_specification_is_still_there_after_sixty_rounds(start, server, project):
    server.window = 1_000_000
    (project / "SPEC.md").write_text(spec := prose(6_500))
    play(server, [call("ReadFile", file_path="SPEC.md"), *filler(project, 60, 2_000)])
    engine = start("anthropic")
    engine.finish()
    assert engine.compactions("snip")
    assert all(line in server.requests[-1].text for line in spec.split("\n"))


def test_an_economic_snip_still_hits_the_cache_before_it(start, server, project):
    server.window = 1_000_000
    documents = [printing(project, 9_000, seed, document=True) for seed in range(6)]
    play(server, [*documents, *filler(project, 40, 2_000)])
    start("anthropic").finish()
    requests = server.requests
    rewritten = [later for earlier, later in itertools.pairwise(requests) if not later.extends(earlier)]
    assert 1 <= len(rewritten) <= 4
    assert all(request.cached > 50_000 for request in rewritten)


def test_a_cold_cache_is_the_moment_to_snip(start, server, project):
    server.window = 1_000_000
    play(server, filler(project, 7, 5_000))
    engine = start()
    engine.finish()
    engine.finish()
    assert not engine.compactions("snip")
    engine.close()

    (log,) = (project.parent / "home/.swifty/sessions").iterdir()
    entries = [json.loads(line) for line in log.read_text().splitlines()]
    entries[-1]["sent"]["at"] -= 7_200
    log.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    server.forget_cache()
    engine = start(continue_latest=True)
    engine.finish()
    assert engine.compactions("snip")
    assert engine.last(events.GaugeChanged).gauge.last_cache_miss == "idle for 120 min"


def test_the_latest_failure_of_a_command_stays(start, server, project):
    failing = call("Bash", command="seq 500; date +%N; false")
    play(server, [failing, failing, *filler(project, 12)])
    start(config=ALWAYS).finish()
    assert [text.startswith("[Stale") for text in results(server.requests[-1])[:2]] == [True, False]


def test_a_read_goes_when_it_is_superseded_or_ten_turns_old(start, server, project):
    (project / "a").write_text("first\n" + prose(1_000))
    read = call("ReadFile", file_path="a")
    edit = call("EditFile", file_path="a", old_string="first", new_string="second")
    play(server, [read, edit, read, *filler(project, 11)])
    engine = start(config=ALWAYS)
    for _ in range(11):
        engine.finish()
    assert [text.startswith("[Stale") for text in results(server.requests[-1])[:3]] == [True, False, False]

    server.script(call("EditFile", file_path="a", old_string="second", new_string="third"))
    engine.finish()
    assert results(server.requests[-1])[2].startswith("[Stale")
    assert "you had not read" in results(server.requests[-1])[-1]


def test_a_reread_of_an_unchanged_file_is_a_pointer_and_keeps_the_first_read(start, server, project):
    (project / "a").write_text(prose(1_000))
    read = call("ReadFile", file_path="a")
    play(
        server, [read, *["Done."] * 10, read, "Done.", "Done.", call("Bash", command="echo more >> a"), read]
    )
    engine = start(config=ALWAYS)
    for _ in range(12):
        engine.finish()
    first, second = results(server.requests[-1])
    assert first.startswith(prose(1_000)[:40]) and second.startswith("[Unchanged")
    engine.finish()
    assert results(server.requests[-1])[-1].endswith("more")


def test_old_writes_lose_their_arguments_and_an_imitated_stub_is_refused(start, server, project):
    content = prose(1_000)
    play(server, [call("WriteFile", file_path="a", content=content), *filler(project, 12)])
    engine = start(config=ALWAYS)
    engine.finish()
    stub = server.requests[-1].messages[1].calls[0].arguments["content"]
    assert json.dumps(content) in saved_file(stub).read_text()

    server.script(call("WriteFile", file_path="b", content=stub))
    engine.finish()
    assert not (project / "b").exists()


@pytest.mark.parametrize(
    ("compaction", "snips"),
    [({}, True), ({"snip": "pressure"}, True), ({"snip": "never"}, False), ({"threshold": 1}, False)],
)
def test_at_the_snip_line_documents_go_too_oldest_first(start, server, project, compaction, snips):
    server.window = 32_000
    play(server, [printing(project, 2_000, seed, document=True) for seed in range(14)])
    engine = start(config={"compaction": compaction})
    engine.finish()
    assert (bool(engine.compactions("snip")), bool(engine.all(events.CompactionStarted))) == (
        snips,
        not snips,
    )
    gone = [text.startswith("[Stale") for text in results(working_requests(server)[-1])]
    assert gone == sorted(gone, reverse=True)
