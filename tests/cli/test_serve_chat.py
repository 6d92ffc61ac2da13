"""OpenAI's routes, on the chat example."""
import agents
import documents
import servers
import serving
from serving import CHAT

HELLO, MORE = "Hello! How can I help?", "Is there anything else?"
PAUSE = 'I will ask a colleague.\n\nThis conversation is paused until the signal "refund" arrives.'


def assistant(text):
    return {"role": "assistant", "content": text}


class Chat(serving.ServeTest):
    def test_without_a_session_the_request_is_the_history(self):
        server = self.serve(CHAT)
        self.assertEqual([model["id"] for model in server.get("/v1/models").json["data"]],
                         ["support"])
        for stream in (False, True):
            self.assertEqual(server.chat("Hi", stream=stream).text, HELLO)
            self.assertEqual(server.chat("Hi", assistant(HELLO), "Eh", stream=stream).text, MORE)

    def test_a_session_takes_only_the_last_message(self):
        model = self.model("one", "two")
        server = self.serve(CHAT)
        server.chat("a", session="s")
        server.stop()
        self.assertEqual(self.serve(CHAT).chat("a", assistant("one"), "b", session="s").text, "two")
        self.assertEqual([message["content"] for message in model.bodies[1]["messages"][1:]],
                         ["a", "one", "b"])

    def test_a_stream_comes_in_pieces_and_ends_with_the_usage(self):
        server = self.serve(CHAT)
        reply = server.chat("Hi", stream=True, stream_options={"include_usage": True})
        *pieces, last, usage, done = [data for _, data in reply.events]
        self.assertEqual([piece["choices"][0]["delta"]["content"] for piece in pieces],
                         ["", "Hello! ", "How ", "can ", "I ", "help?"])
        self.assertEqual((last["choices"][0]["finish_reason"], done), ("stop", "[DONE]"))
        self.assertEqual(usage["usage"], server.chat("Hi").json["usage"])

    def test_an_incomplete_reply_keeps_its_finish_reason(self):
        server = self.serve_text("""
            state: {messages: {type: list, default: [], reducer: append}}
            models: {m: {replies: [{when: {contains: long}, text: Once, finish_reason: length},
                                   {text: Twice, finish_reason: content_filter}]}}
            entry: say
            nodes:
              say: {llm: {model: m, messages: "{{ messages }}", messages_into: messages,
                          allow_incomplete: true}}
        """)
        self.assertEqual(server.chat("long").json["choices"][0]["finish_reason"], "length")
        _, last = server.chat("rude", stream=True).events[-2]
        self.assertEqual(last["choices"][0]["finish_reason"], "content_filter")

    def test_a_message_that_ends_with_incomplete_text_has_its_finish_reason(self):
        server = self.serve_text("""
            state:
              messages: {type: list, default: [], reducer: append}
              draft: {type: string, default: ""}
            models: {m: {replies: [{text: "Once ", finish_reason: length}]}}
            entry: write
            nodes:
              write: {llm: {model: m, user: hi, into: draft, allow_incomplete: true}, next: say}
              say:
                set:
                  messages:
                    - {role: assistant, content: "So: {{ draft | trim }}{{ messages[0].content }}"}
        """)
        for ending, reason in [(" ", "length"), (" upon a time.", "stop")]:
            self.assertEqual(server.chat(ending).json["choices"][0]["finish_reason"], reason)

    def test_the_example_reviews_a_reply_whose_content_is_a_list(self):
        self.model({"reasoning_content": "Hm", "content": "I will ask a colleague."})
        self.assertEqual(self.serve(CHAT).chat("Refund me").text, PAUSE)

    def test_a_reply_that_no_model_streamed_is_sent_whole(self):
        server = self.serve_text("""
            state: {messages: {type: list, default: [], reducer: append}}
            models: {m: {replies: [a private thought]}}
            entry: think
            nodes:
              think: {llm: {model: m, user: hm, messages_into: messages}, next: say}
              say: {set: {messages: [{role: assistant, content: the reply}]}}
        """)
        for stream in (False, True):
            self.assertEqual(server.chat("Hi", stream=stream).text, "the reply")

    def test_a_pause(self):
        server = self.serve(CHAT)
        for session, stream in (("whole", False), ("streamed", True)):
            reply = server.chat("A refund, please", session=session, stream=stream)
            self.assertEqual((reply.status, reply.text), (200, PAUSE))
            pause = (reply.events[-2][1] if stream else reply.json)["oa"]
            self.assertEqual((pause["status"], pause["signal"]["signal_id"]),
                             ("suspended", "refund"))
            refusal = server.chat("Well?", session=session, stream=stream)
            self.assert_error(refusal, 409, "session_paused", pause["run_id"])
            self.assertEqual(refusal.headers["X-Should-Retry"], "false")
            run = server.post(f"/runs/{pause['run_id']}/signal", {"approved": True}).json
            self.assertEqual(run["state"]["messages"][-1], assistant("Your refund is on its way."))
            self.assertEqual(server.chat("Thanks", session=session).text, MORE)

    def test_a_pause_holds_up_no_other_tenant(self):
        server = self.serve(CHAT)

        def say(text, tenant):
            return server.chat(text, session="s", metadata={"tenant": tenant})
        run = say("A refund, please", "acme").json["oa"]["run_id"]
        self.assertEqual(say("Hello", "globex").status, 200)
        self.assert_error(say("Well?", "acme"), 409, "session_paused", run)

    def test_cancelling_a_pause_frees_its_session(self):
        server = self.serve(CHAT)
        server.ask("DELETE", f"/runs/{server.chat('refund', session='s').json['oa']['run_id']}")
        self.assertEqual(server.chat("Never mind", session="s").status, 200)

    def test_images_and_tool_calls_reach_the_model_as_they_were_sent(self):
        model = self.model("seen")
        image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
        call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"a":1}'}}
        history = [serving.user([{"type": "text", "text": "What is this?"}, image]),
                   {"role": "assistant", "content": None, "tool_calls": [call]},
                   {"role": "tool", "tool_call_id": "c", "content": "2"}]
        self.assertEqual(self.serve(CHAT).chat(*history).text, "seen")
        sent = model.bodies[0]["messages"][1:]
        self.assertEqual((sent[0], sent[1]["tool_calls"], sent[2]),
                         (history[0], history[1]["tool_calls"], history[2]))

    def test_files_and_audio_reach_the_model_as_they_were_sent(self):
        model = self.model("seen")
        server = self.serve(CHAT)
        pdf = documents.pdf("An invoice")
        parts = [{"type": "file", "file": {"filename": "a.pdf", "file_data": documents.url(pdf)}},
                 *({"type": "input_audio", "input_audio": {"data": "AAAA", "format": format}}
                   for format in ("wav", "mp3"))]
        bare = {"type": "file", "file": {"filename": "a.pdf", "file_data": documents.encoded(pdf)}}
        self.assertEqual(server.chat(serving.user([*parts, bare])).text, "seen")
        self.assertEqual(model.bodies[0]["messages"][1]["content"], [*parts, parts[0]])
        for message, part in (
                ("needs file_data", {"type": "file", "file": {"file_id": "file-1"}}),
                ("application/pdf", {"type": "file", "file": {"file_data": "data:a/b;base64,AA"}}),
                ("wav or mp3", {"type": "input_audio", "input_audio": {"data": "AA"}})):
            reply = server.chat(serving.user([part]))
            self.assertEqual(reply.status, 400)
            self.assertIn(message, reply.json["error"]["message"])

    def test_a_clients_system_messages_follow_the_pipelines(self):
        model = self.model("fine")
        self.serve(CHAT).chat({"role": "system", "content": ""},
                              {"role": "system", "content": "Be kind."}, "a", assistant(""),
                              {"role": "developer", "content": "In French."}, "b")
        system, *rest = model.bodies[0]["messages"]
        self.assertRegex(system["content"], r"^You answer .*\n\nBe kind.\n\nIn French.$")
        self.assertEqual(rest, [serving.user("a"), serving.user("b")])

    def test_mistakes(self):
        server = self.serve(CHAT)
        self.assert_error(server.chat(), 400, "invalid_request", "at least one")
        self.assert_error(server.chat("Hi", n=2), 400, "invalid_request", '"n"')
        self.assert_error(server.chat("Hi", stream="yes"), 400, "invalid_request", '"stream"')
        for message in (3, {}, {"role": "robot", "content": "x"}, serving.user([{"type": "x"}]),
                        serving.user([{"type": "image_url"}]), serving.user(None),
                        {"role": "assistant", "tool_calls": [None]}):
            with self.subTest(message):
                self.assert_error(server.chat("Hi", message), 400, "chat_message_shape_invalid",
                                  "messages[1]")

    def test_a_failure_before_the_first_token_has_its_status(self):
        self.model(servers.failure(400, "marker-51c9"))
        server = self.serve(CHAT)
        for stream in (False, True):
            reply = server.chat("Hi", stream=stream)
            self.assert_error(reply, 422, "provider_invalid_request")
            self.assertNotIn(b"marker", reply.body)

    def test_a_second_attempt_begins_a_paragraph(self):
        self.model(servers.Response(200, serving.token("He"), "text/event-stream"), "Hello")
        self.assertEqual(self.serve(CHAT).chat("Hi", stream=True).text, "He\n\nHello")

    def test_a_failure_after_a_token_ends_the_stream_with_an_error(self):
        self.model(servers.Response(200, serving.token("He"), "text/event-stream"),
                   servers.failure(400))
        name, last = self.serve(CHAT).chat("Hi", stream=True).events[-1]
        self.assertEqual((name, last["error"]["code"]), ("error", "provider_invalid_request"))


class Agent(serving.ServeTest, agents.AgentTest):
    def test_every_turn_has_the_clients_system_message_also_after_an_approval(self):
        self.agent(agents.pay(1), "Done", tool="approval: true")
        server = self.serve()
        pause = server.chat({"role": "system", "content": "In French."}, "Hi").json["oa"]
        server.stop()
        answer = {"signal_id": pause["signal"]["signal_id"], "decision": "approve"}
        run = self.serve().post(f"/runs/{pause['run_id']}/signal", answer).json
        self.assertEqual((run["state"]["answer"], self.paid()), ("Done", [1]))
        first, second = (body["messages"] for body in self.model.bodies)
        self.assertEqual(first, [{"role": "system", "content": "Be careful.\n\nIn French."},
                                 serving.user("Hi"), serving.user("Pay them")])
        self.assertEqual(second[:-2], first)
