"""Azure, Bedrock and Vertex, and credentials that expire. Every address is on loopback, and every
key is made up. tests/interop/test_sdks.py compares the requests with those of the vendors' SDKs."""
import base64
import json
import struct
import subprocess
import time
import urllib.parse
import zlib

import support
from servers import Collector, Response, Server, completion, failure
from servers import aws_frame as frame, bedrock_chunk as chunk

CLAUDE = "api: anthropic, config: {max_tokens: 9}"
BEDROCK = f"cloud: bedrock, region: us-east-1, {CLAUDE}"
ONCE = "retry: {max_attempts: 1}"
CLAUDE_REPLY = {"content": [{"type": "text", "text": "hi"}], "stop_reason": "end_turn"}
GEMINI_REPLY = {"candidates": [{"content": {"parts": [{"text": "hi"}]}, "finishReason": "STOP"}]}


def reply(body, status=200, **headers):
    return Response(status, json.dumps(body).encode(), headers=headers)


def any_model(request):
    if "generateContent" in request.path:
        return reply(GEMINI_REPLY)
    return completion("hi") if "/completions" in request.path else reply(CLAUDE_REPLY)


def jwt(**claims):
    encoded = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return f"eyJhbGciOiJub25lIn0.{encoded}.c2ln"


def unpadded(text):
    return base64.urlsafe_b64decode(text + "==")


class Case(support.CliTest):
    def model(self, keys, answer=any_model, path="", node="", calls=1):
        """A file that makes `calls` calls, one after another."""
        self.server = self.enterContext(Server(answer))
        self.pipeline(f"""
            state: {{out: {{type: string, default: ""}}, n: {{type: int, default: 0}}}}
            models: {{m: {{base_url: "{self.server.url}{path}", model: small, {keys}}}}}
            entry: a0
            nodes:
        """, *(f"#\n  a{i}: {{llm: {{model: m, user: hi, into: out, {node}}}"
               + (f", next: a{i + 1}}}" if i + 1 < calls else "}") for i in range(calls)))

    def sent(self, header="Authorization"):
        return [request.headers[header] for request in self.server.requests]

    def failed(self):
        return json.dumps(self.error())


class Addresses(Case):
    def test_a_base_url_is_completed_from_wherever_it_stops(self):
        self.env["KEY"] = "made-up"
        vertex = "/v1/projects/p/locations/l/publishers/google"
        dated = "/openai/deployments/small/chat/completions?api-version=2024-10-21"
        for keys, path, expected in [
                ("cloud: azure", "/", "/openai/v1/chat/completions"),
                ("cloud: azure", "/openai/v1/", "/openai/v1/chat/completions"),
                ("cloud: azure, api_version: 2024-10-21", "/openai", dated),
                ("cloud: azure", "/openai/deployments/small?api-version=2024-10-21", dated),
                ("cloud: bedrock, region: r", "", "/openai/v1/chat/completions"),
                (f"cloud: bedrock-mantle, region: r, {CLAUDE}", "/anthropic",
                 "/anthropic/v1/messages"),
                ("cloud: vertex, api: gemini, project: p, region: l", "/v1",
                 vertex + "/models/small:generateContent"),
                ("cloud: vertex, api: gemini", vertex, vertex + "/models/small:generateContent"),
                ("api: gemini", vertex, vertex + "/models/small:generateContent")]:
            with self.subTest(keys):
                self.model(f"api_key_env: KEY, {keys}", path=path)
                self.assertEqual(self.state()["out"], "hi")
                self.assertEqual(self.server.requests[0].path, expected)

    def test_check_names_each_mistake(self):
        for keys, path, message in [
                ("", "/v1/chat/completions/", "ends in /chat/completions"),
                (CLAUDE, "/v1/messages", "ends in /v1/messages"),
                ("api: gemini", "/v1beta/models/m:generateContent", "before /models"),
                ("api_key: sk-pasted", "", '"api_key_env"'),
                ("api_key_command: []", "", "api_key_command"),
                ("cloud: aws", "", "a cloud is azure, bedrock"),
                ("region: r", "", '"region" needs a cloud'),
                ("cloud: azure, project: p", "", 'takes no "project"'),
                ("cloud: vertex, project: p", "", "an api such as gemini"),
                ("cloud: vertex, api: gemini", "", "needs a project"),
                ("cloud: bedrock", "", "needs a region"),
                ("cloud: bedrock, region: US East", "", "a region is made of")]:
            with self.subTest(keys):
                self.model(keys, path=path)
                self.assertNotIn("sk-pasted", self.refused(message, "check", support.FILE).err)

    def test_a_refusal_says_that_the_variable_is_not_set(self):
        self.model("api_key_env: MY_KEY", lambda request: failure(401))
        self.assertIn("the variable MY_KEY is not set", self.failed())
        self.model("api_key_env: AIzaPasted", lambda request: failure(401))
        self.assertNotIn("Pasted", self.failed())

    def test_no_key_follows_a_redirect_to_another_server(self):
        other = self.enterContext(Server(any_model))
        self.model("cloud: azure, api_key_command: [echo, made-up]",
                   lambda request: Response(307, headers={"Location": other.url + request.path}))
        self.assertIn("307", self.failed())
        self.assertEqual((self.sent("api-key"), other.requests), (["made-up"], []))


