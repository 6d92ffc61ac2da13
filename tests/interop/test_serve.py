"""The official `openai` client of npm holds conversations with `oa serve`, and promtool reads its
metrics."""
import json
import os
import re
import subprocess
import tempfile
import unittest
import urllib.request
from pathlib import Path

import llama

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/chat/pipeline.yaml"
OA = Path(os.environ["OA_BUILD"], "oa").resolve()
TOKEN = "a-token"
HELLO, MORE = "Hello! How can I help?", "Is there anything else?"

# `ask` has the client's own helper put a stream together, which checks each chunk as it does.
PRELUDE = """
    const OpenAI = require("openai");
    const client = new OpenAI({baseURL: process.env.URL + "/v1", apiKey: process.env.TOKEN});
    const user = content => ({role: "user", content});
    const ask = (stream, messages, options) => stream
        ? client.chat.completions.stream(
              {model: "any", messages, stream_options: {include_usage: true}}, options
          ).finalChatCompletion()
        : client.chat.completions.create({model: "any", messages}, options);
    const refusal = call => call.then(() => null, e => [e.constructor.name, e.status, e.code]);
    const converse = async stream => {
        const messages = [{role: "system", content: "Be kind."}], replies = [];
        for (const text of ["Hi", "Thanks"]) {
            messages.push(user(text));
            replies.push(await ask(stream, messages));
            messages.push(replies.at(-1).choices[0].message);
        }
        return replies;
    };
"""


def text_of(completion):
    return completion["choices"][0]["message"]["content"]


class OfficialClient(unittest.TestCase):
    def serve(self, pipeline=EXAMPLE, **variables):
        server = self.enterContext(subprocess.Popen(
            [OA, "serve", pipeline, "--port", "0"],
            cwd=self.enterContext(tempfile.TemporaryDirectory()), stderr=subprocess.PIPE, text=True,
            env={"OA_SERVE_TOKEN": TOKEN, **variables}))
        self.addCleanup(server.terminate)
        self.url = re.search(r"http://.*", server.stderr.readline())[0]

    def node(self, script):
        """Gives what the script returns."""
        program = "(async () => {%s})().then(x => console.log(JSON.stringify(x)))" % script
        run = subprocess.run(
            ["node", "-e", PRELUDE + program],
            env={"PATH": os.environ["PATH"], "URL": self.url, "TOKEN": TOKEN,
                 "NODE_PATH": str(Path(os.environ["OA_PEERS"], "node/node_modules"))},
            capture_output=True, text=True, timeout=300)
        self.assertEqual(run.returncode, 0, run.stderr)
        return json.loads(run.stdout)

    def test_a_conversation_streamed_and_not(self):
        self.serve()
        whole, streamed = self.node("return [await converse(false), await converse(true)]")
        for replies in (whole, streamed):
            self.assertEqual([text_of(reply) for reply in replies], [HELLO, MORE])
        self.assertEqual([reply["usage"] for reply in streamed],
                         [reply["usage"] for reply in whole])

    def test_promtool_finds_no_fault_in_the_metrics(self):
        self.serve()
        self.node("return [await converse(true), await refusal(ask(false, []))]")
        request = urllib.request.Request(f"{self.url}/metrics",
                                         headers={"Authorization": f"Bearer {TOKEN}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            metrics = reply.read()
        self.assertIn(b'route="/v1/chat/completions",status="400"', metrics)
        promtool = Path(os.environ["OA_PEERS"], "prometheus/usr/bin/promtool")
        for text, status in ((metrics, 0), (metrics + b"two words 1\n", 1)):
            run = subprocess.run([promtool, "check", "metrics"], input=text, capture_output=True)
            self.assertEqual(run.returncode, status, run.stderr)

    def test_tokens_and_models(self):
        self.serve()
        models, pieces = self.node("""
            const models = (await client.models.list()).data.map(model => model.id), pieces = [];
            for await (const chunk of await client.chat.completions.create(
                    {model: models[0], messages: [user("Hi")], stream: true}))
                pieces.push(chunk.choices[0].delta.content ?? "");
            return [models, pieces.filter(Boolean)];
        """)
        self.assertEqual((models, pieces),
                         (["support"], ["Hello! ", "How ", "can ", "I ", "help?"]))

    def test_a_session_that_pauses(self):
        self.serve()
        for stream in ("false", "true"):
            status, refused, after = self.node("""
                const stream = %s, session = {headers: {"X-Session-Id": `s-${stream}`}};
                const {oa} = await ask(stream, [user("A refund, please")], session);
                const refused = await refusal(ask(stream, [user("Well?")], session));
                await client.post(`${process.env.URL}/runs/${oa.run_id}/signal`,
                                  {body: {approved: true}});
                return [oa.status, refused, await ask(stream, [user("Thanks")], session)];
            """ % stream)
            self.assertEqual((status, refused, text_of(after)),
                             ("suspended", ["ConflictError", 409, "session_paused"], MORE))

    def test_errors_become_the_clients_own(self):
        self.serve()
        self.assertEqual(self.node("""
            return [await refusal(ask(true, [{role: "robot", content: "Hi"}])),
                    await refusal(client.withOptions({apiKey: "wrong"}).models.list())];
        """), [["BadRequestError", 400, "chat_message_shape_invalid"],
               ["AuthenticationError", 401, "unauthorized"]])

    def test_in_front_of_a_real_model(self):
        pipeline = Path(self.enterContext(tempfile.TemporaryDirectory()), "chat.yaml")
        pipeline.write_text(EXAMPLE.read_text().replace(
            "replies: replies.yaml", "config: {max_tokens: 12, temperature: 0}"))
        self.serve(pipeline, OPENAI_BASE_URL=self.enterContext(llama.serve()), MODEL="tiny-chat")
        whole, streamed = self.node("return [await converse(false), await converse(true)]")
        self.assertTrue(all(map(text_of, whole)))
        self.assertEqual(list(map(text_of, streamed)), list(map(text_of, whole)))
