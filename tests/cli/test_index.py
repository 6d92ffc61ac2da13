"""`oa index`, `oa search`, and the `search` node and tool."""
import json
import shutil
import threading

import indexes
import stored
from agents import calls
from documents import SCAN, pdf
from indexes import SAMPLE, SEARCHING, embed
from servers import HANG, Collector, ModelServer, failure
from support import FILE, PATIENCE_S, wait_until


class OnEitherStore(indexes.IndexTest):
    def test_keywords_and_vectors_both_find_passages(self):
        self.files(cars="Park the car outside.", parts="Opening hours.\fOrder part XJ-900 now.\f",
                   rain="It rains in autumn.")
        self.assertEqual(self.index("docs"), {"added": 3})
        self.assertEqual((self.report["passages"], self.report["cost"]), (4, 0.005))
        self.assertEqual([len(body["input"]) for body in self.server.bodies], [4, 1])
        self.assertEqual(self.search("automobile", "--top-k", 1), [
            {"text": "Park the car outside.", "source": "docs/cars.txt", "page": None,
             "score": 0.5}])
        best = self.search("XJ 900")[0]  # which the model takes for other words
        self.assertEqual((best["source"], best["page"]), ("docs/parts.txt", 2))
        self.assertEqual(self.search("car")[0]["score"], 1)
        self.assertEqual(self.search(" "), [])

    def test_a_query_is_only_text_and_any_script_has_words(self):
        texts = {"refund": "Refunds take thirty days.", "how": "How do I do what I do?",
                 "chinese": "退款需要三十天才能到账。", "japanese": "営業時間は九時からです。",
                 "thai": "ร้านเปิดเวลาเก้าโมงเช้า", "korean": "환불은 영업일에 처리됩니다",
                 "french": "Le CAFÉ ferme tôt.", "hindi": "दुकान सुबह खुलती है"}
        self.files(**texts)
        self.index("docs", name="plain")
        self.assertEqual(self.server.requests, [])
        for query, name in [("How do I get a refund?", "refund"), ("退款要多久", "chinese"),
                            ("営業時間を教えて", "japanese"), ("ร้านเปิดกี่โมง", "thai"),
                            ("환불", "korean"), ("cafe", "french"), ("दुकान कब", "hindi"),
                            ('words: NOT "refund* AND (', "refund"),
                            ("refund'); -- \\ & !x:* <-> ^", "refund")]:
            self.assertEqual(self.texts(query, name="plain")[:1], [texts[name]], query)
        self.assertEqual(self.texts('" * ?', name="plain"), [])

    def test_rare_words_repeats_and_short_passages_count_more(self):
        texts = ["Tandem.", "Bell bell.", "Bell ring.", "A bell that rings very loudly indeed."]
        self.files(a="\f".join(reversed(texts)))
        self.index("docs", name="plain")
        self.assertEqual(self.texts("bell tandem", name="plain"), texts)

    def test_only_what_changed_is_embedded_and_what_is_gone_is_dropped(self):
        self.files(a="One.\fTwo.\f", b="Three.", c="Four.", d="Five.")
        self.index("docs")
        self.assertEqual((self.index("docs"), self.embedded), ({"unchanged": 4}, []))
        self.files(a="One.\fSix.\f")
        (self.folder / "docs/b.txt").rename(self.folder / "docs/moved.txt")
        (self.folder / "docs/c.txt").unlink()
        self.assertEqual(self.index("docs"),
                         {"added": 1, "changed": 1, "unchanged": 1, "removed": 2})
        self.assertEqual(self.embedded, ["Six."])
        self.assertEqual(sorted((each["text"], each["source"]) for each in self.search("two")),
                         [("Five.", "docs/d.txt"), ("One.", "docs/a.txt"), ("Six.", "docs/a.txt"),
                          ("Three.", "docs/moved.txt")])
        self.write("more.md", "Seven.")
        self.assertEqual(self.index("more.md"), {"added": 1, "unchanged": 3})
        self.assertEqual(self.index("more.md", "--only"), {"unchanged": 1, "removed": 3})
        self.assertEqual(self.texts("one"), ["Seven."])

    def test_a_change_of_model_or_chunking_is_noticed(self):
        self.files(a="One two three.", b="Four.")
        self.index("docs")
        other = "--override", "models.m.model=large"
        self.refused('built with the model "small", and now has the model "large": run `oa index',
                     "search", FILE, "docs", "one", *other)
        self.server.replies = [failure(401)]
        self.oa("index", FILE, "docs", *other, status=1)
        self.server.replies = [embed]
        self.assertEqual(self.texts("four")[0], "Four.")  # the old vectors serve until the end
        self.assertEqual((self.index(*other), len(self.embedded)), ({"changed": 2}, 2))
        self.refused('built with the model "large"', "search", FILE, "docs", "one")
        self.refused("other settings", "search", FILE, "docs", "one", *other,
                     "--override", "models.m.document_prefix=d")

        other += "--override", "indexes.docs.chunk={size: 8, overlap: 0}"
        self.refused("built with chunks of size 1200 and overlap 150", "search", FILE, "docs", "x",
                     *other)
        self.index(*other)
        self.assertEqual(self.embedded, ["One two", "three."])

        self.server.replies = [lambda body: embed(body, 7)]
        self.refused("40 dimensions, and its model now gives 7", "search", FILE, "docs", "x",
                     *other)
        self.index(*other, "--rebuild")
        self.assertEqual((self.report["passages"], len(self.embedded)), (3, 3))
        self.assertEqual(self.texts("three", *other)[0], "three.")

    def test_another_model_under_the_same_name_is_noticed(self):
        self.files(a="One.")
        self.index("docs")
        self.server.replies = [
            lambda body: embed({"input": [text[::-1] for text in body["input"]]})]
        problem = "built with another model of the same name"
        self.refused(problem, "search", FILE, "docs", "one")
        self.files(b="Two.")
        self.assertIn(problem, self.oa("index", FILE, "docs", "docs", status=1).err)
        self.assertEqual(self.index("docs", "--rebuild"), {"added": 1, "changed": 1})
        self.assertEqual(self.search("two")[0]["score"], 1)

    def test_requests_overlap_after_the_first(self):
        together = threading.Barrier(4, timeout=PATIENCE_S)

        def answer(body):
            if body["input"][0] not in ("Page 0.", SAMPLE):
                together.wait()
            return embed(body, 4)

        self.server.replies = [answer]
        self.files(long="".join(f"Page {n}.\f" for n in range(4 * 128 + 1)))
        self.index("docs")
        self.assertEqual((self.report["embedded"], len(set(self.embedded))), (513, 513))
        self.assertEqual(self.report["input_tokens"], 514)

    def test_the_cache_answers_a_tenants_search_until_the_index_changes(self):
        def ask(*words):
            self.server.requests.clear()
            found = self.state({"question": "automobile"}, "--cache", *words)["found"]
            return [each["text"] for each in found], self.embedded

        self.files(a="Park the car.")
        self.index("docs")
        self.assertEqual(ask(), (["Park the car."], ["automobile"]))
        self.assertEqual((ask(), self.server.requests), ((["Park the car."], []), []))
        self.assertEqual(ask("--meta", "tenant=acme")[1], ["automobile"])
        self.files(a="Wash the car.")
        self.index()
        self.assertEqual(ask(), (["Wash the car."], ["automobile"]))


