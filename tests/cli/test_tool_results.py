"""What a model is offered of tools, and what it sees of their results."""
import json
import sys
from pathlib import Path

from agents import AgentTest, calls

SERVER = Path(__file__).resolve().parents[1] / "support/mcp_server.py"
ODD_SERVER = "odd: " + json.dumps({"mcp": {"command": [sys.executable, str(SERVER), "log", "odd"]}})
IMAGE = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}


def result(text, structured, *blocks, **more):
    content = [{"type": "text", "text": text}, *blocks]
    return "odd_raw", {"result": {"content": content, "structuredContent": structured, **more}}


class Results(AgentTest):
    def test_the_model_sees_text_and_structure_but_no_encoded_image(self):
        self.agent(calls(result("Two more pages follow.", {"ids": [1]}),
                         result('{ "ids": [1] }', {"ids": [1]}),
                         result("A chart.", {"png": IMAGE["data"], "n": 2}, IMAGE),
                         result("", {"pages": [IMAGE], "n": 1}),
                         result("No.", {"code": 7}, isError=True)),
                   "Done", keys="tools: [odd]", more_tools=ODD_SERVER)
        self.state()
        both, same, image, inner, failed = self.told()
        self.assertEqual(both, 'Two more pages follow.\n{"ids":[1]}')
        self.assertEqual(same, '{"ids":[1]}')
        self.assertEqual(image, 'A chart.\n[image image/png]\n{"png":"[binary data]","n":2}')
        self.assertEqual(json.loads(inner)["pages"][0]["data"], "[binary data]")
        self.assertTrue(failed.endswith('No.\n{"code":7}'), failed)

    def test_odd_schemas_are_offered_in_a_form_that_vendors_take(self):
        self.agent(calls(("odd_either", {})), "Done", keys="tools: [odd]", more_tools=ODD_SERVER)
        self.state()
        offered = {each["function"]["name"]: each["function"]["parameters"]
                   for each in self.model.bodies[0]["tools"]}
        self.assertIn('{"anyOf":[{"required":["ids"]}]}', offered["odd_either"].pop("description"))
        empty = {"type": "object", "properties": {}}
        self.assertEqual(offered, {"odd_raw": empty, "odd_absent": empty, "odd_either": {
            "type": "object", "properties": {"ids": {"type": "array", "items": {}}}}})
        self.assertIn("#/ids: is missing", self.told()[0])

    def test_a_long_result_is_cut_between_characters_and_marked(self):
        self.write("long.txt", "x" + "é" * 1500000)
        for keys, kept in (("", 99999), (", max_result_bytes: 5", 5)):
            self.agent(calls(("long", {})), "Done", keys="tools: [long]" + keys,
                       more_tools="long: {command: [cat, long.txt]}")
            self.assertEqual(self.state()["answer"], "Done")
            self.assertEqual(self.told(), [
                "x" + "é" * (kept // 2) + "\n[The result is cut here: these are the first "
                f"{kept} of its 3000001 bytes.]"])
