"""Fields of type `file`: who may name a path, where the bytes go, and how long they last."""
import hashlib
import json
import sqlite3
from contextlib import closing

import cluster_support
import documents
import servers
import serving
import stored
import support
from documents import PNG, WAV, encoded, pdf, url
from support import FILE

SECRET = "the-server's-own-secret"
PDF = pdf("Total 42")
MODEL = 'models: {m: {model: m, base_url: "${URL}", retry: {max_attempts: 1}}}'
ASKING = MODEL + """
state: {doc: file, answer: {type: string, default: ""}}
entry: ask
nodes: {ask: {llm: {model: m, user: ["{{ doc }}", Read it.], into: answer}}}
"""
PAUSING = """
    state:
      doc: {type: "file?", default: null}
      more: {type: "list<{page: file}>", default: []}
      out: {type: any, default: null}
    input: [doc, more]
    entry: wait
    nodes:
      wait: {suspend: {accept: [more]}, next: read}
      read: {set: {out: "{{ [doc | text] + more | map(attribute='page') | map('text') | list }}"}}
"""


def described(data, name, media_type):
    return {"name": name, "media_type": media_type, "size": len(data),
            "sha256": hashlib.sha256(data).hexdigest()}


class FileTest(serving.ServeTest):
    def file(self, name, data):
        (self.folder / name).write_bytes(data)
        return name

    def stored(self, table, where="1"):
        store, = self.folder.rglob("*.db")
        return "".join(stored.texts(store, f"SELECT data FROM {table} WHERE {where}"))

    def kept(self):
        return self.stored("oa_documents", "collection = 'oa.files'")


class Paths(FileTest):
    def setUp(self):
        super().setUp()
        self.path = str(self.write("secret.txt", SECRET))
        self.forged = described(SECRET.encode(), self.path, "text/plain")

    def test_a_remote_caller_cannot_name_one_in_an_input_or_a_signal(self):
        server = self.serve_text(PAUSING)
        run = server.post("/runs", {"input": {"doc": "data:,mine"}}).json["run_id"]
        for given in [self.path, "missing.txt", "file://" + self.path, self.forged,
                      {**self.forged, "path": self.path}, {"file": self.forged, "path": self.path}]:
            for route, body in [("/runs", {"input": {"doc": given}}),
                                ("/runs", {"input": {"more": [{"page": given}]}}),
                                (f"/runs/{run}/signal", {"more": [{"page": given}]})]:
                reply = server.post(route, body)
                self.assertEqual(reply.status, 400, reply.body)
                self.assertIn("as a data: URL", reply.json["error"]["message"])
        signal = {"more": [{"page": url(b"late", "text/plain")}]}
        done = server.post(f"/runs/{run}/signal", signal).json
        self.assertEqual(done["state"]["out"], ["mine", "late"])
        self.assertNotIn(encoded(b"late"), self.stored("oa_records"))

    def test_a_model_or_a_tool_cannot_name_one_even_on_the_command_line(self):
        self.pipeline(ASKING)
        self.model("Read.")
        self.run_file({"doc": self.path})  # so that another run in the store has that very file
        for given, message in [(self.path, "expected a file"), (url(PDF), "expected a file"),
                               (self.forged, "this run was not given it")]:
            reply = json.dumps({"pages": [given]})
            self.model(reply)
            for node in ["llm: {model: m, user: a, schema: {type: object}, into: found}",
                         "tool: {name: t, into: found}"]:
                self.pipeline(MODEL, f"""
                    tools: {{t: {{description: t, command: [echo, {json.dumps(reply)}]}}}}
                    state:
                      found: {{type: "{{pages: list<file>}}", default: null}}
                      out: {{type: string, default: ""}}
                    entry: find
                    nodes:
                      find: {{{node}, next: read}}
                      read: {{set: {{out: "{{{{ found.pages[0] | text }}}}"}}}}
                """)
                self.assertIn(message, self.error()["message"])

    def test_a_graph_tool_gets_a_bound_file_and_none_that_the_model_names(self):
        def call(name, **arguments):
            return {"id": name, "type": "function",
                    "function": {"name": name, "arguments": json.dumps(arguments)}}
        model = self.model({"tool_calls": [call("bound")]},
                           {"tool_calls": [call("free", doc=self.path)]}, "Done.")
        self.pipeline(MODEL, """
            state: {doc: file, answer: {type: string, default: ""}}
            tools:
              bound: {description: b, graph: g, bind: {doc: "{{ doc }}"}}
              free: {description: f, graph: g}
            graphs:
              g:
                state: {doc: file, out: {type: string, default: ""}}
                entry: a
                nodes: {a: {set: {out: "{{ doc | text }}"}}}
            entry: ask
            nodes: {ask: {agent: {model: m, user: Go, tools: [bound, free], into: answer}}}""")
        self.run_file({"doc": "data:,mine"})
        results = [m["content"] for m in model.bodies[-1]["messages"] if m["role"] == "tool"]
        self.assertEqual(results[0], "mine")
        self.assertIn("expected a file", results[1])

    def test_a_forged_block_in_a_chat_reads_nothing(self):
        model = self.model("Read.")
        server = self.serve_text(MODEL + """
state: {messages: {type: list, default: [], reducer: append}}
entry: ask
nodes: {ask: {llm: {model: m, messages: "{{ messages }}", messages_into: messages}}}""")
        message = {"role": "user", "content": [{"type": "file", "file": self.forged}]}
        reply = server.post("/runs", {"input": {"messages": [message]}})
        self.assertIn("this run was not given it", reply.json["error"]["message"])
        self.assertEqual(model.requests, [])

    def test_what_cannot_be_read_is_refused_before_the_run(self):
        self.pipeline(PAUSING)
        for given, message in [("none.pdf", "No such file"), (".", "not a plain file"),
                               ("data:text/plain", "must have the form"), (5, "expected a file"),
                               ("data:;base64,%%%", "is not base64")]:
            self.assertIn(message, self.run_file({"doc": given}, status=2).err)


