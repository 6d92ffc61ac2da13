// Fills a store from examples/, starts `oa ui` on it, and opens its page in Chromium.
// OA_BUILD names the build folder, and NODE_PATH has playwright-core and axe-core.
import assert from "node:assert/strict";
import {spawn, spawnSync} from "node:child_process";
import {once} from "node:events";
import {cpSync, mkdtempSync, rmSync, writeFileSync} from "node:fs";
import {createRequire} from "node:module";
import {tmpdir} from "node:os";
import {join} from "node:path";

const require = createRequire(import.meta.url);
const OA = join(process.env.OA_BUILD, "oa");
const PATIENCE_MS = 60000;

export class Folder {
  path = mkdtempSync(join(tmpdir(), "oa-ui-"));
  #servers = [];

  constructor() {
    cpSync(new URL("../../examples", import.meta.url), this.path, {recursive: true});
  }

  write(name, text) {
    writeFileSync(join(this.path, name), text);
  }

  /** Runs `oa`, which may end with a run that failed or waits. An object stands for its JSON. */
  oa(words, env = {}) {
    const {status, stdout, stderr} = spawnSync(OA, words.map(word => typeof word === "string" ? word : JSON.stringify(word)),
      {cwd: this.path, env: {PATH: process.env.PATH, ...env}, encoding: "utf8"});
    assert.ok([0, 1, 3].includes(status), stderr);
    return stdout;
  }

  show(id) {
    return JSON.parse(this.oa(["show", id, "--json"]));
  }

  /** Gives the server's process, and the address that it printed. */
  async serve(...words) {
    const child = spawn(OA, ["ui", "--port", "0", ...words], {cwd: this.path, env: {PATH: process.env.PATH}});
    let log = "";
    this.#servers.push(child);
    child.stderr.on("data", part => { log += part; });
    const [printed] = await Promise.race([once(child.stdout, "data"), once(child, "close")]);
    assert.match(String(printed), /^http:/, log);
    return {child, address: String(printed).trim()};
  }

  remove() {
    for (const child of this.#servers) child.kill("SIGKILL");
    rmSync(this.path, {recursive: true, maxRetries: 5});
  }
}

export const FILES = ["triage", "agent", "chat", "summary", "tickets", "invoices"].map(name => `${name}/pipeline.yaml`);

/** Leaves something for every view. */
export function fillStore(folder) {
  const batch = output => ["batch", "tickets/pipeline.yaml", "tickets/tickets.csv", "--meta-column", "tenant", "--output", output];
  const evaluate = name => ["eval", "evaluation/pipeline.yaml", "evaluation/cases.csv", "--name", name, "--override", "name=sorting",
    "--override", `nodes.sort.llm.user.file=${name}.md`];
  folder.oa(evaluate("short"));
  folder.oa(evaluate("detailed"));
  folder.oa(batch("sorted.csv"), {REPLIES: "outage.yaml"});
  folder.oa(["run", "triage/pipeline.yaml", "--id", "ticket-7", "--meta", "tenant=acme", "--input", {text: "Checkout is down for all our customers"}]);
  folder.oa(["fork", "triage/pipeline.yaml", "ticket-7", "--id", "ticket-7-calm", "--from", "classify", "--set", {text: "How do I change my address?"}]);
  folder.oa(["run", "summary/pipeline.yaml", "--id", "report", "--input", {text: "Sales rose in the north. ".repeat(200), part_size: 2000}]);
  folder.oa(["run", "agent/pipeline.yaml", "--id", "order-1042", "--meta", "tenant=globex", "--input", {request: "Order 1042 arrived broken"}]);
  for (const [i, content] of ["Hi", "Where is my parcel?", "I want a refund"].entries())
    folder.oa(["run", "chat/pipeline.yaml", "--id", `ada-${i + 1}`, "--session", "ada", "--meta", "tenant=acme", "--input", {messages: [{role: "user", content}]}]);
}

export const launch = () => require("playwright-core").chromium.launch({
  executablePath: spawnSync("which", ["chromium"], {encoding: "utf8"}).stdout.trim(),
  args: ["--disable-quic"],
});

/** A tab that notes its script's errors and its policy's, and lets no request go elsewhere. */
export async function openTab(browser, address, options = {}) {
  const page = await browser.newPage({viewport: {width: 1280, height: 800}, ...options});
  const {origin} = new URL(address), troubles = [];
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", error => troubles.push(error.message));
  page.on("console", message => /Content.Security.Policy|Trusted/.test(message.text()) && troubles.push(message.text()));
  await page.route(url => url.origin !== origin, route => {
    troubles.push(`fetched ${route.request().url()}`);
    return route.abort();
  });
  await page.goto(address);
  return Object.assign(page, {
    troubles,
    /** Goes to a view, and waits until it is whole and has this text. */
    async visit(hash, text) {
      await page.evaluate(next => new Promise(resolve => {
        if (location.hash === next) resolve();
        addEventListener("hashchange", () => resolve(), {once: true});
        location.hash = next;
      }), hash);
      await page.shows(text);
    },
    async shows(text) {
      await page.locator("main:not([aria-busy]):not(:has(.loading))").filter({hasText: text}).waitFor();
    },
    press: name => page.getByRole("button", {name, exact: true}).click(),
  });
}

/** What axe-core finds, as a line for each fault. */
export async function accessibilityFaults(page) {
  if (!await page.evaluate(() => "axe" in window)) await page.evaluate(require("axe-core").source);
  const {violations} = await page.evaluate(() => window.axe.run({resultTypes: ["violations"], preload: false}));
  return violations.map(({id, nodes}) => `${id}: ${nodes[0].html.slice(0, 120)}: ${nodes[0].failureSummary}`);
}