class Command(Case):
    def command(self, script, keys="", **rest):
        """The script has $n, which counts its runs from 1."""
        self.write("runs", "")
        self.write("key.sh", f"#!/bin/sh\necho >> runs; n=$(wc -l < runs)\n{script}\n")
        self.model(f"api_key_command: [./key.sh], {keys}", **rest)

    def runs(self):
        return len((self.folder / "runs").read_text())

    def test_concurrent_calls_share_one_run_and_one_renewal(self):
        self.env["PREFIX"] = "key"
        self.command('echo "$PREFIX-$n"; echo "url: a second line"', answer=lambda request: (
            completion("hi") if request.headers["Authorization"] == "Bearer key-2"
            else failure(401)))
        self.write("rows.csv", "n\n" + "1\n" * 32)
        self.oa("batch", support.FILE, "rows.csv", "--output", "out.jsonl", "--concurrency", 16)
        self.assertEqual((self.runs(), self.sent().count("Bearer key-2")), (2, 32))

    def test_a_key_is_kept_until_it_expires(self):
        def aws(date):
            return json.dumps({"AccessKeyId": "id", "SecretAccessKey": "s", "Expiration": date})

        in_an_hour = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(time.time() + 3600))
        for output, runs in [
                ("plain", 1), (jwt(exp=time.time() + 3600), 1), (jwt(exp=time.time() - 1), 2),
                (json.dumps({"accessToken": jwt(exp=1)}), 2),
                ('{"access_token": "t", "expires_in": 0}', 2),
                ('{"access_token": "t", "expires_in": 60}', 1),
                (aws(in_an_hour + ".5Z"), 1), (aws(in_an_hour + "+02:00"), 2)]:
            with self.subTest(output):
                self.command(f"echo '{output}'", BEDROCK, calls=2)
                self.state()
                self.assertEqual(self.runs(), runs)

    def fail_to_renew(self, lifetime_s):
        """Gives the exit status of a run whose second call comes once the renewal is due."""
        def slowly(request):
            time.sleep(0 if len(self.server.requests) > 1 else lifetime_s / 2 + 0.1)
            return any_model(request)

        record = json.dumps({"access_token": "old", "expires_in": lifetime_s})
        self.command(f"[ $n = 1 ] && echo '{record}'", answer=slowly, calls=2)
        process = self.start("run", support.FILE)
        _, err = process.communicate(timeout=support.PATIENCE_S)
        self.assertIn("cannot get credentials from api_key_command", err)
        return process.returncode

    def test_a_key_serves_until_it_expires_if_its_renewal_fails(self):
        self.assertEqual((self.fail_to_renew(0), self.runs(), self.sent()), (1, 2, ["Bearer old"]))
        for lifetime_s in (8, 32, 128):
            began = time.monotonic()
            status = self.fail_to_renew(lifetime_s)
            if time.monotonic() - began < lifetime_s:  # or a busy machine let the key expire
                break
        self.assertEqual((status, self.runs(), self.sent()), (0, 2, ["Bearer old"] * 2))

    def test_the_same_key_is_not_sent_twice(self):
        self.command("echo same", answer=lambda request: failure(401))
        self.assertIn("api_key_command prints", self.failed())
        self.assertEqual((self.runs(), self.sent()), (2, ["Bearer same"]))

    def test_nothing_that_it_prints_is_repeated(self):
        secret = "marked-secret-1234"
        otel = self.enterContext(Collector())
        self.env.update(otel.as_otel(), SECRET=secret)
        for script, message in [
                ("echo $SECRET; echo $SECRET >&2; exit 3", "exited with status 3"),
                ("echo your key is $SECRET", "the key alone"), ("true", "the key alone"),
                ("echo '{\"key\": \"'$SECRET'\"}'", "has no access_token"),
                ("yes $SECRET", "more than 1048576 bytes"), ("echo $SECRET-$n", "401")]:
            with self.subTest(script):
                self.command(script, answer=lambda request: failure(
                    401, "bad: " + request.headers["Authorization"]))
                result = self.run_file(status=1)
                self.assertIn(message, result.out)
                self.assertIn("provider_authentication", result.out)
                stored = b"".join(file.read_bytes() for file in self.folder.glob(".oa/*")
                                  if file.is_file())
                self.assertNotIn(secret.encode(),
                                 (result.out + result.err).encode() + stored + otel.bytes)