class OnPostgres(indexes.OnPostgres, OnEitherStore):
    pass


class Indexing(indexes.IndexTest):
    def test_an_index_that_was_never_built_says_what_to_run(self):
        advice = f'the index "docs" has not been built: run `oa index {FILE} docs PATH...`'
        self.refused(advice, "search", FILE, "docs", "car")
        self.assertFalse((self.folder / ".oa").exists())
        self.assertIn(advice, self.error({"question": "car"})["message"])
        self.refused("name its files", "index", FILE, "docs")
        self.refused("dcos: No such file", "index", FILE, "docs", "dcos")
        self.refused('"docs"', "index", FILE, "dcos", ".")
        self.assertEqual(self.server.requests, [])

    def test_it_goes_on_inside_a_file_after_a_kill(self):
        self.files(long="".join(f"Page {n}.\f" for n in range(130)))
        self.server.replies = [embed, embed, HANG, embed]
        process = self.start("index", FILE, "docs", "docs")
        wait_until(lambda: len(self.server.requests) == 3)
        self.refused("being updated already", "index", FILE, "docs", "docs")
        process.kill()
        process.wait()
        self.refused("has not been built to the end", "search", FILE, "docs", "page")
        self.index("docs")
        self.assertEqual(self.embedded, ["Page 128.", "Page 129."])
        self.assertEqual(self.report["passages"], 130)

    def test_a_bad_file_fails_alone(self):
        self.files(a="Fine.", b="Poison.", c="Also fine.", empty="")
        self.write("docs/.git/config", "Hidden.")
        (self.folder / "docs/broken.pdf").write_bytes(b"%PDF-1.4\n\0\1\2")
        self.server.replies = [lambda body: failure(400, "too long") if "Poison." in body["input"]
                               else embed(body)]
        self.assertEqual(self.index("docs", status=1), {"added": 2, "skipped": 1, "failed": 2})
        self.assertEqual([each["source"] for each in self.report["problems"]],
                         ["docs/broken.pdf", "docs/empty.txt", "docs/b.txt"])
        self.assertEqual(sorted(self.texts("fine")), ["Also fine.", "Fine."])

    def test_scanned_pages_are_named_and_the_others_are_indexed(self):
        (self.folder / "a.pdf").write_bytes(pdf("One", SCAN))
        self.assertEqual((self.index("a.pdf"), self.embedded), ({"added": 1}, ["One"]))
        self.assertIn("scan, on page 2", self.report["problems"][0]["problem"])

    def test_one_file_does_not_rebuild_the_index_of_another_unasked(self):
        self.files(a="One.")
        self.index("docs")
        shutil.copy(self.folder / FILE, self.folder / "other.yaml")
        self.oa("index", "other.yaml", "docs")  # the same settings share it
        self.server.requests.clear()
        large = "--override", "models.m.model=large"
        self.refused("other.yaml, with another model", "index", FILE, "docs", *large)
        self.write("sub/b.txt", "Two.")
        shutil.copy(self.folder / FILE, self.folder / "sub")
        self.refused("another name", "index", f"sub/{FILE}", "docs", "sub/b.txt")
        self.assertEqual(self.server.requests, [])
        self.assertEqual(self.index(*large, "--rebuild"), {"changed": 1})

    def test_a_model_that_refuses_everything_ends_the_update(self):
        self.files(a="One.", b="Two.", c="Three.")
        self.server.replies = [failure(400, "unknown parameter")]
        self.assertIn("unknown parameter", self.oa("index", FILE, "docs", "docs", status=1).err)
        self.assertEqual(len(self.server.requests), 2)

    def test_the_folder_can_move_and_indexes_can_be_included(self):
        self.write("old/common.yaml", "indexes: {words: {}}")
        self.write(f"old/{FILE}", "include: common.yaml\nentry: a\nnodes: {a: {set: {}}}")
        self.write("old/docs/a.txt", "One.")
        self.oa("index", f"old/{FILE}", "words", "old/docs")
        shutil.move(self.folder / "old", self.folder / "new")
        self.assertIn("0 added, 0 changed, 1 unchanged, 0 removed",
                      self.oa("index", f"new/{FILE}", "words", "new/docs").out)
        self.assertEqual(self.oa("search", f"new/{FILE}", "words", "one").out,
                         "1.000  docs/a.txt\n       One.\n")

    def test_mistakes_are_refused_when_the_file_loads(self):
        for old, new, message in [("index: docs", "index: doc", '"docs"'),
                                  ("top_k: 3", "top_k: 0", "top_k must be from 1 to 1000"),
                                  ("plain: {}", "plain: {chunk: {size: 9, overlap: 9}}", "overlap"),
                                  ("{model: m}", "{model: n}", 'model "n"')]:
            self.pipeline(SEARCHING.replace(old, new))
            self.refused(message, "check", FILE)