class Wires(FileTest):
    def request(self, api, *files, status=0):
        self.pipeline(f"""
            models: {{m: {{api: {api}, model: m, base_url: "http://127.0.0.1:1"}}}}
            state: {{docs: list<file>, extra: {{type: file, default: null}}, out: string?}}
            entry: ask
            nodes: {{ask: {{llm: {{model: m, user: ["{{{{ docs }}}}", "{{{{ extra }}}}", Hi],
                                 into: out}}}}}}""")
        names = [self.file(f"f{i}.pdf" if data == PDF else f"f{i}", data)
                 for i, data in enumerate(files)]
        result = self.run_file({"docs": names, "out": None}, "--dry-run", status=status)
        return result.err if status else result.json["body"]

    def test_openai(self):
        self.assertEqual(self.request("openai", PDF, PNG, WAV, b"Note")["messages"][0]["content"], [
            {"type": "file", "file": {"filename": "f0.pdf", "file_data": url(PDF)}},
            {"type": "image_url", "image_url": {"url": url(PNG, "image/png")}},
            {"type": "input_audio", "input_audio": {"data": encoded(WAV), "format": "wav"}},
            {"type": "text", "text": "Note"}, {"type": "text", "text": "Hi"}])
        self.assertIn("takes audio only of these types: wav, mpeg",
                      self.request("openai", documents.OGG, status=2))

    def test_openai_responses(self):
        self.assertEqual(self.request("openai-responses", PDF, PNG, WAV)["input"][0]["content"], [
            {"type": "input_file", "filename": "f0.pdf", "file_data": url(PDF)},
            {"type": "input_image", "image_url": url(PNG, "image/png"), "detail": "auto"},
            {"type": "input_audio", "audio_url": url(WAV, "audio/wav")},
            {"type": "input_text", "text": "Hi"}])

    def test_anthropic(self):
        def source(data, media_type):
            return {"type": "base64", "media_type": media_type, "data": encoded(data)}
        self.assertEqual(self.request("anthropic", PDF, PNG)["messages"][0]["content"], [
            {"type": "document", "source": source(PDF, "application/pdf")},
            {"type": "image", "source": source(PNG, "image/png")}, {"type": "text", "text": "Hi"}])
        self.assertIn('the api "anthropic" takes no audio',
                      self.request("anthropic", WAV, status=2))

    def test_gemini(self):
        files = {"application/pdf": PDF, "image/png": PNG, "audio/wav": WAV}
        self.assertEqual(self.request("gemini", *files.values())["contents"][0]["parts"], [
            *({"inlineData": {"mimeType": kind, "data": encoded(data)}}
              for kind, data in files.items()), {"text": "Hi"}])

    def test_an_encrypted_pdf_is_not_sent(self):
        self.assertIn("it is encrypted", self.request("openai", pdf("a", encrypted=True), status=2))


