"""LangGraph's side of the benchmarks: python_langgraph.py NAME SIZE SERVER SCRATCH."""

import asyncio
import json
import operator
import sys
import time
from typing import Annotated, Any, Callable, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

Run = Callable[[], bool]
Update = dict[str, Any]


class Counter(TypedDict):
    n: int


class History(TypedDict):
    n: int
    history: Annotated[list[str], operator.add]


class FanOut(TypedDict):
    items: list[int]
    results: Annotated[list[int], operator.add]


def count(state: Update) -> Update:
    return {"n": state["n"] + 1}


def looping(schema: type, work: Callable[[Update], Update], size: int) -> Any:
    builder = StateGraph(schema)
    builder.add_node("work", work, input_schema=schema)
    builder.add_edge(START, "work")
    builder.add_conditional_edges("work", lambda state: "work" if state["n"] < size else END)
    return builder.compile().with_config(recursion_limit=size + 1)


def in_sequence(names: str) -> Any:
    builder = StateGraph(Counter)
    for before, name in zip([START, *names], names):
        builder.add_node(name, count, input_schema=Counter)
        builder.add_edge(before, name)
    return builder.compile()


def fanning_out(work: Callable[[int], Any], size: int) -> Run:
    """Asynchronous, since LangGraph's threads take far longer over a wide fan-out."""
    builder = StateGraph(FanOut)
    builder.add_node("work", work)
    builder.add_conditional_edges(START, lambda state: [Send("work", i) for i in state["items"]])
    graph = builder.compile()
    items = list(range(size))
    doubled = [2 * item for item in items]
    return lambda: bool(asyncio.run(graph.ainvoke({"items": items}))["results"] == doubled)


def loop(size: int, server: str) -> Run:
    graph = looping(Counter, count, size)
    return lambda: bool(graph.invoke({"n": 0})["n"] == size)


def chain(size: int, server: str) -> Run:
    graph = in_sequence("abc")
    return lambda: all(graph.invoke({"n": i})["n"] == i + 3 for i in range(size))


def history(size: int, server: str) -> Run:
    length = 1000  # a variable, so that each message is a string of its own
    graph = looping(History, lambda state: {**count(state), "history": ["x" * length]}, size)
    return lambda: len(graph.invoke({"n": 0})["history"]) == size


def fan_out(size: int, server: str) -> Run:
    async def double(item: int) -> Update:
        return {"results": [2 * item]}

    return fanning_out(double, size)


def model_calls(size: int, server: str) -> Run:
    import httpx

    # One client's pool takes quadratic time, so the calls are spread over many.
    context = httpx.create_ssl_context()
    clients = [httpx.AsyncClient(verify=context, timeout=600) for _ in range(0, size, 10)]
    body = {"model": "slow", "messages": [{"role": "user", "content": "ping"}]}

    async def ask(item: int) -> Update:
        client = clients[item // 10]
        reply = (await client.post(server + "/v1/chat/completions", json=body)).json()
        text = reply["choices"][0]["message"]["content"]
        return {"results": [2 * item] if text == "pong" else []}

    return fanning_out(ask, size)


def main() -> None:
    name, size, server = sys.argv[1], int(sys.argv[2]), sys.argv[3]
    if name == "start":
        print(json.dumps({"state": in_sequence("ab").invoke({"n": 0})}))
        return
    workload = {f.__name__: f for f in (loop, chain, history, fan_out, model_calls)}[name]
    workload(10, server)()
    run = workload(size, server)
    cpu, wall = time.process_time(), time.perf_counter()
    if not run():
        sys.exit("the result is wrong")
    print(json.dumps({"cpu_s": time.process_time() - cpu, "wall_s": time.perf_counter() - wall}))


if __name__ == "__main__":
    main()