class Searching(indexes.IndexTest):
    def setUp(self):
        super().setUp()
        self.files(a="A secretive refund.", b="Park the car.")
        self.index("docs")

    def test_a_search_is_on_record_without_vectors_and_replays_without_the_index(self):
        asked = {"question": "reimbursement"}
        result = self.run_file(asked, "--record", "calls.jsonl").json
        self.assertEqual(result["state"]["found"][0]["source"], "docs/a.txt")
        self.assertEqual(result["usage"]["cost"], 0.002)  # the query and the sample
        kept = "".join(stored.texts(self.folder / ".oa/store.db", "SELECT data FROM oa_records"))
        self.assertIn('"kind":"search"', kept)
        self.assertNotIn("123456", kept + (self.folder / "calls.jsonl").read_text())
        self.assertIn("search docs", self.oa("show", result["run_id"]).out)
        self.server.requests.clear()
        self.assertEqual(self.state(asked, "--replay", "calls.jsonl", "--store", "none"),
                         result["state"])
        dry = self.run_file(asked, "--dry-run").json
        self.assertEqual((dry["body"]["input"], self.server.requests), (["reimbursement"], []))

    def test_a_reranker_orders_the_results_and_no_text_reaches_a_backend(self):
        otel, langfuse = self.enterContext(Collector()), self.enterContext(Collector())
        self.env.update(otel.as_otel(), **langfuse.as_langfuse())
        reranking = "--override", "indexes.docs.rerank=r"
        found = self.state({"question": "secretive"}, *reranking)["found"]
        self.assertEqual([(each["source"], each["score"]) for each in found],
                         [("docs/a.txt", 1), ("docs/b.txt", 0)])
        self.server.replies = [failure(400, "cannot embed 'a secretive question about refunds'")]
        self.error({"question": "a secretive question about refunds"})
        self.assertIn("openarmature.rerank.complete", [span["name"] for span in otel.spans])
        self.assertNotIn(b"secretive", otel.bytes + langfuse.bytes)

    def test_an_agent_searches_with_a_tool_and_cannot_go_on_without_the_index(self):
        chat = self.enterContext(ModelServer(calls(("look", {"query": "automobile"})), "Outside."))
        self.pipeline(f"""
            state: {{answer: {{type: string, default: ""}}}}
            models:
              m: {{base_url: "${{URL}}", model: small}}
              chat: {{base_url: "{chat.url}", model: chat}}
            indexes: {{docs: {{model: m}}, plain: {{}}}}
            tools: {{look: {{description: The handbook., search: docs, top_k: 1}}}}
            entry: a
            nodes: {{a: {{agent: {{model: chat, user: Where, tools: [look], into: answer}}}}}}
        """)
        self.assertEqual(self.state(), {"answer": "Outside."})
        self.assertEqual(json.loads(chat.bodies[1]["messages"][-1]["content"]), [
            {"text": "Park the car.", "source": "docs/b.txt", "page": None, "score": 0.5}])
        chat.replies = [calls(("look", {"query": "car"})), "I guess."]
        self.assertIn("run `oa index", self.error({}, "--override", "tools.look.search=plain")
                      ["message"])

    def test_a_server_sees_what_another_process_indexes(self):
        served = self.serve()

        def found():
            reply = served.post("/runs", {"input": {"question": "automobile"}}).json
            return [each["text"] for each in reply["state"]["found"]]

        self.assertEqual(found(), ["Park the car.", "A secretive refund."])
        self.files(b="Open at nine.", c="Car.")
        self.index()
        self.assertEqual(sorted(found()), ["A secretive refund.", "Open at nine."])
        self.index("docs")
        self.assertEqual(found()[0], "Car.")
