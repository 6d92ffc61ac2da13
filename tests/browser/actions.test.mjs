// What a person does on the page, checked against what the store then holds.
import assert from "node:assert/strict";
import {once} from "node:events";
import {createServer} from "node:http";
import {test} from "node:test";

import {accessibilityFaults, FILES, Folder, launch, openTab} from "./support.mjs";

const SLOW = `
name: slow
state: {text: string, id: {type: int, default: 0}, reply: {type: string, default: ""}}
models: {m: {model: m, base_url: "URL", retry: {max_attempts: 1}}}
entry: ask
nodes: {ask: {llm: {model: m, user: "{{ text }}", into: reply, stream: true}}}
`;
const MANY = `
name: many
state: {items: {type: list, default: [1, 2]}, out: {type: list, default: []}}
graphs:
  one:
    state: {i: {type: int, default: 0}, note: {type: string, default: ""}, tone: {type: string, default: kind}}
    entry: check
    nodes: {check: {suspend: {accept: [note, tone], metadata: {item: "{{ i }}"}}}}
entry: each
nodes: {each: {fan_out: {graph: one, items_field: items, item_field: i, collect_field: note, target_field: out}}}
`;
const AGENTS = `
name: agents
state: {items: {type: list, default: [7, 8]}, out: {type: list, default: []}}
models: {m: {model: m, replies: [{when: {role: user}, tool_calls: [{name: pay, arguments: {}}]}, paid]}}
tools: {pay: {description: Pays., command: [cat], approval: true}}
graphs:
  one:
    state: {i: {type: int, default: 0}, reply: {type: string, default: ""}}
    entry: act
    nodes: {act: {agent: {model: m, user: "Pay order {{ i }}.", tools: [pay], into: reply}}}
entry: each
nodes: {each: {fan_out: {graph: one, items_field: items, item_field: i, collect_field: reply, target_field: out}}}
`;

const chunk = (delta, finish) => `data: ${JSON.stringify({choices: [{delta, finish_reason: finish}]})}\n\n`;

/** A model whose replies the test writes. `next()` gives that to the next request. */
async function startModel() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return {server, url: `http://127.0.0.1:${server.address().port}`, next: async () => (await once(server, "request"))[1]};
}

