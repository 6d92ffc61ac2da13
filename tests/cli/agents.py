"""What the tests of agents share: a pipeline with one agent, and a tool that logs its calls."""
import json

import support
from servers import ModelServer
from support import FILE

# It fails for the amount 13. For 99, it kills `oa` the first time.
PAY = """
    #!/bin/sh
    read -r arguments
    echo "$OA_CALL_ID $arguments" >> calls
    case $arguments in
    *:13*) echo "the bank says no" >&2; exit 1 ;;
    *:99*) if mkdir crashed; then kill -9 $PPID; fi ;;
    esac
    echo paid
"""


def calls(*wanted):
    """An assistant message. Each call is (name, arguments); text is sent as it is."""
    return {"content": None, "tool_calls": [
        {"id": f"call-{index}", "type": "function", "function": {
            "name": name, "arguments": given if isinstance(given, str) else json.dumps(given)}}
        for index, (name, given) in enumerate(wanted)]}


def pay(*amounts):
    return calls(*(("pay", {"amount": amount}) for amount in amounts))


class AgentTest(support.CliTest):
    def agent(self, *replies, tool="", keys="tools: [pay]", node="", more_tools=""):
        self.model = self.enterContext(ModelServer(*replies))
        self.write("pay.sh", PAY)
        self.pipeline(f"""
            state:
              task: {{type: string, default: Pay them}}
              answer: {{type: any, default: null}}
              messages: {{type: list, default: [], reducer: append}}
            models: {{m: {{base_url: "{self.model.url}", model: x, retry: {{max_attempts: 1}}}}}}
            tools:
              pay:
                command: [./pay.sh]
                parameters:
                  type: object
                  properties: {{amount: {{$ref: "#/$defs/money"}}}}
                  required: [amount]
                  $defs: {{money: {{type: integer, minimum: 1}}}}
                {tool}
              {more_tools}
            entry: help
            nodes:
              help:
                agent: {{model: m, system: Be careful., messages: "{{{{ messages }}}}",
                        user: "{{{{ task }}}}", into: answer, messages_into: messages, {keys}}}
                {node}
        """)

    def edit_file(self, old, new):
        text = (self.folder / FILE).read_text()
        self.assertIn(old, text)
        (self.folder / FILE).write_text(text.replace(old, new))

    def logged(self):
        path = self.folder / "calls"
        lines = path.read_text().splitlines() if path.exists() else []
        return [line.split(" ", 1) for line in lines]

    def paid(self):
        return [json.loads(arguments)["amount"] for _, arguments in self.logged()]

    def told(self):
        """The tool results in the model's latest request."""
        return [each["content"] for each in self.model.bodies[-1]["messages"]
                if each["role"] == "tool"]

    def pause(self, *words):
        return self.run_file({}, "--id", "r", *words, status=3).json["signal"]

    def answer(self, signal, decision="approve", status=0, **more):
        given = {"signal_id": signal["signal_id"], "decision": decision, **more}
        return self.oa("resume", FILE, "r", "--signal", json.dumps(given), status=status)
