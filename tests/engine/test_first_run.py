from swifty_tui.engine.first_run import USUAL_MODELS, LocalServer, find_models, try_model
from swifty_tui.llm.child.client import LiteLLMModel
from swifty_tui.llm.price_table import PriceTable
from swifty_tui.protocol.values import FoundModel
from tests.support.model_calls import closed_port
from tests.support.model_server import fail


async def test_keys_in_the_environment_are_offered_by_name_and_never_by_value():
    environment = {"GOOGLE_API_KEY": "dummy-1", "ANTHROPIC_API_KEY": "dummy-2", "OPENAI_API_KEY": ""}
    found = await find_models(environment, ())
    assert [(each.model.partition("/")[0], each.source) for each in found] == [
        ("anthropic", "ANTHROPIC_API_KEY"),
        ("gemini", "GOOGLE_API_KEY"),
        ("gemini", "GOOGLE_API_KEY"),  # Pro, and Flash for a free key
    ]
    assert "dummy" not in str(found)


def test_every_usual_model_has_a_window_and_a_price():
    listings = list(map(PriceTable().look_up, USUAL_MODELS))
    assert all(listing.max_input_tokens and listing.input_cost_per_token for listing in listings)


async def test_local_servers_offer_their_chat_models(server):
    server.pages = {
        "/api/tags": {"models": [{"name": "qwen:8b"}]},
        "/api/show": {"capabilities": ["completion", "tools"]},
        "/v1/models": {"data": [{"id": "coder"}, {"id": "text-embedding-small"}]},
    }
    servers = [LocalServer(kind, server.url) for kind in ("Ollama", "llama.cpp", "LM Studio")]
    assert await find_models({}, servers) == (
        FoundModel("ollama_chat/qwen:8b", "Ollama", server.url),
        FoundModel("llamafile/coder", "llama.cpp", f"{server.url}/v1"),
        FoundModel("lm_studio/coder", "LM Studio", f"{server.url}/v1"),
    )


async def test_nothing_is_offered_that_cannot_work(server):
    server.pages = {
        "/api/tags": {"models": [{"name": "embedder"}]},
        "/api/show": {"capabilities": ["embedding"]},
        "/v1/models": ("text/html", b"<h1>Somebody's web app</h1>"),
    }
    holder, url = closed_port()
    with holder:
        servers = [
            LocalServer("Ollama", server.url),
            LocalServer("llama.cpp", server.url),
            LocalServer("Ollama", url),
        ]
        assert await find_models({}, servers) == ()


async def test_a_trial_passes_or_says_why_not(server):
    model = LiteLLMModel({})
    server.script("OK", fail(401, "Unknown key"))
    assert await try_model(model, server.settings("anthropic")) is None
    assert "refused the key" in await try_model(model, server.settings())
    await model.close()


async def test_ollama_is_looked_for_where_ollama_host_says(server):
    server.pages = {"/api/tags": {"models": [{"name": "smol3:latest"}]}}
    environment = {"OLLAMA_HOST": server.url.replace("http://127.0.0.1", "0.0.0.0")}
    holder, elsewhere = closed_port()
    with holder:
        found = await find_models(environment, [LocalServer("Ollama", elsewhere)])
    assert found == (FoundModel("ollama_chat/smol3:latest", "Ollama", server.url),)
