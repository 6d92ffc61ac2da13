// The list of batches, and one batch with its failures and rows.
import {address, changed} from "../address.js";
import {progress} from "../charts.js";
import {h, tag} from "../dom.js";
import {count, moment, money} from "../format.js";
import {heading} from "../heading.js";
import {card, choiceLinks, faint, link, notice, pager, table, whenLoaded} from "../parts.js";
import {runLink, runTable, statusTag} from "./runs.js";

// A batch with more runs shows its first rows at once, and its counts when all have been read.
const RUNS_AT_FIRST = "2000";

/** @param {BatchEntry | PartialBatch} entry */
const nameOf = ({output, id}) => output?.split("/").pop() || id;

/** @param {Batch} shown */
const standing = ({live, pending, suspended, with_vendor: withVendor}) => live ? tag("running") : withVendor ? statusTag("with_vendor")
  : pending ? tag("interrupted", "stopped") : suspended ? tag("suspended", "waiting") : tag("completed", "finished");

/** @param {Batch} shown */
const spend = ({spent, budget, scripted}) => (money(spent) || (scripted ? "scripted" : "0")) + (budget ? ` of ${budget}` : "");

/** @type {View} */
export async function batches(visit) {
  /** @type {{batches: Page<BatchEntry>}} */
  const {batches: page} = await visit.get("/batches", {offset: visit.params.get("offset")});
  /** @type {{entry: BatchEntry, counts: Later<Batch>}[]} */
  const rows = page.items.map(entry => ({entry, counts: visit.getLater(`/batches/${entry.id}`, {}, entry.finished ? entry.saved_at : null)}));
  return {title: "Batches", live: true, draw: () => [
    heading({title: "Batches"}),
    rows.length ? h("div", "card", table(rows, [
      ["Output", ({entry}) => h("a", {href: address("batches", entry.id), title: entry.output}, nameOf(entry))],
      ["Status", ({counts}) => counts.value && standing(counts.value)],
      ["Pipeline", ({counts}) => counts.value?.pipeline, "wide"],
      ["Progress", ({counts}) => whenLoaded(counts, progress)],
      ["Rows", ({entry}) => count(entry.rows), "number"],
      ["Failed", ({counts}) => counts.value && count(counts.value.failed), "number wide"],
      ["Spent", ({counts}) => counts.value && spend(counts.value), "number wide"],
      ["Last saved", ({entry}) => faint(moment(entry.saved_at)), "number wide"],
    ])) : notice("No batches yet", ["Run a pipeline over a table with ", h("code", "", "oa batch FILE rows.csv --output results.csv"), "."]),
    pager(page)]};
}

/** @param {Batch} shown */
function failures({failures: groups, invalid}) {
  const causes = Object.entries(groups).sort(([, one], [, other]) => other.count - one.count);
  return (causes.length > 0 || invalid > 0) && card("Failures by cause",
    causes.length > 0 && table(causes, [
      ["Cause", ([category]) => link(changed({status: "failed", category}), category)],
      ["Rows", ([, group]) => count(group.count), "number"],
      ["First run", ([, group]) => runLink(group.run_id), "wide"],
      ["Its message", ([, group]) => group.message, "wraps"],
    ]),
    invalid > 0 && h("p", "faint", `Rows that have no run, since they are invalid or were erased: ${count(invalid)}. The output file says why.`));
}

/** @param {Batch} shown */
const overview = shown => [
  heading({
    title: [h("bdi", "", nameOf(shown)), standing(shown)],
    about: [h("span", "", shown.pipeline), h("code", "", shown.output), h("span", "", moment(shown.saved_at))],
    figures: {
      Rows: count(shown.rows), Completed: count(shown.completed), Failed: count(shown.failed),
      Waiting: shown.suspended > 0 && count(shown.suspended), Pending: shown.pending > 0 && count(shown.pending),
      "Of those, with vendor": shown.with_vendor > 0 && count(shown.with_vendor), Spent: spend(shown),
    },
  }),
  progress(shown),
  !shown.live && shown.pending > 0 && h("p", "warning", "Nothing is running this batch. Repeat its command to continue it."),
  failures(shown)];

/**
 * @param {Batch | PartialBatch} shown
 * @param {string | null} category
 */
function rowList(shown, category) {
  const isWhole = !("is_partial" in shown), rows = shown.runs.items.sort((one, other) => Number(one.row) - Number(other.row));
  return [
    h("div", "toolbar", choiceLinks("status", {"": "All rows", "completed": "Completed", "failed": "Failed", "suspended": "Waiting"}, {clears: {category: null}}),
      category && h("a", {"class": "button", "href": changed({category: null}), "aria-label": `Remove the filter ${category}`}, category, faint("×"))),
    rows.length ? h("div", "card", runTable(rows)) : isWhole && notice("No such rows", "A row is listed once its run has begun."),
    (isWhole || rows.length > 0) && pager(shown.runs, isWhole)];
}

/** @type {View} */
export async function batch(visit) {
  const {params} = visit, category = params.get("category");
  const path = `/batches/${encodeURIComponent(visit.id)}`, query = {status: params.get("status"), category, offset: params.get("offset")};
  /** @type {Batch | PartialBatch} */
  const first = await visit.get(path, {...query, max_runs: RUNS_AT_FIRST});
  const title = `Batch ${nameOf(first)}`;
  if (!("is_partial" in first))
    return {title, live: first.live || !first.finished, draw: () => [overview(first), rowList(first, category)]};
  const version = first.finished ? first.saved_at ?? null : null;
  /** @type {Later<Batch>} */
  const whole = visit.getLater(path, query, version);
  return {title, live: version === null || whole.version !== version, draw: () => [
    !whole.value && heading({title: h("bdi", "", nameOf(first)), about: [h("code", "", first.output)]}),
    whenLoaded(whole, overview),
    rowList(whole.value ?? first, category)]};
}
