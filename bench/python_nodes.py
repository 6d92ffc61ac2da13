"""The Python package's side of the benchmarks: python_nodes.py NAME SIZE SERVER SCRATCH.

Its nodes and edges are those of peers/python_langgraph.py.
"""

import json
import sys
import time
from typing import Callable

import oa_native as oa


class Counter:
    n: int


def count(state: oa.State) -> dict[str, int]:
    return {"n": state["n"] + 1}


def loop(size: int) -> Callable[[], bool]:
    graph = oa.Builder(Counter).node(
        count, name="work", next=lambda state: "work" if state["n"] < size else oa.END).compile()
    return lambda: bool(graph.run({"n": 0}, max_steps=size).state["n"] == size)


def main() -> None:
    name, size = sys.argv[1], int(sys.argv[2])
    if name == "start":
        graph = oa.Builder(Counter).node(count, name="a", next="b").node(count, name="b").compile()
        print(json.dumps({"state": graph.run({"n": 0}).state}))
        return
    loop(10)()
    run = loop(size)
    cpu, wall = time.process_time(), time.perf_counter()
    if not run():
        sys.exit("the result is wrong")
    print(json.dumps({"cpu_s": time.process_time() - cpu, "wall_s": time.perf_counter() - wall}))


if __name__ == "__main__":
    main()
