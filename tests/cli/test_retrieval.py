"""The `embed` and `rerank` nodes, and the example that searches an index."""
import json

import support
from servers import Collector, ModelServer, Response, failure

RAG = support.ROOT / "examples/rag"


def reply(body):
    return Response(200, json.dumps(body).encode())


def lengths(request):
    """Embeds each text as its length."""
    data = [{"index": i, "embedding": [len(text)]} for i, text in enumerate(request["input"])]
    return reply({"data": data, "usage": {"prompt_tokens": len(data)}})


class Nodes(support.CliTest):
    def serve(self, *replies):
        server = self.enterContext(ModelServer(*replies))
        self.env["URL"] = server.url
        return server

    def node(self, node, model="api: scripted"):
        self.pipeline(f"""
            state:
              texts: {{type: any, default: [a, bb, ccc]}}
              k: {{type: any, default: 2}}
              out: {{type: any, default: null}}
            models: {{m: {{base_url: "${{URL:-}}", model: small, {model}}}}}
            entry: a
            nodes: {{a: {{{node}}}}}
        """)

    def embed(self, keys="", **model):
        self.node(f'embed: {{model: m, input: "{{{{ texts }}}}", into: out, {keys}}}', **model)

    def rerank(self, keys="", **model):
        self.node('rerank: {model: m, query: "{{ texts[1] }}", documents: "{{ texts }}", '
                  f"into: out, {keys}}}", **model)

    def test_embeddings_are_split_by_tokens_and_halved_if_the_server_counts_more(self):
        def at_most(most):
            refusal = failure(400, code="max_tokens_per_request")
            return lambda request: refusal if len(request["input"]) > most else lengths(request)

        texts = ["x" * (24000 - i % 4) for i in range(60)]
        for most, sizes in [(60, [50, 10]), (30, [50, 25, 25, 10])]:
            server = self.serve(at_most(most))
            self.embed(model="")
            self.assertEqual(self.state({"texts": texts})["out"], [[len(text)] for text in texts])
            self.assertEqual([len(body["input"]) for body in server.bodies], sizes)

    def test_embed_chunks_retries_and_counts_its_cost(self):
        server = self.serve(lengths, failure(503), lengths)
        self.embed("config: {input_type: query}",
                   model='chunk_size: 2, query_prefix: "q: ", config: {dimensions: 1}, '
                         "retry: {backoff_s: 0}, price: {input: 500000}")
        result = self.run_file().json
        self.assertEqual(result["state"]["out"], [[4], [5], [6]])
        self.assertEqual(result["usage"], {"input_tokens": 3, "output_tokens": 0, "cost": 1.5})
        self.assertEqual([body["input"] for body in server.bodies],
                         [["q: a", "q: bb"], ["q: ccc"], ["q: ccc"]])
        self.assertEqual(server.bodies[0]["dimensions"], 1)

    def test_tei_gets_its_named_prompt(self):
        server = self.serve(reply([[1], [2], [3]]))
        self.embed("config: {input_type: document}",
                   model="api: tei, prompt_names: {document: passage}")
        self.assertEqual(self.state()["out"], [[1], [2], [3]])
        self.assertEqual(server.bodies, [{"inputs": ["a", "bb", "ccc"], "prompt_name": "passage"}])

    def test_rerank_gives_the_documents_that_the_server_does_not_echo(self):
        server = self.serve(reply({"results": [{"index": 0, "relevance_score": 0.1},
                                               {"index": 2, "relevance_score": 0.9}]}))
        self.rerank('top_k: "{{ k }}"', model="api: cohere")
        self.assertEqual(self.state()["out"],
                         [{"index": 2, "relevance_score": 0.9, "document": "ccc"},
                          {"index": 0, "relevance_score": 0.1, "document": "a"}])
        self.assertEqual(server.bodies, [{"model": "small", "query": "bb", "top_n": 2,
                                          "documents": ["a", "bb", "ccc"]}])

    def test_an_empty_list_calls_nothing(self):
        server = self.serve(failure(500))
        self.embed(model="api: jina")
        self.assertEqual(self.state({"texts": []})["out"], [])
        self.node('rerank: {model: m, query: q, documents: "{{ texts }}", into: out}', "api: jina")
        self.assertEqual(self.state({"texts": []})["out"], [])
        self.assertEqual(server.bodies, [])

    def test_state_of_the_wrong_shape_fails_the_node(self):
        self.embed()
        self.assertIn("gave the type string, not list", self.error({"texts": "a"})["message"])
        self.assertIn("input[1]: expected a string", self.error({"texts": ["a", 2]})["message"])
        self.rerank('top_k: "{{ k }}"')
        self.assertIn("top_k must be 1 or more", self.error({"k": 0})["message"])

    def test_mistakes_are_refused_when_the_file_loads(self):
        self.serve(failure(500))
        self.rerank("top_k: 0")
        self.refused("top_k must be 1 or more", "check", support.FILE)
        self.rerank(model="api: openai")
        self.refused("a rerank model's api is tei, jina", "check", support.FILE)
        self.node("embed: {model: m, input: texts}")
        self.refused('a template such as "{{ texts }}"', "check", support.FILE)
        self.node("embed: {model: m}")
        self.refused('"input"', "check", support.FILE)


class Example(support.CliTest):
    def setUp(self):
        super().setUp()
        self.oa("index", RAG / "pipeline.yaml", "handbook", RAG / "handbook")

    def ask(self, question=None):
        given = json.loads((RAG / "question.json").read_text())
        given["question"] = question or given["question"]
        return self.oa("run", RAG / "pipeline.yaml", "--input", json.dumps(given)).json["state"]

    def test_each_question_finds_its_own_passage(self):
        state = self.ask()
        self.assertEqual(state["answer"], "You can get a refund within 30 days of delivery.")
        self.assertEqual(len(state["sources"]), 2)
        self.assertIn("refund within 30 days", state["sources"][0]["text"])
        self.assertEqual(state["sources"][0]["source"], "handbook/orders.md")
        self.assertIn("five years", self.ask("How long is the warranty on a frame?")["answer"])
        self.assertEqual(self.ask("Do you sell helmets?")["answer"], "The passages do not say.")

    def test_its_calls_are_traced_without_their_text(self):
        otel, langfuse = self.enterContext(Collector()), self.enterContext(Collector())
        self.env.update(otel.as_otel(), **langfuse.as_langfuse())
        self.ask()
        names = [span["name"] for span in otel.spans]
        self.assertEqual(names.count("openarmature.embedding.complete"), 1)
        self.assertEqual(names.count("openarmature.rerank.complete"), 1)
        types = {span["attributes"].get("langfuse.observation.type") for span in langfuse.spans}
        self.assertLessEqual({"embedding", "retriever"}, types)
        self.assertNotIn(b"refund", otel.bytes + langfuse.bytes)
