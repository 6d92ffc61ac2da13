"""The package in a process of its own: Ctrl-C, the exit and fork()."""
import signal
import socket

from support import PATIENCE_S, Case

ASK = """
state: {n: {type: int, default: 0}, reply: {type: string, default: ""}}
models: {m: {base_url: "http://127.0.0.1:%d/v1", model: m}}
entry: ask
nodes: {ask: {llm: {model: m, user: hi, into: reply}}}
"""


class Interrupts(Case):
    def test_ctrl_c_ends_each_way_of_waiting_for_a_model(self):
        """The server never answers. The other thread can run only if C has let go of the GIL."""
        server = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        server.settimeout(PATIENCE_S)
        (self.folder / "p.yaml").write_text(ASK % server.getsockname()[1])
        process = self.start_python("""
            import asyncio, threading
            p = oa.Pipeline("p.yaml", store=":memory:")
            for id, work in {"run": lambda: p.run(run_id="run"),
                             "stream": lambda: list(p.stream(run_id="stream")),
                             "arun": lambda: asyncio.run(p.arun(run_id="arun")),
                             "": lambda: p.batch([{"n": 1}])}.items():
                threading.Thread(target=lambda: print(input())).start()
                try:
                    work()
                except KeyboardInterrupt:
                    print(p.history(id)["status"] if id else "interrupted")
            print(oa.Builder(Counter).node(lambda state: None).compile().run().status)
        """)
        for expected in ("cancelled\n",) * 3 + ("interrupted\n",):
            self.enterContext(server.accept()[0])
            print("awake", file=process.stdin, flush=True)
            self.assertEqual(process.stdout.readline(), "awake\n")
            process.send_signal(signal.SIGINT)
            self.assertEqual(process.stdout.readline(), expected)
        self.assertEqual(process.stdout.readline(), "completed\n")
        self.assertEqual(self.finish(process), "")

    def test_ctrl_c_ends_a_node_that_sleeps_and_a_loop_that_spins(self):
        process = self.start_python("""
            import time
            def sleep(state):
                print("begun")
                time.sleep(1000)
            def spin(state):
                if state["n"] == 0:
                    print("begun")
                return {"n": 1}
            for node in (sleep, spin, spin, spin):
                graph = oa.Builder(Counter).node(node, name="a", next=lambda state: "a").compile()
                try:
                    graph.run(max_steps=2**63)
                except KeyboardInterrupt:
                    pass
            print("done")
        """)
        for _ in range(4):
            self.assertEqual(process.stdout.readline(), "begun\n")
            process.send_signal(signal.SIGINT)
        self.assertEqual(process.stdout.readline(), "done\n")
        self.assertEqual(self.finish(process), "")

    def test_a_programs_own_handler_decides(self):
        process = self.start_python("""
            def node(state):
                signal.raise_signal(signal.SIGINT)
            graph = oa.Builder(Counter).node(lambda state: None, name="a").compile()
            graph.run()
            signal.signal(signal.SIGINT, lambda *given: print("heard"))
            graph = oa.Builder(Counter).node(node, next="b").node(node, name="b").compile()
            print(graph.run().status)
        """)
        self.assertEqual(self.finish(process), "heard\nheard\ncompleted\n")


class Exits(Case):
    def test_runs_that_are_under_way_are_cancelled_and_saved(self):
        process = self.start_python("""
            import threading
            begun = threading.Semaphore(0)
            def spin(state):
                begun.release()
                while True:
                    oa.check_cancelled()
            graph = oa.Builder(Counter).node(spin).compile(store="runs.db")
            stream = graph.stream(run_id="a")
            next(stream)
            def run():
                try:
                    graph.run(run_id="b")
                except oa.Error:
                    pass
            threading.Thread(target=run, daemon=True).start()
            begun.acquire(), begun.acquire()
        """)
        self.assertEqual(self.finish(process), "")
        process = self.start_python("""
            graph = oa.Builder(Counter).node(lambda state: None).compile(store="runs.db")
            print(graph.history("a")["status"], graph.history("b")["status"])
        """)
        self.assertEqual(self.finish(process), "cancelled cancelled\n")
        self.assertFalse((self.folder / "runs.db-wal").exists())

    def test_a_node_may_exit(self):
        process = self.start_python("""
            import sys
            oa.Builder(Counter).node(lambda state: sys.exit(7), attempts=3).compile().run()
        """)
        self.assertEqual(self.finish(process, 7), "")


class Garbage(Case):
    def test_a_graph_may_be_collected_while_its_own_exporter_logs(self):
        process = self.start_python("""
            import gc, http.server, logging, os, threading
            class Refusing(http.server.BaseHTTPRequestHandler):
                def do_POST(self):
                    self.rfile.read(int(self.headers["Content-Length"]))
                    dropped.wait()
                    self.send_error(400)
                def log_message(self, *arguments):
                    pass
            class Collecting(logging.Handler):
                def emit(self, record):
                    if gc.collect():
                        collected.set()
            dropped, collected = threading.Event(), threading.Event()
            server = http.server.HTTPServer(("127.0.0.1", 0), Refusing)
            threading.Thread(target=server.serve_forever, daemon=True).start()
            os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
            os.environ["OTEL_BSP_SCHEDULE_DELAY"] = "1"
            logging.getLogger("oa_native").addHandler(Collecting())
            gc.disable()
            graph = oa.Builder(Counter).node(lambda state: None).compile()
            graph.run()
            graph.itself = graph
            del graph
            dropped.set()
            collected.wait()
        """)
        self.assertEqual(self.finish(process), "")


class Forks(Case):
    def test_a_child_may_use_it_only_if_the_parent_has_not(self):
        process = self.start_python("""
            import os, sys
            def build():
                return oa.Builder(Counter).node(lambda state: None).compile(store="runs.db")
            def in_child(*works):
                if not os.fork():
                    for work in works:
                        try:
                            print(work())
                        except oa.Error as error:
                            print(str(error).partition(",")[0])
                    sys.exit()
                assert os.wait()[1] == 0
            in_child(lambda: build().run().status)
            graph = build()
            stream = graph.stream()
            next(stream)
            in_child(graph.run, build, lambda: list(stream), graph.close)
            print(list(stream)[-1].result.status, graph.run().status)
        """)
        self.assertEqual(self.finish(process).splitlines(), [
            "completed", *["oa_native cannot be used after fork()"] * 3, "None",
            "completed completed"])
