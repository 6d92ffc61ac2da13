"""A pipeline in several files: `include`, prompts and schemas from files, and `meta`."""
import json

import support
from support import FILE

SHOW = """
    state: {n: {type: int, default: 2}, out: {type: any, default: null}}
    entry: a
    """
ASK = """
    state: {name: {type: string, default: Ada}, out: {type: any, default: null}}
    models: {m: {replies: [{json: {team: billing}}]}}
    entry: a
    """
TEAM = {"type": "object", "properties": {"team": {"enum": ["billing"]}}, "required": ["team"]}


class FilesTest(support.CliTest):
    def showing(self, template):
        self.pipeline(SHOW, f"nodes: {{a: {{set: {{out: {json.dumps(template)}}}}}}}")

    def shown(self, template, given=None):
        self.showing(template)
        return self.state(given)["out"]

    def check_fails(self, message):
        self.refused(message, "check", FILE)

    def messages(self, *words):
        return self.oa("run", FILE, "--dry-run", *words).json["request"]["messages"]


class Include(FilesTest):
    def test_models_tools_and_graphs_with_paths_of_their_own(self):
        self.write("lib/common.yaml", """
            include: deeper/graphs.yaml
            models: {m: {replies: replies.yaml}}
            tools: {where: {command: [./where.sh], parameters: where.json}}
            """)
        self.write("lib/replies.yaml", "[{when: {system: Be brief}, text: Hello}]")
        self.write("lib/where.json", '{"type": "object"}')
        self.write("lib/where.sh", '#!/bin/sh\nprintf %s "${PWD##*/}"')
        self.write("lib/deeper/system.md", "Be brief.")
        self.write("lib/deeper/graphs.yaml", """
            graphs:
              greet:
                state: {said: {type: string, default: ""}}
                entry: a
                nodes: {a: {llm: {model: m, system: {file: system.md}, user: Hi, into: said}}}
            """)
        self.pipeline("""
            include: [lib/common.yaml, lib/deeper/graphs.yaml]
            state: {said: {type: string, default: ""}, folder: {type: any, default: null}}
            entry: a
            nodes:
              a: {subgraph: {graph: greet}, next: b}
              b: {tool: {name: where, into: folder}}
            """)
        self.assertEqual(self.state(), {"said": "Hello", "folder": "lib"})

    def test_an_own_entry_wins_and_included_ones_may_not_clash(self):
        self.write("a.yaml", "models: {m: {replies: [A]}}")
        self.write("b.yaml", "\n\nmodels: {m: {replies: [B]}}")
        rest = "nodes: {a: {llm: {model: m, user: Hi, into: out}}}"
        self.pipeline("include: [a.yaml, b.yaml]", SHOW, rest)
        self.check_fails('b.yaml:2:10: "m" is also among the models at a.yaml:1')
        self.pipeline("include: [a.yaml, b.yaml]", "models: {m: {replies: [Own]}}", SHOW, rest)
        self.assertEqual(self.state()["out"], "Own")

    def test_mistakes_name_their_file_and_line(self):
        self.pipeline("name: x\ninclude: [lib/a.yaml]", SHOW, "nodes: {a: {set: {n: 1}}}")
        self.check_fails('p.yaml:2:11: there is no file "lib/a.yaml"')
        for text, message in (
                ("#\ninclude: [b.yaml]", 'lib/b.yaml:2:10: "a.yaml" would include itself'),
                ("#\ninclude: [../p.yaml]", 'lib/a.yaml:2:11: "../p.yaml" would include itself'),
                ("#\nmodles: {}", 'lib/a.yaml:2:1: unknown key "modles"; did you mean "models"?'),
                ("#\nmodels: [m]", 'lib/a.yaml:2:9: "models" must be a map'),
                ("#\nmodels: {m: {modle: x}}", 'lib/a.yaml:2:14: unknown key "modle"'),
                ("#\nmodels: {m: ]", "lib/a.yaml:2:13: "),
                ("graphs:\n g: {entry: a, nodes: {a: {suspend: {signal_id: '{{ zz }}'}}}}",
                 'lib/a.yaml:2:53: unknown name "zz"')):
            with self.subTest(text):
                self.write("lib/a.yaml", text)
                self.write("lib/b.yaml", "#\ninclude: a.yaml")
                self.check_fails(message)

    def test_limits(self):
        self.pipeline("include: 0.yaml", SHOW, "nodes: {a: {set: {n: 1}}}")
        for i in range(320):
            self.write(f"{i}.yaml", f"include: [{i + 1}.yaml, {i + 1}.yaml]")
        self.check_fails("includes are nested more than 32 deep")
        self.write("31.yaml", "models: {m: {replies: [A]}}")
        self.oa("check", FILE)  # which would not end if a file were merged for each path to it
        for i in range(1001):
            self.write(f"{i}.yaml", "")
        self.write("0.yaml", f"include: {[f'{i + 1}.yaml' for i in range(10000)]}")
        self.check_fails("takes in over 1000 files")


