"""`oa trace --html`. The tests that use the page need Chromium on the PATH."""
import json
import re
import unittest

import browser
import support
from browser import CHROMIUM

HOSTILE = "</script><!--<script><img src=x onerror=\"document.title='run'\">&amp;\u2028'"
PIPELINE = """
    state: {items: list<int>, out: {type: list, default: []}}
    models:
      m:
        model: ${MODEL:-small}
        replies: [{when: {contains: "item 2."}, error: {status: 400}}, ok]
    graphs:
      one:
        state: {i: {type: int, default: 0}, reply: {type: string, default: ""}}
        entry: tag
        nodes:
          tag: {metadata: {doc: "d{{ i }}"}, set: {reply: ""}, next: ask}
          ask: {llm: {model: m, user: "item {{ i }}.", into: reply}}
    entry: each
    nodes:
      each:
        fan_out: {graph: one, items_field: items, item_field: i, collect_field: reply,
                  target_field: out, error_policy: collect}
"""
# Follows the page's own script, and acts on it only through its elements.
DRIVER = """<script type="module">{
  const find = selector => document.querySelector(selector);
  const all = selector => [...document.querySelectorAll(selector)];
  const names = () => all(".row bdi").map(name => name.textContent);
  const enter = (selector, value) => {
    find(selector).value = value;
    for (const kind of ["input", "change"]) find(selector).dispatchEvent(new Event(kind));
  };
  const seen = [];
  %s
  document.body.dataset.seen = JSON.stringify(seen);
}</script>"""


class Page(support.CliTest):
    def page(self, items, *words):
        self.pipeline(PIPELINE)
        self.run_file({"items": list(range(items))}, *words)
        self.assertEqual(self.oa("trace", "--html", "page.html").out, "")
        return (self.folder / "page.html").read_text()

    def hostile_page(self):
        self.env["MODEL"] = HOSTILE
        return self.page(1, "--meta-json", json.dumps({HOSTILE: HOSTILE, "id": 2 ** 62 + 1}))

    def use(self, page, script):
        """Runs the script in the page, and gives what it pushed onto `seen`."""
        path = self.folder / "driven.html"
        path.write_text(page + DRIVER % script)
        return json.loads(browser.seen(path.as_uri(), self.folder, "--window-size=1200,800"))

    def test_needs_nothing_else_and_holds_users_text_only_as_data(self):
        page = self.hostile_page()
        data = re.search('<script id="trace" type="application/json">(.*?)</script>', page, re.S)[1]
        self.assertNotIn("<", data)
        self.assertEqual(json.loads(data)["run"]["metadata"][HOSTILE], HOSTILE)
        self.assertNotRegex(page.replace(data, ""), r"onerror|\bsrc=|href=|url\(|https?:")

    @unittest.skipUnless(CHROMIUM, "needs Chromium")
    def test_shows_users_text_as_text(self):
        name, details, keys, images, title = self.use(self.hostile_page(), """
            all(".row").at(-1).click();
            seen.push(names().at(-1), all("#details dd").map(item => item.textContent),
                      all("#key option").map(key => key.value), all("img").length, document.title);
        """)
        self.assertEqual((name, images), (HOSTILE, 0))
        self.assertIn(HOSTILE, details)
        self.assertIn(str(2 ** 62 + 1), details)
        self.assertIn(HOSTILE, keys)
        self.assertNotEqual(title, "run")

    @unittest.skipUnless(CHROMIUM, "needs Chromium")
    def test_collapses_filters_and_scrolls_ten_thousand_spans(self):
        first, count, opened, last, by_metadata, matched, errors, closed = self.use(
            self.page(2500), """
            seen.push(names(), find("#count").textContent);
            all(".row .toggle")[2].click();
            seen.push(names());
            find("#expand").click();
            find("#tree").scrollTop = 1e9;
            find("#tree").dispatchEvent(new Event("scroll"));
            seen.push(names());
            enter("#key", "doc");
            enter("#value", "d123");
            seen.push(names(), find("#count").textContent);
            enter("#key", "");
            find("#errors").click();
            seen.push(names());
            find("#collapse").click();
            seen.push(names());
        """)
        self.assertEqual((first[:2], count), (["p", "each"], "10,002 spans"))
        self.assertTrue(all(name.startswith("each[") for name in first[2:]))
        self.assertEqual(opened[3:6], ["tag", "ask", first[3]])
        self.assertEqual(last[-3:], ["tag", "ask", "small"])
        self.assertLess(max(len(first), len(last)), 100)
        self.assertEqual((by_metadata, matched),
                         (["p", "each", "each[123]", "tag", "ask", "small"], "4 of 10,002 spans"))
        self.assertEqual(errors, ["p", "each", "each[2]", "ask", "small"])
        self.assertEqual(closed, ["p", "each"])
