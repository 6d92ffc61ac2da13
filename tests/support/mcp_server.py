"""An MCP server on standard input and output, with a tool for each way that a real one behaves.

Usage: mcp_server.py LOG [QUIRK]. LOG gets the process id, and then each message that arrives.
"""
import json
import os
import signal
import subprocess
import sys
import time

QUIRK = sys.argv[2] if len(sys.argv) > 2 else ""
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}}
TOOLS = [{"name": name, "description": f"The {name} tool.", "inputSchema": TEXT}
         for name in ("echo", "raw", "hang", "die", "gather", "grow", "flood", "spawn")]
TOOLS += [{"name": "unusable", "inputSchema": {"type": "object", "$ref": "#/nowhere"}},
          {"name": "task", "inputSchema": TEXT, "execution": {"taskSupport": "required"}}]
ODD_TOOLS = [{"name": "raw", "inputSchema": {"type": "object"}}, {"name": "absent"},
             {"name": "either", "inputSchema": {"properties": {"ids": {"type": "array"}},
                                                "anyOf": [{"required": ["ids"]}]}},
             {"name": "broken", "inputSchema": {"type": "object", "required": True}}]
PAGE = 3
VERSION = "io.modelcontextprotocol/protocolVersion"
log = open(sys.argv[1], "a", buffering=1)
gathered = []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), end="\r\n", flush=True)


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def call(number, name, arguments):
    if name == "echo":
        print("a stray line")
        print("a log line " * 10000, file=sys.stderr)
        send(method="notifications/message", params={"level": "info", "data": "working"})
        send(id=number, method="ping")
        send(id="sample", method="sampling/createMessage", params={})
        print('got {"jsonrpc": "2.0", "id": "quoted", "method": "tools/call"}')
        print("warming up {1 of 2}... ", end="")
        send(id=number, result=text(arguments["text"]))
    elif name == "raw":
        send(id=number, **arguments)
    elif name == "die":
        sys.exit("the disk is on fire")
    elif name == "gather":  # answers none until all have come, and then the last first
        gathered.append((number, arguments["text"]))
        while gathered and len(gathered) >= arguments["count"]:
            arguments["count"] = 0
            number, words = gathered.pop()
            send(id=number, result=text(words))
    elif name == "grow":
        TOOLS.append({"name": "late", "inputSchema": TEXT})
        send(method="notifications/tools/list_changed")
        send(id=number, result=text("grown"))
    elif name == "flood":
        send(id=number, result=text("x" * arguments["count"]))
    elif name == "spawn":
        send(id=number, result=text(str(subprocess.Popen(["sleep", "600"]).pid)))


def list_tools(cursor):
    if QUIRK == "endless":
        return {"tools": [], "nextCursor": "again"}
    if QUIRK == "odd":
        return {"tools": ODD_TOOLS}
    end = int(cursor) + PAGE
    more = {"nextCursor": str(end)} if end < len(TOOLS) else {}
    return {"tools": TOOLS[int(cursor):end], **more}


def main():
    print(json.dumps({"pid": os.getpid()}), file=log)
    if QUIRK == "stubborn":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    for line in sys.stdin:
        log.write(line)
        message = json.loads(line)
        method, params = message.get("method"), message.get("params", {})
        if QUIRK == "stateless" and "id" in message and method and VERSION not in params.get(
                "_meta", {}):
            send(id=message["id"], error={"code": -32022, "message": "Unsupported version",
                                          "data": {"supported": ["2026-07-28"]}})
        elif method == "server/discover":
            send(id=message["id"], result={"supportedVersions": ["2026-07-28"]})
        elif method == "initialize":
            version = "1999-01-01" if QUIRK == "ancient" else "2025-06-18"
            send(id=message["id"], result={"protocolVersion": version,
                                           "capabilities": {"tools": {}},
                                           "serverInfo": {"name": "fake", "version": "1"}})
        elif method == "tools/list":
            send(id=message["id"], result=list_tools(params.get("cursor", 0)))
        elif method == "tools/call":
            call(message["id"], params["name"], params["arguments"])
    if QUIRK == "stubborn":
        time.sleep(600)


main()