class Bedrock(Case):
    def test_where_keys_come_from(self):
        self.env["HOME"] = str(self.folder)
        self.write(".aws/credentials", "\ufeff[default]\r\nAWS_ACCESS_KEY_ID = home # mine\r\n"
                                       "aws_secret_access_key=a/b+c=\r\n")
        self.write(".aws/config", """
            [profile work]
            ; aws_access_key_id = old
            aws_access_key_id = work
            aws_secret_access_key = s
            aws_session_token = token==
        """)
        variables = {"AWS_ACCESS_KEY_ID": "variable", "AWS_SECRET_ACCESS_KEY": "s"}
        plain = self.env
        for env, keys, expected, token in [
                ({}, "", "=home/", None), ({"AWS_PROFILE": "work"}, "", "=work/", "token=="),
                (variables, "", "=variable/", None),
                (variables, "profile: work", "=work/", "token=="),
                ({**variables, "AWS_BEARER_TOKEN_BEDROCK": "b"}, "", "Bearer b", None)]:
            with self.subTest(expected):
                self.env = {**plain, **env}
                self.model(f"{BEDROCK}, {keys}")
                self.state()
                self.assertIn(expected, self.sent()[0])
                self.assertEqual(self.sent("X-Amz-Security-Token"), [token])

    def test_other_logins_are_left_to_a_command(self):
        self.write("aws", "[role]\nrole_arn = a\naws_access_key_id = i\naws_secret_access_key = s")
        for keys in ("", "credentials_file: aws, profile: role"):
            self.model(f"{BEDROCK}, {keys}")
            self.oa("check", support.FILE)
            self.assertIn("[aws, configure, export-credentials]", self.failed())
            self.assertEqual(self.server.requests, [])

    def test_a_quoted_key_is_named_before_anything_is_sent(self):
        self.write("aws", '[default]\naws_access_key_id = "i"\naws_secret_access_key = s')
        self.model(f"{BEDROCK}, credentials_file: aws")
        self.assertIn("a key holds a quote", self.failed())

    def test_a_refusal_has_its_type_and_no_token(self):
        self.env.update(AWS_ACCESS_KEY_ID="id", AWS_SECRET_ACCESS_KEY="s",
                        AWS_SESSION_TOKEN="marked-session-token")
        self.model(BEDROCK, lambda request: reply(
            {"message": "expected " + request.headers["X-Amz-Security-Token"]}, 403,
            **{"x-amzn-ErrorType": "InvalidSignatureException:http://internal/"}))
        error = self.failed()
        self.assertIn("403 InvalidSignatureException", error)
        self.assertNotIn("marked", error)

    def test_a_stream_of_frames(self):
        self.env["AWS_BEARER_TOKEN_BEDROCK"] = "made-up"
        start = (chunk(type="message_start", message={"usage": {"input_tokens": 3}})
                 + frame(":event-type", "novel", {}) + chunk(metrics=1)
                 + chunk(type="content_block_start", index=0,
                         content_block={"type": "text", "text": ""})
                 + chunk(type="content_block_delta", index=0,
                         delta={"type": "text_delta", "text": "hé" * 40000}))
        end = (chunk(type="message_delta", delta={"stop_reason": "end_turn"},
                     usage={"output_tokens": 2}) + chunk(type="message_stop"))

        def stream(rest):
            answer = Response(200, start + rest, "application/vnd.amazon.eventstream")
            self.model(f"{BEDROCK}, {ONCE}", lambda request: answer, node="stream: true")

        stream(end)
        result = self.run_file().json
        self.assertEqual((result["state"]["out"], result["usage"]["output_tokens"]),
                         ("hé" * 40000, 2))
        huge = struct.pack(">II", 320 << 20, 0)
        for rest, expected in [
                (frame(":exception-type", "throttlingException", {}), "provider_rate_limit"),
                (frame(":exception-type", "validationException", {}), "provider_invalid_request"),
                (frame(":exception-type", "modelTimeoutException", {}), "provider_unavailable"),
                (end[:40], "ended before the reply did"), (end.replace(b"pad", b"bad"), "damaged"),
                (huge + struct.pack(">I", zlib.crc32(huge)), "provider_invalid_response")]:
            with self.subTest(expected):
                stream(rest)
                self.assertIn(expected, self.failed())


