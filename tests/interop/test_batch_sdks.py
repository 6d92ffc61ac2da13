"""One batch goes through `oa` and through its vendor's SDK, each to a server on loopback. Both must
make the same requests, and the SDK must understand the answers that our tests rely on."""
import json
import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "cli"))
from servers import failure  # noqa: E402
from test_provider_batch import Waves  # noqa: E402
from vendors import VENDORS, parse_form  # noqa: E402

KEY = "made-up-key"


def describe(request, api):
    body = request.body
    if "multipart" in request.headers.get("Content-Type", ""):
        form = parse_form(request)
        body = {name: part.get_payload() for name, part in form.items()}
        body["file"] = [form["file"].get_filename(), form["file"].get_content_type(),
                        json.loads(body["file"])]
    elif body:
        body = json.loads(body)
    keys = [request.headers[name] for name in ("Authorization", "x-api-key", "x-goog-api-key")]
    if api == "anthropic" and keys[0]:
        # The SDK sends a bearer token, and we the header that the specification's mapping names.
        keys[:2] = None, keys[0].removeprefix("Bearer ")
    return json.dumps([request.path, keys, body or None], sort_keys=True)


class BatchSdks(Waves):
    def test_the_requests_are_the_sdks(self):
        self.env["KEY"] = KEY
        for kind in VENDORS:
            with self.subTest(kind.api):
                ours = self.prepare(kind(), rows="a")
                # The answer to the submission is lost, so that the listing is asked for too.
                lost = iter([failure(502)])
                ours.after = lambda request: ours.waves and next(lost, None)
                self.batch("--override", "models.main.api_key_env=KEY")
                sent = b"".join(request.body for request in ours.requests).decode()
                call = re.search("([0-9a-f]{16})-[0-9a-f]{32}", sent)
                theirs = self.enterContext(kind())
                job = {"api": kind.api, "url": theirs.url, "key": KEY, "token": call[1],
                       "id": call[0], "path": getattr(kind, "path", None),
                       "body": ours.waves[0][0].body}
                done = subprocess.run(
                    ["node", HERE / "batch_sdks.js"], input=json.dumps(job), text=True, check=True,
                    stdout=subprocess.PIPE, timeout=120,
                    env={"PATH": os.environ["PATH"], "METADATA_SERVER_DETECTION": "none",
                         "NODE_PATH": str(Path(os.environ["OA_PEERS"], "sdks/node_modules"))})
                self.assertEqual(json.loads(done.stdout), [call[0]])
                self.assertEqual({describe(request, kind.api) for request in ours.requests},
                                 {describe(request, kind.api) for request in theirs.requests})