class FromFiles(FilesTest):
    def test_prompts_and_schemas_however_they_are_saved(self):
        self.pipeline(ASK, """
            nodes:
              a:
                llm:
                  model: m
                  system: {file: system.md}
                  messages: [{role: user, content: {file: part.md}}, {role: assistant, content: OK}]
                  user: {file: part.md}
                  schema: team.json
                  into: out
            """)
        schema = json.dumps(TEAM | {"title": "\N{GRINNING FACE}/"}, indent="\t")
        for start, line_end, last in (("", "\n", ""), ("", "\n", "\n"), ("\ufeff", "\r\n", "\n")):
            for name, text in (("system.md", "One\n{% include 'part.md' %}."),
                               ("part.md", "Héllo\n{{ name }}"), ("team.json", schema)):
                (self.folder / name).write_text(start + text + last, "utf-8", newline=line_end)
            request = self.oa("run", FILE, "--dry-run").json["request"]
            self.assertEqual([message["content"] for message in request["messages"]],
                             ["One\nHéllo\nAda.", "Héllo\nAda", "OK", "Héllo\nAda"])
            self.assertEqual(request["response_schema"], json.loads(schema))
            self.assertEqual(self.state()["out"], {"team": "billing"})

    def test_mistakes_name_their_file_and_line(self):
        self.pipeline(ASK, "nodes: {a: {llm: {model: m, user: {file: u.md}, "
                           "schema: {file: s.json}, into: out}}}")
        self.check_fails('p.yaml:4:64: there is no file "s.json"')
        self.write("s.json", '{"type": "object",\n "required": 3}')
        self.check_fails("s.json:2:14: ")
        self.write("s.json", json.dumps(TEAM))
        self.check_fails('p.yaml:4:42: there is no file "u.md"')
        self.write("u.md", "Hi\n{{ nmae }}")
        self.check_fails('u.md:2:4: unknown name "nmae"; did you mean "name"?')
        self.write("u.md", "\n\n\n")
        self.check_fails('p.yaml:4:42: the file "u.md" is empty')
        (self.folder / "u.md").write_bytes(b"Hi\ncaf\xe9")
        self.check_fails("p.yaml:4:42: u.md: line 2 is not UTF-8 text")

    def test_a_map_with_the_key_file_is_data_elsewhere(self):
        self.assertEqual(self.shown({"file": "x"}), {"file": "x"})

    def test_nothing_outside_the_folder_is_read(self):
        self.write("outside.yaml", "type: object")
        self.write("in/real.txt", "inside")
        (self.folder / "in/link.yaml").symlink_to("../outside.yaml")
        (self.folder / "in/up").symlink_to("..")
        (self.folder / "in/near.txt").symlink_to("real.txt")
        for path in ("../outside.yaml", "link.yaml", "up/outside.yaml",
                     self.folder / "outside.yaml"):
            for top, keys in ((f"include: {path}", "user: Hi"), ("", f"user: {{file: {path}}}"),
                              ("", f"user: Hi, schema: {path}"),
                              ("", f"user: '{{% include \"{path}\" ignore missing %}}'")):
                with self.subTest(path=path, top=top, keys=keys):
                    self.write("in/p.yaml", f"{top}\n{ASK.replace('    ', '')}"
                               f"nodes: {{a: {{llm: {{model: m, into: out, {keys}}}}}}}")
                    self.refused("leads out of the folder", "check", "in/p.yaml")
        self.write("in/p.yaml", SHOW + "nodes: {a: {set: {out: '{% include \"near.txt\" %}'}}}")
        self.assertEqual(self.oa("run", "in/p.yaml").json["state"]["out"], "inside")


