"""Embeddings and rerank against a real llama-server, with the wires that it speaks."""
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import llama

TEXTS = ["the cat sat", "a dog barked twice", "café ☕", "rain", "the cat sat down"]
TOO_LONG = "word " * 900
RAG = Path(__file__).resolve().parents[2] / "examples/rag"


def setUpModule():
    global EMBED_URL, RERANK_URL
    EMBED_URL = unittest.enterModuleContext(llama.serve("--embeddings", "--pooling", "mean"))
    RERANK_URL = unittest.enterModuleContext(llama.serve("--rerank", model="tiny-rerank"))


def output_of(program, *arguments, env=None):
    command = [Path(os.environ["OA_BUILD"], program), *arguments]
    return json.loads(subprocess.run(command, check=True, timeout=120, env=env,
                                     stdout=subprocess.PIPE).stdout)


def embed(**job):
    job = {"api": "openai", "base_url": EMBED_URL, "input": TEXTS, **job}
    return output_of("tests/interop/interop_retrieve", json.dumps(job))


def rerank(**job):
    job = {"api": "jina", "base_url": RERANK_URL, "query": "cat", "documents": TEXTS, **job}
    return output_of("tests/interop/interop_retrieve", json.dumps(job))


class Embed(unittest.TestCase):
    def assert_same_vectors(self, left, right):
        for one, other in zip(left, right, strict=True):
            self.assertLess(max(abs(a - b) for a, b in zip(one, other, strict=True)), 1e-3)

    def test_each_text_gets_its_own_vector_in_order(self):
        response = embed()
        self.assertEqual(len(set(map(tuple, response["vectors"]))), len(TEXTS))
        self.assertEqual(len(response["vectors"][0]), response["dimensions"])
        self.assertGreaterEqual(response["usage"]["input_tokens"], len(TEXTS))
        self.assert_same_vectors(embed(input=TEXTS[::-1])["vectors"], response["vectors"][::-1])

    def test_chunks_base64_and_the_jina_wire_change_nothing(self):
        plain = embed()
        chunked = embed(chunk_size=2)
        packed = embed(config={"encoding_format": "base64"})
        self.assertEqual(len(chunked["raw"]), 3)
        self.assertIsInstance(packed["raw"]["data"][0]["embedding"], str)
        for other in chunked, packed, embed(api="jina"):
            self.assert_same_vectors(other["vectors"], plain["vectors"])
            self.assertEqual(other["usage"], plain["usage"])

    def test_a_text_that_is_too_long_is_an_invalid_request_when_lenient(self):
        self.assertEqual(embed(input=[TOO_LONG]), {"error": "provider_unavailable"})
        self.assertEqual(embed(input=[TOO_LONG], lenient=True),
                         {"error": "provider_invalid_request"})


class Rerank(unittest.TestCase):
    def test_both_wires_rank_alike_whole_or_in_chunks(self):
        whole = rerank()
        order = [result["index"] for result in whole["results"]]
        scores = [result["relevance_score"] for result in whole["results"]]
        self.assertCountEqual(order, range(len(TEXTS)))
        self.assertEqual(scores, sorted(set(scores), reverse=True))
        self.assertGreater(whole["usage"]["input_tokens"], 0)
        for api in "jina", "tei":
            for chunk_size in 0, 2:
                with self.subTest(api=api, chunk_size=chunk_size):
                    results = rerank(api=api, chunk_size=chunk_size, top_k=3)["results"]
                    self.assertEqual([result["index"] for result in results], order[:3])

    def test_the_tei_wire_echoes_documents(self):
        results = rerank(api="tei", config={"return_documents": True})["results"]
        self.assertEqual({result["index"]: result["document"] for result in results},
                         dict(enumerate(TEXTS)))

    def test_what_cannot_succeed_is_an_invalid_request_when_lenient(self):
        for job in {"documents": [TOO_LONG]}, {"base_url": EMBED_URL}:
            self.assertEqual(rerank(**job, lenient=True), {"error": "provider_invalid_request"})


class Example(unittest.TestCase):
    def test_rag_runs_on_three_real_models(self):
        env = {"EMBED_API": "openai", "EMBED_URL": EMBED_URL, "EMBED_MODEL": "tiny",
               "RERANK_API": "jina", "RERANK_URL": RERANK_URL, "RERANK_MODEL": "tiny",
               "OPENAI_BASE_URL": self.enterContext(llama.serve("--seed", "7"))}
        env["OA_STORE"] = f"{self.enterContext(tempfile.TemporaryDirectory())}/store.db"
        report = output_of("oa", "index", RAG / "pipeline.yaml", "handbook", RAG / "handbook",
                           "--json", env=env)
        self.assertEqual((report["added"], report["embedded"]), (3, 6))
        result = output_of("oa", "run", RAG / "pipeline.yaml",
                           "--input", f"@{RAG / 'question.json'}", env=env)
        self.assertEqual([found["text"] in (RAG / found["source"]).read_text()
                          for found in result["state"]["sources"]], [True, True])
        self.assertGreater(result["usage"]["output_tokens"], 0)
