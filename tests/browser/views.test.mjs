// Every view, in light on a wide screen and in dark on a phone. SCREENSHOTS names a folder for a
// picture of each.
import assert from "node:assert/strict";
import {test} from "node:test";

import {accessibilityFaults, FILES, fillStore, Folder, launch, openTab} from "./support.mjs";

const SCREENS = {
  light: {colorScheme: "light"},
  dark: {colorScheme: "dark", viewport: {width: 360, height: 740}},
};

function views(folder) {
  const failed = JSON.parse(folder.oa(["runs", "--status", "failed", "--json"]).split("\n")[0]).run_id;
  return {
    runs: ["#/runs", "order-1042"],
    filtered: ["#/runs?where=tenant%3Dnobody", "No run fits"],
    run: ["#/runs/ticket-7", "You sort support tickets"],
    agent: ["#/runs/order-1042", "Teapot"],
    fanout: ["#/runs/report", "summarise ×3"],
    failed: [`#/runs/${failed}`, "provider_unavailable"],
    timeline: ["#/runs/report?tab=timeline", "map[2]"],
    state: ["#/runs/ada-2?tab=state", "Where is my parcel?"],
    start: ["#/start/summary", "Start run"],
    fork: ["#/fork/ticket-7", "The state just before classify"],
    compare: ["#/compare/ticket-7?with=ticket-7-calm", "How do I change my address?"],
    approvals: ["#/approvals", "39.5"],
    sessions: ["#/sessions", "tenant=acme"],
    session: ["#/sessions/ada", "Hello! How can I help?"],
    batches: ["#/batches", "finished"],
    batch: [`#/batches/${failed.split("-")[0]}`, "Failures by cause"],
    evaluations: ["#/evaluations", "0.39–0.78"],
    evaluation: ["#/evaluations/short", "invoice-page"],
    comparison: ["#/comparison?before=short&after=detailed", "right_team better"],
    missing: ["#/runs/100%", "Not found"],
  };
}

test("every view is accessible, and fits its screen", async t => {
  const folder = new Folder(), browser = await launch();
  t.after(() => browser.close().then(() => folder.remove()));
  fillStore(folder);
  const {address} = await folder.serve(...FILES);
  for (const [screen, options] of Object.entries(SCREENS)) {
    const page = await openTab(browser, address, options);
    for (const [name, [hash, text]] of Object.entries(views(folder))) {
      await t.test(`${name}, ${screen}`, async () => {
        await page.visit(hash, text);
        if (process.env.SCREENSHOTS) await page.screenshot({path: `${process.env.SCREENSHOTS}/${name}-${screen}.png`, fullPage: true});
        assert.deepEqual([...await accessibilityFaults(page), ...page.troubles.splice(0)], []);
        assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "it scrolls sideways");
      });
    }
    await page.close();
  }
});