class TemplateInclude(FilesTest):
    def test_data_chooses_only_among_the_files_that_the_template_spells(self):
        self.write("tones/1.j2", "one {{ n }}")
        self.write("tones/2.j2", "two {{ n }}")
        self.write("secret.j2", "secret")
        template = "{% include 'tones/' ~ (out or n) ~ '.j2' %}"
        self.assertEqual([self.shown(template, {"n": n}) for n in (1, 2)], ["one 1", "two 2"])
        for name in ("../secret", "3"):
            self.assertIn("no file has the name that this gave",
                          self.error({"out": name})["message"])
        self.showing("{% include out %}")
        self.check_fails("spell out a part of the file's name")

    def test_mistakes_name_their_file_and_line(self):
        self.showing("{% include 'parts/a.j2' %}")
        self.check_fails('p.yaml:3:36: there is no file "parts/a.j2"')
        self.write("parts/a.j2", "A\n{% include 'parts/b.j2' %}")
        self.check_fails('parts/a.j2:2:12: there is no file "parts/b.j2"')
        for text, message in (
                ("{% include 'parts/a.j2' %}", '4: "parts/a.j2" would include itself'),
                ("{{ 1 + }}", "8: "), ("Say {n}", "5: single braces"),
                ("{{ m }}", '4: unknown name "m"')):
            self.write("parts/b.j2", f"B\n\n{text}")
            self.check_fails(f"parts/b.j2:3:{message}")
        self.write("parts/b.j2", "B\n{{ n / 0 }}")
        self.assertIn("p.yaml:3:24: parts/b.j2, line 2, column 6: ", self.error()["message"])

    def test_limits(self):
        self.showing("{% include '0' %}")
        for i in range(2000):
            self.write(str(i), f"{{% include '{i + 1}' %}}" * 2)
        self.check_fails("nests more than 200 levels deep")
        self.write("100", "")
        self.assertIn("more than 10000000 steps", self.error()["message"])
        self.showing("{% include '0' ~ n ignore missing %}" +
                     "".join(f"{{% include 'x{i}' ignore missing %}}" for i in range(10000)))
        self.check_fails("more than 1000 files are included")
        for i in range(5):
            self.write(f"big/{i}", str(i) * (4 << 20))
        self.showing("{% include 'big/' ~ n %}")
        self.check_fails("the included files come to more than")

    def test_a_prompt_of_a_folder(self):
        self.pipeline(ASK, "prompts: [{dir: prompts}]",
                      "nodes: {a: {llm: {model: m, prompt: {name: greet}, into: out}}}")
        self.write("prompts/parts/who.j2", "{{ name }} of {{ meta.tenant }}\n")
        self.write("prompts/greet.j2", "Hello, {% include 'parts/who.j2' %}!")
        self.assertEqual(self.messages("--meta", "tenant=acme")[0]["content"],
                         "Hello, Ada of acme!")
        self.write("prompts/greet.j2", "Hi\n{% include '../p.yaml' ignore missing %}")
        self.check_fails('greet.j2:2:12: "../p.yaml" leads out of the folder')
        self.write("prompts/greet.j2", "{% include 'parts/who.j2' %}")
        self.write("prompts/parts/who.j2", "Hi\n{{ nmae }}")
        self.check_fails('prompts/parts/who.j2:2:4: unknown name "nmae"')


class Meta(FilesTest):
    def test_templates_and_conditions_see_it(self):
        self.pipeline("""
            state: {seen: {type: list, default: [], reducer: append}}
            graphs:
              g:
                state: {seen: {type: list, default: []}}
                entry: a
                nodes: {a: {set: {seen: ["inner {{ meta.tenant }}"]}}}
            entry: a
            nodes:
              a:
                set: {seen: ["{{ meta }}"]}
                metadata: {plan: "{{ meta.tenant }}-pro"}
                next: [{if: meta.plan == "acme-pro", to: b}, {to: END}]
              b:
                branches:
                  yes: {graph: g, outputs: {seen: seen}, when: meta.tenant == "acme"}
                  no: {graph: g, outputs: {seen: seen}, when: meta.tenant != "acme"}
                next: c
              c:
                fan_out: {graph: g, count: "{{ meta.tenant | length - 3 }}",
                          collect_field: seen, target_field: seen}
            """)
        self.assertEqual(self.state({}, "--meta", "tenant=acme")["seen"],
                         [{"tenant": "acme", "plan": "acme-pro"}, "inner acme", ["inner acme"]])
        self.assertEqual(len(self.state({}, "--meta", "tenant=other")["seen"]), 1)

    def test_a_field_of_that_name_hides_it(self):
        self.pipeline("state: {meta: int, out: {type: int, default: 0}}",
                      "entry: a\nnodes: {a: {set: {out: '{{ meta }}'}}}")
        self.assertEqual(self.state({"meta": 7}, "--meta", "tenant=acme")["out"], 7)


class BatchChanges(FilesTest):
    def test_each_file_counts(self):
        files = {"common.yaml": "tools: {t: {command: [cat], description: @}}",
                 "system.md": "@ {% include 'part.md' %}{% include 'later.md' ignore missing %}",
                 "part.md": "@", "team.json": '{"type": "object", "title": "@"}',
                 "prompts/part.j2": "@"}
        for name, text in files.items():
            self.write(name, text.replace("@", "old"))
        self.write("prompts/greet.j2", "{% include 'part.j2' %}")
        self.write("rows.csv", "name\nA\nB\n")
        self.pipeline("include: common.yaml\nprompts: [{dir: prompts}]", ASK, """
            nodes:
              a:
                llm: {model: m, system: {file: system.md}, user: Hi, schema: team.json, into: out}
                next: b
              b: {llm: {model: m, prompt: {name: greet}, into: out}}
            """)
        batch = ("batch", FILE, "rows.csv", "--output", "out.jsonl")
        self.oa(*batch, "--limit", 1, status=3)
        for name, text in files.items():
            with self.subTest(name):
                self.write(name, text.replace("@", "new"))
                self.refused('"greet"' if name.startswith("prompts") else f'"{name}"', *batch)
                self.write(name, text.replace("@", "old"))
        self.write("later.md", "now here")
        self.refused('"later.md"', *batch)
        (self.folder / "later.md").unlink()
        self.refused("the overrides", *batch, "--override", "nodes.a.llm.user=Bye")
        self.oa(*batch)
