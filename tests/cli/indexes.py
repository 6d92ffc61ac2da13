"""What the tests of indexes share: a pipeline that searches, and a server that embeds."""
import json
import zlib

import serving
from cluster_support import is_built_with, shared_postgres
from servers import Response
from support import FILE

SAMPLE = "Is this still the same model?"
SYNONYMS = {"automobile": "car", "reimbursement": "refund"}
SEARCHING = """
    state:
      question: {type: string, default: ""}
      fact: {type: string, default: ""}
      found: {type: list, default: []}
    models:
      m: {base_url: "${URL}", model: small, price: {input: 1000}, retry: {max_attempts: 1}}
      r: {api: scripted}
    indexes: {docs: {model: m}, plain: {}}
    entry: find
    nodes:
      find: {search: {index: docs, query: "{{ question }}", top_k: 3, into: found}}
"""
REMEMBERING = SEARCHING.replace("into: found}}", """into: found}, next: note}
      note: {remember: {index: docs, text: "{{ fact }}"}}""")


def embed(body, dimensions=40):
    """Texts are near if they share words, or their synonyms. No real vector has 0.123456."""
    def vector(text):
        numbers = [0.123456] + [0] * (dimensions - 1)
        for word in text.lower().replace(".", "").split():
            numbers[1 + zlib.crc32(SYNONYMS.get(word, word).encode()) % (dimensions - 1)] += 1
        return numbers

    data = [{"index": i, "embedding": vector(text)} for i, text in enumerate(body["input"])]
    return Response(200, json.dumps({"data": data, "usage": {"prompt_tokens": len(data)}}).encode())


class IndexTest(serving.ServeTest):
    def setUp(self):
        super().setUp()
        self.server = self.model(embed)
        self.pipeline(SEARCHING)

    def files(self, **texts):
        for name, text in texts.items():
            self.write(f"docs/{name}.txt", text)

    def index(self, *words, name="docs", status=0):
        """Gives the counts of files that are not 0."""
        self.server.requests.clear()
        self.report = self.oa("index", FILE, name, *words, "--json", status=status).json
        kinds = "added", "changed", "unchanged", "removed", "skipped", "failed"
        return {kind: self.report[kind] for kind in kinds if self.report[kind]}

    @property
    def embedded(self):
        return [text for body in self.server.bodies for text in body["input"] if text != SAMPLE]

    def search(self, query, *words, name="docs"):
        return self.oa("search", FILE, name, "--json", *words, "--", query).lines

    def texts(self, query, *words, name="docs"):
        return [result["text"] for result in self.search(query, *words, name=name)]


class OnPostgres:
    def setUp(self):
        super().setUp()
        if not is_built_with("POSTGRES"):
            self.skipTest("not in this build")
        self.env["OA_STORE"] = shared_postgres().new_database()
