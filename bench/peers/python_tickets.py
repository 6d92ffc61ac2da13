"""examples/tickets in LangGraph, with the model at $OPENAI_BASE_URL. uvicorn serves its `app`, and
as a program it runs a batch: python_tickets.py ROWS OUT CONCURRENCY.

Its checkpointer keeps runs in memory, since conda-forge has none that writes a file."""

import asyncio
import csv
import json
import os
import sys
import time
import uuid
from collections.abc import Awaitable, Callable
from typing import Any, TypedDict

import httpx
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

Message = dict[str, Any]
SYSTEM = ("You sort support tickets. Choose the team that should answer. "
          "A ticket is urgent if the customer cannot use the product.")
SCHEMA = {"type": "object", "required": ["team", "urgent"], "additionalProperties": False,
          "properties": {"team": {"enum": ["billing", "engineering", "support"]},
                         "urgent": {"type": "boolean"}}}
CONTEXT = httpx.create_ssl_context()
# One client's pool takes quadratic time, so each call in flight has a client to itself.
idle_clients: list[Any] = []


class Ticket(TypedDict, total=False):
    subject: str
    body: str
    answer: Message
    team: str
    urgent: bool


async def classify(state: Ticket) -> Ticket:
    client = idle_clients.pop() if idle_clients else httpx.AsyncClient(verify=CONTEXT, timeout=600)
    reply = await client.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json={
        "model": "gpt-4o-mini",
        "messages": [{"role": "system", "content": SYSTEM},
                     {"role": "user", "content": f"{state['subject']}\n\n{state['body']}"}],
        "response_format": {"type": "json_schema",
                            "json_schema": {"name": "answer", "strict": True, "schema": SCHEMA}}})
    idle_clients.append(client)
    return {"answer": json.loads(reply.json()["choices"][0]["message"]["content"])}


async def unpack(state: Ticket) -> Ticket:
    return {"team": state["answer"]["team"], "urgent": state["answer"]["urgent"]}


builder = StateGraph(Ticket)
builder.add_sequence([classify, unpack])
builder.add_edge(START, "classify")
graph = builder.compile(checkpointer=InMemorySaver())


async def run(ticket: Message, metadata: Message) -> Message:
    run_id = str(uuid.uuid4())
    state = await graph.ainvoke(ticket, {"configurable": {"thread_id": run_id},
                                         "metadata": metadata}, durability="sync")
    return {"run_id": run_id, "state": {"team": state["team"], "urgent": state["urgent"]}}


async def app(scope: Message, receive: Callable[[], Awaitable[Message]],
              send: Callable[[Message], Awaitable[None]]) -> None:
    """Answers as POST /runs does. It is plain ASGI, so that no framework adds to its cost."""
    parts = [await receive()]
    while parts[-1].get("more_body"):
        parts.append(await receive())
    if parts[-1]["type"] == "http.disconnect":
        return
    request = json.loads(b"".join(part["body"] for part in parts))
    reply = json.dumps(await run(request["input"], request["metadata"])).encode()
    await send({"type": "http.response.start", "status": 200, "headers": [
        (b"content-type", b"application/json"), (b"content-length", b"%d" % len(reply))]})
    await send({"type": "http.response.body", "body": reply})


async def run_batch(rows_path: str, out_path: str, concurrency: int) -> None:
    with open(rows_path, encoding="utf-8", newline="") as rows_file, \
            open(out_path, "w", encoding="utf-8", newline="") as out_file:
        rows, out = csv.DictReader(rows_file), csv.writer(out_file)

        async def work() -> None:
            for row in rows:
                result = await run({"subject": row["Subject"], "body": row["Body"]},
                                   {"tenant": row["Tenant"]})
                out.writerow([*row.values(), *result["state"].values()])

        await asyncio.gather(*(work() for _ in range(concurrency)))


if __name__ == "__main__":
    cpu, wall = time.process_time(), time.perf_counter()
    asyncio.run(run_batch(sys.argv[1], sys.argv[2], int(sys.argv[3])))
    print(json.dumps({"cpu_s": time.process_time() - cpu, "wall_s": time.perf_counter() - wall}))
