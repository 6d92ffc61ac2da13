"""What --queue accepts, and how it refuses the rest without showing a password."""
import subprocess
import unittest

import cluster_support
import support
from cluster_support import NatsServer
from support import FILE

COMMANDS = (("worker", FILE), ("batch", FILE, "rows.csv", "--output", "out.jsonl"))


class Connections(cluster_support.ClusterTest):
    def setUp(self):
        super().setUp()
        self.rows(1)

    def both_refuse(self, message, queue, store=None):
        for command in COMMANDS:
            with self.subTest(command=command[0], queue=queue):
                said = self.refused(message, *command, "--queue", queue,
                                    "--store", store or self.store).err
                for secret in ("hunter2", *self.secrets):
                    self.assertNotIn(secret, said)
                self.assertFalse((self.folder / "out.jsonl").exists())

    def runs_through(self, queue):
        self.worker(queue=queue)
        self.ends(self.batch(queue=queue))
        self.assert_all_done(1)

    def test_a_malformed_url(self):
        for url in (self.nats.address, self.store, "nats://127.0.0.1:hunter2"):
            self.both_refuse("--queue must be nats://HOST:PORT", url)

    def test_wrong_credentials(self):
        for user in ("", "oa:hunter2@", "hunter2@", "oa:a@b/hunter2@"):
            self.both_refuse("Authentication", f"nats://{user}{self.nats.address}")
        self.both_refuse("password authentication failed", self.nats.url,
                         self.store.replace(self.postgres.password, "hunter2"))

    def test_a_server_that_is_down(self):
        self.nats.stop()
        self.both_refuse("cannot connect to the NATS server", self.nats.url)

    def test_a_server_without_jetstream(self):
        self.both_refuse("with -js", self.enterContext(NatsServer(jetstream=False)).url)

    def test_no_store(self):
        self.both_refuse("needs", self.nats.url, "none")

    def test_a_lease_out_of_range(self):
        for seconds, message in (("0", "from 1"), ("30s", "in digits"), ("86401", "at most")):
            self.assertIn(message, self.ends(self.batch("--lease", seconds), 2))

    def test_credentials_may_come_from_variables(self):
        self.env.update(NATS_USER="oa", NATS_PASSWORD=self.nats.password)
        self.runs_through(f"nats://{self.nats.address}")

    def test_credentials_that_are_revoked_end_both_commands(self):
        call = self.hold("first 1")
        worker, batch = self.worker(), self.batch()
        call.wait()
        self.nats.password = "another"
        self.nats.restart()
        for daemon in (batch, worker):
            self.assertIn("closed the connection for good", self.ends(daemon, 1))

    def test_tls_is_required_and_verified(self):
        self.both_refuse("Secure Connection", self.nats.url.replace("nats:", "tls:"))
        key, certificate = self.folder / "key.pem", self.folder / "certificate.pem"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", key,
                        "-out", certificate, "-subj", "/CN=127.0.0.1",
                        "-addext", "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True)
        server = self.enterContext(
            NatsServer("--tls", f"--tlscert={certificate}", f"--tlskey={key}"))
        url = server.url.replace("nats:", "tls:")
        self.both_refuse("SSL", url)
        self.env["SSL_CERT_FILE"] = str(certificate)
        # libnats 3.4 reads a TLS connection without its lock, which ThreadSanitizer can report
        # inside OpenSSL as the connection closes.
        self.write("tsan.supp", "race:libssl.so\nrace:libcrypto.so\n")
        self.env["TSAN_OPTIONS"] = f"halt_on_error=1 suppressions={self.folder}/tsan.supp"
        self.runs_through(url)


@unittest.skipIf(cluster_support.is_built_with("NATS"), "this build has NATS")
class WithoutNats(support.CliTest):
    def test_queue_is_refused_before_any_work(self):
        for command in COMMANDS:
            self.refused("--queue: this build has no NATS support",
                         *command, "--queue", "nats://127.0.0.1:1")
        self.assertEqual(list(self.folder.iterdir()), [])