class Bytes(FileTest):
    def test_they_reach_only_the_model_even_if_it_quotes_them(self):
        model = self.model("Read.", lambda body: servers.failure(400, f"Bad: {body}"))
        collector = self.enterContext(servers.Collector())
        self.env.update(collector.as_otel())
        self.pipeline(ASKING, "telemetry: {otel: {disable_provider_payload: false,"
                      " disable_exception_message: false}}")
        done = self.run_file({"doc": url(PDF, "application/pdf;name=a%20b.pdf")},
                             "--record", "calls.jsonl")
        self.assertEqual(done.json["state"]["doc"], described(PDF, "a b.pdf", "application/pdf"))
        failed = self.run_file({"doc": self.file("a.pdf", PDF)}, status=1)
        self.assertIn(encoded(PDF), model.requests[1].body.decode())
        spans = collector.bytes.decode(errors="replace")
        for text in [self.stored("oa_records"), spans]:
            self.assertIn("base64,[file]", text)
        for text in [done.out, failed.out + failed.err, self.stored("oa_records"), spans,
                     (self.folder / "calls.jsonl").read_text()]:
            self.assertNotIn(encoded(PDF)[40:80], text)

    def test_the_cache_and_a_replay_tell_files_apart_by_content(self):
        self.model("First.", "Second.", "Third.")
        self.pipeline(ASKING)
        given = {"doc": self.file("a.pdf", PDF)}
        self.assertEqual(self.state(given, "--cache", "--record", "r.jsonl")["answer"], "First.")
        self.assertEqual(self.state(given, "--cache")["answer"], "First.")
        self.assertEqual(self.state(given, "--replay", "r.jsonl")["answer"], "First.")
        self.file("a.pdf", pdf("Total 43"))
        self.assertEqual(self.state(given, "--cache")["answer"], "Second.")
        self.run_file(given, "--replay", "r.jsonl", status=1)

    def test_a_resumed_run_notices_a_change_and_goes_on_once_it_is_undone(self):
        self.pipeline(PAUSING)
        self.run_file({"doc": self.file("a.txt", b"old")}, "--id", "r", status=3)
        self.file("a.txt", b"new")
        failed = self.oa("resume", FILE, "r", "--signal", "{}", status=1)
        self.assertIn("it has changed since", failed.json["error"]["message"])
        self.file("a.txt", b"old")
        self.assertEqual(self.oa("resume", FILE, "r").json["state"]["out"], ["old"])
        forked = self.oa("fork", FILE, "r", "--from", "read", "--set",
                         json.dumps({"doc": self.file("b.txt", b"other")}))
        self.assertEqual(forked.json["state"]["out"], ["other"])

    def test_an_upload_survives_a_crash_and_goes_with_its_run(self):
        model = self.model(servers.HANG, "Read.")
        self.pipeline(ASKING)
        process = self.start("run", FILE, "--id", "r", "--input", json.dumps({"doc": url(PDF)}))
        support.wait_until(lambda: model.requests)
        process.kill()
        process.wait()
        self.oa("resume", FILE, "r")
        self.oa("fork", FILE, "r", "--from", "ask", "--id", "copy")
        self.oa("erase", "--run", "r")
        self.assertEqual(self.kept(), f'"{encoded(PDF)}"')
        self.oa("fork", FILE, "copy", "--from", "ask")
        self.assertEqual(model.bodies, [model.bodies[0]] * 4)
        self.oa("prune", "--older-than", "0s")
        self.assertEqual(self.kept(), "")

    def test_a_run_and_its_upload_are_saved_together_or_not_at_all(self):
        self.pipeline(PAUSING)
        self.run_file({}, status=3)
        store, = self.folder.rglob("*.db")
        with closing(sqlite3.connect(store)) as db:
            db.execute("CREATE TRIGGER full BEFORE INSERT ON oa_documents WHEN"
                       " NEW.collection = 'oa.files' BEGIN SELECT RAISE(ABORT, 'full'); END")
            self.refused("could not be saved", "run", FILE, "--input", '{"doc": "data:,mine"}')
            self.assertEqual(db.execute("SELECT count(*) FROM oa_runs").fetchone(), (1,))

    def test_a_command_finds_its_files_in_its_environment(self):
        self.pipeline("""
            state: {doc: file, more: list<file>, out: {type: string, default: ""}}
            tools:
              join:
                description: Joins.
                command: [sh, -c, 'cat "$OA_FILE_doc" "$OA_FILE_a_b_0"; echo "$OA_FILE_forged"']
            entry: a
            nodes:
              a:
                tool:
                  name: join
                  arguments: {doc: "{{ doc }}", a-b: "{{ more }}",
                              forged: {name: a, media_type: b, size: 1, sha256: c}}
                  into: out""")
        given = {"doc": self.file("a.txt", b"path, "), "more": [url(b"upload", "text/plain")]}
        self.assertEqual(self.state(given)["out"].strip(), "path, upload")

    def test_a_session_keeps_the_files_of_its_history(self):
        model = self.model("Read.")
        self.pipeline(MODEL, """
            state:
              doc: {type: file, default: null}
              messages: {type: list, default: [], reducer: append, session: true}
            entry: ask
            nodes:
              ask:
                llm: {model: m, messages: "{{ messages }}", user: ["{{ doc }}", Well],
                      messages_into: messages}""")
        self.run_file({"doc": url(PDF)}, "--session", "s", "--id", "first")
        self.oa("prune", "--older-than", "0s")
        self.run_file({}, "--session", "s")
        self.assertEqual(model.bodies[1]["messages"][0], model.bodies[0]["messages"][0])
        self.assertNotIn(encoded(PDF), self.oa("sessions", "s", "--json").out)
        self.assertNotIn(encoded(PDF), self.stored("oa_records"))


