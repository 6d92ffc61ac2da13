"""The official `openai` client of npm, with its default retries, never has `oa serve` pay a refund
twice. It also checks the signature of a notice."""
import json
import tempfile
import unittest
from pathlib import Path

import test_serve

PIPELINE = """
state: {messages: {type: list, default: [], reducer: append}}
models: {m: {model: m, base_url: "${MODEL_URL}", retry: {max_attempts: 1}}}
tools:
  refund: {http: {method: POST, url: "${MODEL_URL}/refund"}, parameters: {type: object}}
entry: help
nodes:
  help: {agent: {model: m, tools: [refund], messages: "{{ messages }}", messages_into: messages}}
"""
# One server is the model, the refund tool and the receiver of notices. The model asks for a refund,
# and then answers through `afterwards`.
SCENE = """
    const {spawn} = require("child_process"), {once} = require("events");
    const secret = "whsec_" + require("crypto").randomBytes(32).toString("base64");
    const say = (to, message, finish_reason) => to.setHeader("Content-Type", "application/json")
        .end(JSON.stringify({choices: [{index: 0, finish_reason, message}]}));
    const done = to => say(to, {role: "assistant", content: "Refunded."}, "stop");
    const fail = to => to.writeHead(503).end("{}");
    let refunds = 0, tries = 0, outages = 0, afterwards = done, onNotice = () => {};
    const world = require("http").createServer(async (request, to) => {
        const body = await require("stream/consumers").text(request);
        if (request.url == "/notice") return onNotice([body, request.headers]), to.end();
        if (request.url == "/refund") return refunds++, to.end("paid");
        if (outages-- > 0) return fail(to);
        if (JSON.parse(body).messages.at(-1).role == "tool") return afterwards(to);
        say(to, {role: "assistant", content: null, tool_calls: [
            {id: "c", type: "function", function: {name: "refund", arguments: "{}"}}
        ]}, "tool_calls");
    }).listen(0, "127.0.0.1");
    await once(world, "listening");
    const MODEL_URL = `http://127.0.0.1:${world.address().port}`;
    let server, base;
    const serve = async () => {
        server = spawn(oa, ["serve", "refund.yaml", "--port=0", `--notify=${MODEL_URL}/notice`],
                       {cwd: folder, env: {MODEL_URL, OA_NOTIFY_SECRET: secret}});
        let log = "";
        base = await new Promise(found => server.stderr.on("data", text => {
            const match = /serving .* (http:\\S+)\\n/.exec(log += text);
            if (match) found(match[1]);
        }));
    };
    let ready = serve(), onTry = reply => reply;
    // Like a load balancer, it takes each try to the server that is up.
    const official = client.withOptions({fetch: async (url, init) => {
        await ready;
        const number = ++tries;
        return onTry(fetch(base + new URL(url).pathname, init), number);
    }});
    const crash = () => { server.kill("SIGKILL"); ready = once(server, "exit").then(serve); };
    const refund = options => official.chat.completions.create(
        {model: "any", messages: [user("A refund, please")]}, options
    ).then(reply => reply.choices[0].message.content, e => e.code);
    await ready;
    try { return [await (async () => {%s})(), tries, refunds]; }
    finally { server.kill("SIGKILL"); world.close(); world.closeAllConnections(); }
"""
OPTIONS_AND_ANSWERS = (("{}", "retry_refused"),
                       ('{headers: {"Idempotency-Key": "k"}}', "Refunded."))


class Retries(unittest.TestCase):
    url = "http://127.0.0.1"
    node = test_serve.OfficialClient.node

    def play(self, script):
        """Gives what the script returns, the client's tries, and the refunds."""
        folder = self.enterContext(tempfile.TemporaryDirectory())
        Path(folder, "refund.yaml").write_text(PIPELINE)
        names = json.dumps([str(test_serve.OA), folder])
        return self.node(f"const [oa, folder] = {names};" + SCENE % script)

    def test_a_failure_after_the_refund_is_not_retried(self):
        self.assertEqual(self.play("afterwards = fail; return refund()"),
                         ["provider_unavailable", 1, 1])

    def test_a_failure_before_it_is(self):
        self.assertEqual(self.play("outages = 2; return refund()"), ["Refunded.", 3, 1])

    def test_a_timeout(self):
        for options, expected in OPTIONS_AND_ANSWERS:
            answer, tries, refunds = self.play("""
                const retried = new Promise(go => onTry = (reply, n) => (n > 1 && go(), reply));
                const paid = new Promise(go => afterwards = to => {
                    go();
                    retried.then(() => done(to));
                });
                return refund({timeout: 1500, ...%s}).finally(() => paid);
            """ % options)
            self.assertEqual((answer, tries > 1, refunds), (expected, True, 1))

    def test_a_reply_that_is_lost(self):
        for options, answer in OPTIONS_AND_ANSWERS:
            self.assertEqual(self.play("""
                onTry = (reply, n) => n > 1 ? reply : reply.then(() => { throw Error("lost"); });
                return refund(%s);
            """ % options), [answer, 2, 1])

    def test_a_server_that_is_killed(self):
        for options, answer in OPTIONS_AND_ANSWERS:
            self.assertEqual(self.play("afterwards = () => { afterwards = done; crash(); };"
                                       f"return refund({options})"), [answer, 2, 1])

    def test_its_check_of_webhooks_accepts_a_notice_and_no_other(self):
        self.assertEqual(self.play("""
            const [body, headers] = await new Promise(go => { onNotice = go; refund(); });
            const check = text => official.webhooks.unwrap(text, headers, secret)
                .then(notice => notice.type, e => e.constructor.name);
            return [await check(body), await check(body + " ")];
        """)[0], ["run.completed", "InvalidWebhookSignatureError"])
