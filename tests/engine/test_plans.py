import pytest

from swifty_tui.protocol import commands, events
from tests.support.model_server import call

PLAN = "1. Write notes.\n2. Check them."
WRITE = call("WriteFile", file_path="notes", content="x")


@pytest.fixture(params=["as a call", "as text"])
def proposed(request, start, server):
    server.script(call("ExitPlanMode", plan=PLAN) if request.param == "as a call" else PLAN)
    engine = start(config={"permission_mode": "plan"})
    return engine, engine.ask(commands.Prompt("Plan the notes."), events.PlanProposed)


def last_turn(engine, answer):
    return engine.ask(answer, events.TurnFinished, lambda end: end.text == "Done.")


def test_an_approved_plan_is_pinned_and_carried_out_in_the_chosen_mode(proposed, server, project):
    engine, question = proposed
    assert question.plan == PLAN
    server.script(WRITE, "Done.")
    last_turn(engine, commands.AnswerPlan(question.question_id, "acceptEdits", plan="1. My own steps."))
    assert (project / "notes").exists()
    assert "My own steps." in server.requests[1].text
    assert "Plan mode is off" in server.requests[1].text
    (pinned,) = [item for item in engine.listing() if item.pinned]
    assert "My own steps." in engine.ask(commands.ReadItem(pinned.item_id), events.ItemRead).text


def test_a_plan_can_start_from_a_clean_context(proposed, server, project):
    engine, question = proposed
    server.script(WRITE, "Done.")
    last_turn(engine, commands.AnswerPlan(question.question_id, "acceptEdits", clean_context=True))
    assert (project / "notes").exists()
    assert PLAN in server.requests[1].text
    assert "Plan the notes." not in server.requests[1].text


def test_a_plan_that_is_sent_back_changes_nothing(proposed, server, project):
    engine, question = proposed
    server.script(WRITE, "Done.")
    last_turn(engine, commands.AnswerPlan(question.question_id, feedback="Use two files."))
    assert "Use two files." in server.requests[1].messages[-1].text
    assert not (project / "notes").exists()


def test_typing_on_withdraws_the_question_and_a_plain_answer_raises_none(start, server):
    server.script(PLAN, "It is in cart.py.")
    engine = start(config={"permission_mode": "plan"})
    engine.ask(commands.Prompt("Plan."), events.PlanProposed)
    engine.finish("Where is the total?")
    engine.listing()
    assert len(engine.all(events.QuestionWithdrawn)) == len(engine.all(events.PlanProposed)) == 1


def test_the_model_can_ask_a_question_with_choices(start, server):
    server.script(call("AskUser", question="Which store?", options=["SQLite", "Postgres"]), "Done.")
    engine = start()
    question = engine.ask(commands.Prompt("Add a store."), events.ChoiceRequested)
    assert question.options == ("SQLite", "Postgres")
    engine.ask(commands.AnswerChoice(question.question_id, ("Postgres",)), events.TurnFinished)
    assert "Postgres" in server.requests[1].messages[-1].text


def test_with_nobody_there_a_question_is_an_error_for_the_model(start, server):
    server.script(call("AskUser", question="Which store?", options=["SQLite", "Postgres"]), "Done.")
    engine = start(interactive=False)
    engine.finish()
    assert engine.last(events.ToolFinished).failed


@pytest.mark.parametrize("reopened_by", ["a fork", "a resume"])
def test_an_unanswered_plan_is_offered_again(proposed, reopened_by, start, server, project):
    engine, _ = proposed
    if reopened_by == "a fork":
        question = engine.ask(commands.Fork(), events.PlanProposed)
    else:
        engine.close()
        engine = start(continue_latest=True)
        question = engine.wait(events.PlanProposed)
    assert question.plan == PLAN
    server.script(WRITE, "Done.")
    last_turn(engine, commands.AnswerPlan(question.question_id, "acceptEdits"))
    assert (project / "notes").exists()


def test_a_plan_outlasts_a_shell_command_and_not_its_rewind(start, server):
    server.script(PLAN, "1. Something else.")
    engine = start(config={"permission_mode": "plan"})
    engine.ask(commands.Prompt("Plan."), events.PlanProposed)
    engine.ask(commands.RunShell("ls"), events.TurnFinished)
    assert not engine.all(events.QuestionWithdrawn)
    second = engine.ask(commands.Prompt("Plan again."), events.PlanProposed)
    rewind = commands.Rewind(engine.last(events.MessageAdded).item_id, conversation=True, files=False)
    assert engine.ask(rewind, events.PlanProposed).plan == PLAN
    assert engine.last(events.QuestionWithdrawn).question_id == second.question_id