class Rows(FileTest):
    def test_a_batch_runs_again_only_the_row_whose_file_changed(self):
        model = self.model("Read.")
        self.pipeline(ASKING)
        self.write("rows.csv", f"doc\n{self.file('a.txt', b'A')}\nnone.txt\n{self.file('b', b'B')}")
        batch = ("batch", FILE, "rows.csv", "--output", "out.jsonl")
        self.assertIn("No such file", self.oa(*batch, status=1).err)
        self.file("b", b"C")
        self.oa(*batch, "--allow-changes", status=1)
        texts = [body["messages"][0]["content"][0]["text"] for body in model.bodies]
        self.assertEqual(sorted(texts), ["A", "B", "C"])

    def test_files_that_move_during_a_batch_fail_only_rows_that_have_not_run(self):
        def move(_):
            for name in "ab":
                (self.folder / "in" / name).unlink(missing_ok=True)
            return "Read."

        self.model(move)
        self.pipeline(ASKING)
        for name in "abc":
            self.write(f"in/{name}", name)
        self.oa("batch", FILE, "in", "--column", "file=doc", "--output", "out.jsonl",
                "--concurrency", 1, status=1)
        rows = map(json.loads, (self.folder / "out.jsonl").read_text().splitlines())
        self.assertEqual([row["status"] for row in rows], ["completed", "failed", "completed"])

    def test_past_runs_become_cases_whose_checks_can_read_the_file(self):
        self.model("Total 42")
        self.pipeline(ASKING, "checks: {quoted: answer in doc | text}")
        self.run_file({"doc": url(PDF)})
        self.run_file({"doc": self.file("a.txt", b"Total 42.")})
        self.write("cases.jsonl", self.oa("runs", "--cases").out)
        report = self.oa("eval", FILE, "cases.jsonl", "--json").json
        self.assertEqual((report["cases"], report["checks"]["quoted"]["mean"]), (2, 1))


class Queued(cluster_support.ClusterTest):
    def test_a_file_that_the_worker_lacks_fails_its_row_alone_and_can_be_retried(self):
        self.pipeline(ASKING.replace('["{{ doc }}", Read it.]', '"{{ doc | text }}"'))
        for name in "abcd":
            self.write(f"in/{name}.txt", name)
        held = self.hold("a")
        words = ("batch", FILE, "in", "--column", "file=doc", "--output", "out.jsonl",
                 "--queue", self.nats.url, "--store", self.store)

        def results():
            rows = map(json.loads, (self.folder / "out.jsonl").read_text().splitlines())
            return [row["error"]["message"] if row.get("error") else row["state"]["answer"]
                    for row in rows]

        batch = self.daemon(*words)
        worker = self.worker("--concurrency", 1)
        held.wait()
        (self.folder / "in/b.txt").unlink()
        held.release()
        self.ends(batch, status=1)
        first, missing, *rest = results()
        self.assertEqual((first, rest, worker.poll()), ("A", ["C", "D"], None))
        self.assertIn("this machine does not have it", missing)
        self.write("in/b.txt", "b")
        self.ends(self.daemon(*words, "--retry-failed"))
        self.assertEqual(results(), ["A", "B", "C", "D"])

    def test_an_upload_is_kept_with_its_run_on_postgres(self):
        self.env["OA_STORE"] = self.store
        self.pipeline(PAUSING)
        self.run_file({"doc": "data:,first"}, "--id", "r", status=3)
        done = self.oa("resume", FILE, "r", "--signal", '{"more": [{"page": "data:,late"}]}')
        self.assertEqual(done.json["state"]["out"], ["first", "late"])
