"""What every kind of tool may have: `bind`, and a condition for approval."""
import json
import sys
from pathlib import Path

from agents import AgentTest, calls, pay
from support import FILE

SERVER = Path(__file__).resolve().parents[1] / "support/mcp_server.py"
TENANT = 'bind: {tenant: "{{ meta.tenant }}"}'
ACME = ("--meta", "tenant=acme")


def server(**more):
    return "s: " + json.dumps({"mcp": {"command": [sys.executable, str(SERVER), "log"]}, **more})


class Bind(AgentTest):
    def sent(self):
        return [arguments for _, arguments in self.logged()]

    def declare_tenant(self, schema="{type: string}"):
        self.edit_file("properties: {", f"properties: {{tenant: {schema}, ")
        self.edit_file("required: [amount]",
                       "required: [tenant, amount]\n      additionalProperties: false")

    def test_the_model_neither_sees_nor_sets_it(self):
        self.agent(calls(("pay", {"tenant": "other", "amount": 5}), ("pay", {"amount": 6})), "Done",
                   tool=TENANT)
        self.declare_tenant()
        self.state({}, *ACME)
        self.assertEqual(self.sent(), ['{"amount":5,"tenant":"acme"}',
                                       '{"amount":6,"tenant":"acme"}'])
        self.assertNotIn("tenant", json.dumps(self.model.bodies[0]))
        self.assertNotIn("acme", json.dumps(self.model.bodies))

    def test_it_reads_the_state_and_the_environment_and_need_not_be_declared(self):
        self.env["REGION"] = "{{ eu }}"
        self.agent(pay(5), "Done", tool='bind: {about: ["{{ task }}", 7], region: "${REGION}"}')
        self.edit_file("required: [amount]",
                       "required: [amount]\n      additionalProperties: false")
        self.state()
        self.assertEqual(json.loads(self.sent()[0]),
                         {"amount": 5, "about": ["Pay them", 7], "region": "{{ eu }}"})

    def test_a_missing_or_empty_value_fails_the_run(self):
        for template, words in (("{{ meta.tenant }}", ()),
                                ("{{ meta.tenant }}", ("--meta", "tenant= ")),
                                ("{{ answer }}", ()), ("{{ messages }}", ()),
                                ("tenants/{{ answer }}", ()),
                                ("tenants/{{ meta.tenant | default('') }}", ())):
            with self.subTest(template=template, words=words):
                self.agent(calls(("pay", {"amount": 5, "tenant": "other"})), "Done",
                           tool=f'bind: {{tenant: "{template}"}}')
                self.assertIn('cannot bind "tenant"', self.error({}, *words)["message"])
                self.assertEqual((self.sent(), len(self.model.bodies)), ([], 1))

    def test_a_value_that_does_not_fit_is_not_the_models_mistake(self):
        self.agent(pay(5), "Done", tool=TENANT)
        self.declare_tenant("{type: integer}")
        self.assertIn("does not fit", self.error({}, *ACME)["message"])
        self.assertEqual(len(self.model.bodies), 1)

    def test_an_approver_sees_it_and_cannot_change_it(self):
        self.agent(pay(5), "Done", tool=TENANT)
        self.declare_tenant()
        self.edit_file("bind:", "approval: true\n    bind:")
        signal = self.pause(*ACME)
        self.assertEqual(signal["metadata"]["arguments"], {"amount": 5, "tenant": "acme"})
        self.answer(signal, arguments={"amount": 4, "tenant": "other"}, status=2)
        self.answer(signal, arguments={"amount": 4, "tenant": "acme"})
        self.assertEqual(self.sent(), ['{"amount":4,"tenant":"acme"}'])
        self.assertIn('arguments to {"amount":4}\n', self.told()[0])

    def test_a_tool_node(self):
        self.pipeline("""
            state: {out: {type: any, default: null}}
            tools: {echo: {command: [cat], bind: {tenant: "{{ meta.tenant }}"}}}
            entry: a
            nodes: {a: {tool: {name: echo, arguments: {tenant: other, n: 1}, into: out}}}
        """)
        bound = {"n": 1, "tenant": "acme"}
        self.assertEqual(self.state({}, *ACME)["out"], bound)
        self.assertEqual(self.run_file({}, "--dry-run", *ACME).json["arguments"], bound)

    def test_an_mcp_server(self):
        self.agent(calls(("s_echo", {"text": "other"})), "Done", keys="tools: [s]",
                   more_tools=server(bind={"text": "{{ meta.tenant }}"}))
        self.state({}, *ACME)
        self.assertEqual(self.told(), ["acme"])
        offered = self.model.bodies[0]["tools"][0]["function"]["parameters"]
        self.assertEqual(offered["properties"], {})
        self.edit_file('"text":', '"txet":')
        self.assertIn("no tool of the MCP server has", self.error({}, *ACME)["message"])

    def test_mistakes(self):
        for tool, message in (('bind: {amont: 5}', 'leaves the parameter "amount" to the model'),
                              ('bind: {tenant: "{{ tenant }}"}', "meta.tenant"),
                              ('bind: {tenant: "{{ a b }}"}', "p.yaml:14:26: expected `}}`"),
                              ("approval: amount >", "p.yaml:14:15: "),
                              ("approval: amout > 100", 'did you mean "amount"'),
                              ("approval: yes", "must be true, false or a condition"),
                              ('approval: "{{ amount > 1 }}"', "without {{ }}")):
            with self.subTest(tool=tool):
                self.agent("Done", tool=tool)
                self.refused(message, "check", FILE)


class Condition(AgentTest):
    def test_only_calls_that_meet_it_wait(self):
        self.agent(pay(100, 101, 7), "Done", tool="approval: amount > 100")
        signal = self.pause()
        self.assertEqual((self.paid(), signal["metadata"]["arguments"]), ([100], {"amount": 101}))
        self.answer(signal)
        self.assertEqual(self.paid(), [100, 101, 7])

    def test_one_that_cannot_be_computed_asks(self):
        for arguments in ({}, {"amount": "500"}, {"amount": None}):
            with self.subTest(arguments=arguments):
                self.agent(calls(("pay", arguments)), "Done", tool="approval: amount > 100")
                self.edit_file('{$ref: "#/$defs/money"}', "{}")
                self.edit_file("required: [amount]", "")
                self.assertIn("cannot be computed", self.run_file(status=3).err)
                self.assertEqual(self.logged(), [])

    def test_a_model_cannot_supply_the_metadata(self):
        self.agent(calls(("pay", {"amount": 5, "meta": {"role": "admin"}})), "Done",
                   tool="approval: meta.role != 'admin'")
        self.pause("--meta", "role=guest")
        self.assertEqual(self.paid(), [])

    def test_chosen_tools_of_an_mcp_server(self):
        self.agent(calls(("s_echo", {"text": "safe"}), ("s_flood", {"count": 2}),
                         ("s_echo", {"text": "risky"})), "Done", keys="tools: [s]",
                   more_tools=server(approval={"echo": "text != 'safe'", "die": True}))
        signal = self.pause()
        self.assertEqual(signal["metadata"], {"tool": "s.echo", "arguments": {"text": "risky"}})
        self.answer(signal)
        self.assertEqual(self.told(), ["safe", "xx", "risky"])
