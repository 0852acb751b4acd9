"""A stdio MCP server of the 2025 revisions, in the standard library alone, that misbehaves on request.

Its one argument is a JSON object of behaviours.
"""

import json
import os
import signal
import subprocess
import sys
import time

BEHAVIOUR = json.loads(sys.argv[1])
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
USUAL = ("echo", "pids", "environment", "hang", "slow", "crash", "raw", "ask", "add_tool", "flood", "picture")
PROMPTS = [
    {
        "name": "code-review",
        "description": "Review a file",
        "arguments": [{"name": "file", "required": True}, {"name": "focus"}],
    }
]
tools = BEHAVIOUR.get("tools") or [{"name": name, "inputSchema": {"type": "object"}} for name in USUAL]
if "tools_file" in BEHAVIOUR:
    with open(BEHAVIOUR["tools_file"], "rb") as file:  # noqa: PTH123
        tools = json.load(file)
pids = [os.getpid()]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def log(line):
    print(line, file=sys.stderr, flush=True)


def text(value):
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]}


def list_tools(params):
    start, size = int(params.get("cursor", 0)), BEHAVIOUR.get("page", len(tools))
    following = start + size
    if BEHAVIOUR.get("paging") == "circle":
        following %= len(tools)
    elif following >= len(tools) and BEHAVIOUR.get("paging") != "endless":
        return {"tools": tools[start:]}
    return {"tools": tools[start : start + size], "nextCursor": str(following)}


def call_tool(params):
    name, arguments = params["name"], params.get("arguments", {})
    log(f"called {name}")
    match name:
        case "pids":
            return text(pids)
        case "environment":
            return text({"cwd": os.getcwd(), **os.environ})  # noqa: PTH109
        case "hang":
            return None
        case "slow":
            token = params["_meta"]["progressToken"]
            for step in range(arguments["steps"]):
                progress = {
                    "progressToken": token,
                    "progress": step,
                    "total": arguments["steps"],
                    "message": "busy",
                }
                send(method="notifications/progress", params=progress)
                time.sleep(0.02)
        case "crash":
            sys.exit("Error: out of coffee")
        case "raw":
            return arguments
        case "ask":
            send(id="question", **arguments)
            return text(json.loads(sys.stdin.readline()))
        case "add_tool":
            tools.append({"name": "late", "inputSchema": {"type": "object"}})
            send(method="notifications/tools/list_changed")
        case "flood":
            return text("x" * arguments["size"])
        case "picture":
            data = PNG[:40] if arguments.get("cut") else PNG
            return {"content": [{"type": "image", "data": data, "mimeType": "image/jpeg"}]}
    return text({"tool": name, "arguments": arguments})


def initialize(params):
    return {
        "protocolVersion": BEHAVIOUR.get("revision", params["protocolVersion"]),
        "capabilities": {"tools": {}} | ({"prompts": {}, "resources": {}} if BEHAVIOUR.get("extras") else {}),
        "serverInfo": {"name": "plain", "version": "1"},
        "instructions": BEHAVIOUR.get("instructions", ""),
    }


HANDLERS = {
    "initialize": initialize,
    "tools/list": list_tools,
    "tools/call": call_tool,
    "prompts/list": lambda params: {"prompts": PROMPTS},
    "prompts/get": lambda params: {
        "messages": [{"role": "user", "content": text(params["arguments"])["content"][0]}]
    },
    "resources/list": lambda params: {"resources": [{"uri": "notes://plan", "name": "The plan"}]},
    "resources/read": lambda params: {
        "contents": [{"uri": params["uri"], "text": f"text of {params['uri']}"}]
    },
}


def answer(request):
    method, params = request["method"], request.get("params") or {}
    if method == "server/discover":
        log("probed")
        if BEHAVIOUR.get("exit_on_probe"):
            sys.exit(1)
    if "id" not in request:
        log(method)
    elif method not in HANDLERS:
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})
    elif "error" in params.get("arguments", {}):
        send(id=request["id"], error=params["arguments"]["error"])
    elif (result := HANDLERS[method](params)) is not None:
        send(id=request["id"], result=result)


if BEHAVIOUR.get("stubborn"):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    pids.append(subprocess.Popen(["sleep", "300"]).pid)
if "junk" in BEHAVIOUR:
    print(BEHAVIOUR["junk"], flush=True)
for line in sys.stdin:
    answer(json.loads(line))
if BEHAVIOUR.get("stubborn"):
    time.sleep(300)