class Vertex(Case):
    @classmethod
    def setUpClass(cls):
        cls.key = subprocess.run(["openssl", "genrsa", "2048"], capture_output=True, text=True,
                                 check=True).stdout

    def account(self, answer, **changes):
        self.tokens = self.enterContext(Server(answer))
        self.write("account.json", json.dumps({
            "type": "service_account", "client_email": "robot@example.test", "private_key_id": "k1",
            "private_key": self.key, "token_uri": self.tokens.url + "/token", **changes}))
        self.model("cloud: vertex, api: gemini, project: p, credentials_file: account.json, "
                   f"{ONCE}", calls=2)

    def test_a_service_account_is_traded_for_a_token_until_that_expires(self):
        for lifetime_s, sent in [(3600, ["Bearer t1"] * 2), (0, ["Bearer t1", "Bearer t2"])]:
            self.account(lambda request: reply({"access_token": f"t{len(self.tokens.requests)}",
                                                "expires_in": lifetime_s}))
            self.state()
            self.assertEqual(self.sent(), sent)
        form = dict(urllib.parse.parse_qsl(self.tokens.requests[0].body.decode()))
        self.assertEqual(form["grant_type"], "urn:ietf:params:oauth:grant-type:jwt-bearer")
        header, claims, signature = form["assertion"].split(".")
        self.assertEqual(json.loads(unpadded(header)), {"alg": "RS256", "typ": "JWT", "kid": "k1"})
        said = json.loads(unpadded(claims))
        self.assertEqual(said, {
            "iss": "robot@example.test", "scope": "https://www.googleapis.com/auth/cloud-platform",
            "aud": self.tokens.url + "/token", "iat": said["iat"], "exp": said["iat"] + 3600})
        self.assertEqual(unpadded(signature), subprocess.check_output(
            ["openssl", "dgst", "-sha256", "-sign", self.write("key.pem", self.key)],
            input=f"{header}.{claims}".encode()))

    def test_each_failure_is_named(self):
        for answer, changes, message, category in [
                (reply({"error": "invalid_grant"}, 400), {}, "400 invalid_grant", "authentication"),
                (reply({}, 503), {}, "503", "unavailable"),
                (None, {"type": "authorized_user"}, "gcloud, auth", "authentication"),
                (None, {"token_uri": None}, "has no token_uri", "authentication"),
                (None, {"private_key": "marked"}, "RSA key", "authentication")]:
            with self.subTest(message):
                self.account(lambda request: answer, **changes)
                error = self.failed()
                self.assertIn(message, error)
                self.assertIn("provider_" + category, error)
                self.assertNotIn("marked", error)
