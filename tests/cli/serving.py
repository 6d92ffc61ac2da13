"""Starts `oa serve` on a free port of loopback, and talks to it.

    class Greeting(serving.ServeTest):
        def test_greets(self):
            self.assertEqual(self.serve(serving.CHAT).chat("Hi").text, "Hello! How can I help?")
"""
import contextlib
import http.client
import json
import re
import resource
import signal
import socket
import threading

import servers
import support

CHAT = support.ROOT / "examples/chat/pipeline.yaml"
JSON = {"Content-Type": "application/json"}
EVENTS = {"Accept": "text/event-stream"}
COMPLETIONS = "/v1/chat/completions"

# `first` shows in `steps` how often it ran. The model is at $URL.
ASKING = """
    name: asking
    state:
      text: {type: any, default: hi}
      answer: {type: string, default: ""}
      steps: {type: list, default: [], reducer: append, session: true}
    output: [answer, steps]
    models: {m: {model: m, base_url: "${URL}", retry: {max_attempts: 1}}}
    entry: first
    nodes:
      first: {set: {steps: [first]}, next: ask}
      ask: {llm: {model: m, user: "{{ text }}", into: answer, stream: true}}
"""
ECHO = """
    name: echo
    state: {x: {type: any, default: null}, y: {type: any, default: null}}
    output: [y]
    entry: a
    nodes: {a: {set: {y: "{{ x }}"}}}
"""
PAUSING = """
    name: pausing
    state: {ok: {type: bool, default: false}, steps: {type: list, default: [], reducer: append}}
    entry: review
    nodes:
      review: {suspend: {signal_id: go, accept: [ok]}, next: after}
      after: {set: {steps: [after]}}
"""


def user(text):
    return {"role": "user", "content": text}


def token(text):
    """As a model streams it."""
    return f"data: {json.dumps({'choices': [{'delta': {'content': text}}]})}\n\n".encode()


def allow_all_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)


def read_events(response):
    """Gives (name, data) as each arrives. The name is None for an event that has none."""
    name = None
    for line in response:
        field, _, value = line.decode().rstrip("\n").partition(": ")
        if field == "event":
            name = value
        elif field == "data":
            yield name, value if value == "[DONE]" else json.loads(value)
            name = None


class Reply:
    def __init__(self, response):
        self.status, self.headers, self.body = response.status, response.headers, response.read()

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def events(self):
        return list(read_events(self.body.splitlines()))

    @property
    def text(self):
        """Of a chat completion, streamed or not."""
        if self.headers["Content-Type"] == "application/json":
            return self.json["choices"][0]["message"]["content"]
        return "".join(choice["delta"].get("content", "") for _, chunk in self.events[:-1]
                       for choice in chunk["choices"])


def reply_on(connection):
    """Reads one reply from a plain socket."""
    response = http.client.HTTPResponse(connection)
    response.begin()
    return Reply(response)


class Gate:
    """A model's reply that waits until the gate is opened."""

    def __init__(self, reply="done"):
        self.reply, self.opened = reply, threading.Event()
        self.open = self.opened.set

    def __call__(self, body):
        self.opened.wait(support.PATIENCE_S)
        return self.reply(body) if callable(self.reply) else self.reply


class Stalling(servers.Handler):
    """Sends the server's `start` of a stream, and then waits for the client to hang up."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.close_connection = True
        self.server.called.set()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
                             + self.server.start)
            self.rfile.read()
        self.server.hung_up.set()


class Served:
    def __init__(self, test, process):
        self.test, self.process, self.lines, self.headers = test, process, [], {}
        self.reader = threading.Thread(target=self.read_log, daemon=True)
        self.reader.start()
        support.wait_until(lambda: "oa: serving" in self.log or not self.reader.is_alive())
        test.assertIn("oa: serving", self.log)
        self.port = int(re.search(r"oa: serving .*:(\d+)", self.log)[1])

    def read_log(self):
        for line in self.process.stderr:
            self.lines.append(line)

    @property
    def log(self):
        return "".join(self.lines)

    def kib(self, name):
        """A figure of /proc/PID/status, such as VmRSS."""
        with open(f"/proc/{self.process.pid}/status") as status:
            return int(re.search(rf"{name}:\s*(\d+)", status.read())[1])

    def wait(self, status=128 + signal.SIGTERM):
        self.process.wait(support.PATIENCE_S)
        self.reader.join()
        self.test.assertNotRegex(self.log, "Sanitizer|runtime error")
        self.test.assertEqual(self.process.returncode, status, self.log)

    def stop(self):
        if self.process.returncode is None:
            self.process.terminate()
            self.wait()

    def kill(self):
        self.process.kill()
        self.wait(-signal.SIGKILL)

    def socket(self):
        return self.test.enterContext(
            socket.create_connection(("127.0.0.1", self.port), support.PATIENCE_S))

    def send(self, method, path, body=None, headers={}):
        """Gives the connection without waiting for the reply. `body` is bytes, or becomes JSON."""
        if isinstance(body, (dict, list)):
            body = json.dumps(body).encode()
        connection = http.client.HTTPConnection("127.0.0.1", self.port, support.PATIENCE_S)
        self.test.addCleanup(connection.close)
        connection.request(method, path, body, {**JSON, **self.headers, **headers})
        return connection

    def ask(self, method, path, body=None, headers={}):
        connection = self.send(method, path, body, headers)
        reply = Reply(connection.getresponse())
        connection.close()
        return reply

    def get(self, path, headers={}):
        return self.ask("GET", path, None, headers)

    def post(self, path, body={}, headers={}):
        return self.ask("POST", path, body, headers)

    def chat(self, *messages, session=None, **more):
        messages = [user(entry) if isinstance(entry, str) else entry for entry in messages]
        return self.post(COMPLETIONS, {"messages": messages, **more},
                         {"X-Session-Id": session} if session else {})

    def ended(self, run_id):
        support.wait_until(lambda: self.get(f"/runs/{run_id}").json["status"] != "running")
        return self.get(f"/runs/{run_id}").json


class ServeTest(support.CliTest):
    def serve(self, file=support.FILE, *words):
        """After the test it gets SIGTERM, and must then exit cleanly."""
        served = Served(self, self.start("serve", file, "--port", 0, *words))
        self.addCleanup(served.stop)
        return served

    def serve_text(self, text, *words):
        return self.serve(self.pipeline(text), *words)

    def model(self, *replies):
        model = self.enterContext(servers.ModelServer(*replies))
        self.env["URL"] = self.env["OPENAI_BASE_URL"] = model.url
        return model

    def stalling_model(self, start):
        model = self.model()
        model.RequestHandlerClass, model.start = Stalling, start
        model.called, model.hung_up = threading.Event(), threading.Event()
        return model

    def assert_error(self, reply, status, category, message=""):
        self.assertEqual((reply.status, reply.headers["Content-Type"]),
                         (status, "application/json"), reply.body)
        self.assertEqual(reply.json["error"]["category"], category)
        self.assertIn(message, reply.json["error"]["message"])
        self.assertEqual("Retry-After" in reply.headers, status in (429, 503))