test("the page's actions", async t => {
  const folder = new Folder(), browser = await launch(), model = await startModel();
  t.after(async () => {
    await browser.close();
    folder.remove();
    model.server.close();
    model.server.closeAllConnections();
  });
  folder.write("slow.yaml", SLOW.replace("URL", model.url));
  folder.write("many.yaml", MANY);
  folder.write("agents.yaml", AGENTS);
  const {address} = await folder.serve(...FILES, "slow.yaml", "many.yaml", "agents.yaml");
  const page = await openTab(browser, address);
  const check = (name, body) => t.test(name, async () => {
    await body();
    assert.deepEqual([...await accessibilityFaults(page), ...page.troubles.splice(0)], []);
  });
  const field = name => page.locator(`[name="${name}"]`);
  const shownRun = () => folder.show(page.url().split("/").pop());
  const ask = id => folder.oa(["run", "agent/pipeline.yaml", "--id", id, "--input", {request: "Order 1042 arrived broken"}]);
  const answerOf = id => folder.show(id).steps.find(step => step.kind === "signal").signal.answer;
  const ends = () => page.locator("h1 .completed").waitFor();

  await check("each empty view says what to do", async () => {
    for (const [view, advice] of Object.entries({
      runs: "oa run FILE", approvals: "Nothing is waiting", sessions: "oa chat", batches: "oa batch", evaluations: "oa eval",
    })) await page.visit(`#/${view}`, advice);
    assert.doesNotMatch(page.url(), /token/);
  });

  await check("a run is started, opened and walked by keyboard alone", async () => {
    const {keyboard} = page;
    const tabTo = async locator => {
      for (let presses = 0; !await locator.evaluate(element => element === document.activeElement); presses++) {
        assert.ok(presses < 40, `Tab does not reach ${locator}`);
        await keyboard.press("Tab");
      }
    };
    await page.visit("#/start/triage", "Start run");
    await tabTo(field("text"));
    await keyboard.type("Checkout is down");
    await tabTo(field("metadata"));
    await keyboard.type("tenant = acme");
    await tabTo(page.getByRole("button", {name: "Start run"}));
    await keyboard.press("Enter");
    await ends();
    assert.deepEqual([shownRun().state.text, shownRun().metadata.tenant], ["Checkout is down", "acme"]);
    await tabTo(page.getByRole("link", {name: "Timeline"}));
    await keyboard.press("Enter");
    await page.shows("gpt-4o-mini");
    await tabTo(page.getByRole("tree"));
    await keyboard.press("ArrowDown");
    await keyboard.press("ArrowDown");
    assert.equal(await page.locator("#details h2").textContent(), "classify");
  });

  await check("a fork gets the edited state, and is compared", async () => {
    await page.getByRole("link", {name: "Fork"}).click();
    await field("text").fill("How do I change my address?");
    await page.press("Start fork");
    await page.locator(".differs", {hasText: "can wait for office hours"}).waitFor();
    assert.equal(folder.show(page.url().split("=").pop()).state.text, "How do I change my address?");
  });

  await check("the list filters, and notices another process's run", async () => {
    await page.visit("#/runs", "triage");
    await field("where").fill("tenant=globex");
    await field("where").press("Enter");
    await page.shows("No run fits");
    folder.oa(["run", "triage/pipeline.yaml", "--id", "theirs", "--meta", "tenant=globex", "--input", {text: "Hello"}]);
    await page.shows("theirs");
    assert.equal(await page.locator("tbody tr").count(), 1);
  });

  await check("a call is approved, edited or denied, and what is typed outlasts a refresh", async () => {
    const card = id => page.locator("section", {has: page.getByRole("link", {name: id})});
    const decide = async (id, name) => {
      await card(id).getByRole("button", {name}).click();
      await card(id).waitFor({state: "detached"});
    };
    ask("denied");
    await page.visit("#/approvals", "39.5");
    await field("reason").fill("Too late");
    await field("reason").press("Enter");
    ask("edited");
    ask("approved");
    await decide("approved", "Approve");
    await card("edited").getByRole("button", {name: "Edit arguments"}).click();
    await field("arguments").fill('{"order": 1042, "amount": -1}');
    await card("edited").getByRole("button", {name: "Approve"}).click();
    await card("edited").getByRole("alert").filter({hasText: "amount"}).waitFor();
    await field("arguments").fill('{"order": 1042, "amount": 20}');
    await decide("edited", "Approve");
    await decide("denied", "Deny");
    assert.deepEqual(["approved", "edited", "denied"].map(answerOf).map(({decision, arguments: given, reason}) => [decision, given, reason]),
      [["approve", undefined, undefined], ["approve", {order: 1042, amount: 20}, undefined], ["deny", undefined, "Too late"]]);
  });

  await check("a suspend is answered by its fields, and a waiting run can be cancelled", async () => {
    for (const id of ["asked", "dropped"])
      folder.oa(["run", "chat/pipeline.yaml", "--id", id, "--input", {messages: [{role: "user", content: "I want a refund"}]}]);
    await page.visit("#/runs/asked", "Send answer");
    await field("approved").selectOption("true");
    await page.press("Send answer");
    await page.shows("Your refund is on its way");
    await page.visit("#/runs/dropped", "Send answer");
    page.once("dialog", dialog => dialog.accept());
    await page.press("Cancel run");
    await page.locator("h1 .cancelled").waitFor();
  });

  await check("each of a run's waits gets its own answer", async () => {
    folder.oa(["run", "many.yaml", "--id", "many"]);
    await page.visit("#/runs/many", "each[1] › check");
    for (const index of [1, 0]) {
      const wait = page.locator(".wait", {hasText: `each[${index}]`});
      await wait.getByLabel("note string").fill(`n${index}`);
      await wait.getByRole("button", {name: "Send answer"}).click();
      await wait.waitFor({state: "detached"});
    }
    await ends();
    assert.deepEqual(folder.show("many").state.out, ["n0", "n1"]);
    assert.deepEqual(answerOf("many"), {note: "n1"});
  });

  await check("several calls are each shown with their own conversation, and approved at once", async () => {
    folder.oa(["run", "agents.yaml", "--id", "agents"]);
    await page.visit("#/runs/agents", "Approve these 2");
    assert.deepEqual(await page.locator(".wait [data-role=user] .said").allTextContents(), ["Pay order 7.", "Pay order 8."]);
    await page.press("Approve these 2, unedited");
    await ends();
    assert.deepEqual(folder.show("agents").state.out, ["paid", "paid"]);
  });

  await check("a file is uploaded", async () => {
    await page.visit("#/start/invoices", "Start run");
    await field("file").setInputFiles({name: "März 1.txt", mimeType: "text/plain", buffer: Buffer.from("Total: 12.50")});
    await page.press("Start run");
    await page.shows("Total: 12.50");
    assert.equal(shownRun().state.file.name, "März 1.txt");
  });

  await check("a failed run is resumed, and its reply is shown as it comes, as text", async () => {
    const markup = `<img src="${model.url}/a.png"> ![b](${model.url}/b.png) <b>bold</b>`;
    await page.visit("#/start/slow", "Start run");
    await field("text").fill(markup);
    await page.getByText("Fields that have a default").click();
    await field("id").fill("4611686018427387905");
    const [refused] = await Promise.all([model.next(), page.press("Start run")]);
    refused.writeHead(400).end('{"error": {"message": "No <i>way</i>"}}');
    await page.shows("No <i>way</i>");
    const [reply] = await Promise.all([model.next(), page.press("Resume")]);
    reply.writeHead(200, {"Content-Type": "text/event-stream"});
    // The page hears only what is written after it has joined.
    const writing = setInterval(() => reply.write(chunk({content: "So far, "})), 100);
    await page.shows("So far, ").finally(() => clearInterval(writing));
    reply.end(`${chunk({content: markup}, "stop")}data: [DONE]\n\n`);
    await ends();
    await page.shows(`So far, ${markup}`);
    await page.shows("4611686018427387905");
    assert.equal(await page.locator("main :is(img, b, i)").count(), 0);
  });

  await check("a long conversation is shown a part at a time", async () => {
    const messages = Array.from({length: 61}, (_, i) => ({role: i % 2 ? "assistant" : "user", content: `Message ${i}.`}));
    folder.oa(["run", "chat/pipeline.yaml", "--session", "long", "--input", {messages}]);
    await page.visit("#/sessions/long", "Message 60.");
    assert.equal(await page.getByText("Message 0.").count(), 0);
    await page.press("Show earlier messages (22)");
    await page.shows("Message 0.");
  });

  await t.test("without a file it only reads, and it says what is wrong", async () => {
    ask("unanswered");
    const reader = await folder.serve();
    const tab = await openTab(browser, reader.address.replace(/#.*/, ""));
    await tab.shows("This page needs its token");
    await tab.goto(reader.address);
    await tab.shows("unanswered");
    await tab.visit("#/runs/unanswered", "To answer here");
    assert.equal(await tab.locator("main form").count(), 0);
    reader.child.kill();
    await tab.getByRole("status").filter({hasText: "The server does not answer"}).waitFor();
    await tab.visit("#/batches", "This could not be loaded");
    assert.deepEqual([...await accessibilityFaults(tab), ...tab.troubles], []);
  });
});
