// The list of runs with its filters, and the table of runs that other views use too.
import {address, changed} from "../address.js";
import {h, tag} from "../dom.js";
import {moment, money, runDuration, tokens} from "../format.js";
import {chips, heading} from "../heading.js";
import {choiceLinks, faint, link, notice, pageButton, select, table} from "../parts.js";

const STATUSES = {"": "All", "running": "Running", "suspended": "Waiting", "completed": "Completed", "failed": "Failed", "cancelled": "Cancelled"};
/** @type {[string, string][]} */
const PERIODS = [["", "Any time"], ["1", "Last hour"], ["24", "Last 24 hours"], ["168", "Last 7 days"], ["720", "Last 30 days"]];
const FILTERS = ["pipeline", "status", "where", "hours", "day"];

/** @type {Record<string, string>} */
const LABELS = {suspended: "waiting", with_vendor: "with vendor"};

/** @param {string} status */
export const statusTag = status => tag(status, LABELS[status] ?? status);

/** @param {string} id */
export const runLink = id => h("a", {class: "id", href: address("runs", id), title: id}, id);

/** @param {string} pair */
export const runsWhere = pair => address("runs", "", {where: pair});

/** @param {Summary[]} list */
export const runTable = list => table(list, [
  list.some(run => run.row) && ["Row", run => run.row, "number"],
  ["Run", run => runLink(run.run_id)],
  ["Status", run => h("span", "line", statusTag(run.standing), h("span", "faint wide",
    run.standing === "suspended" ? run.suspension?.metadata?.tool ?? run.suspension?.signal_id : run.error?.category))],
  !list.some(run => run.row) && ["Pipeline", run => run.graph],
  ["Metadata", run => h("span", "line", chips(run.metadata, runsWhere)), "wide"],
  ["Started", run => faint(moment(run.started_at ?? run.last_saved_at)), "wide"],
  ["Duration", runDuration, "number wide"],
  ["Tokens in / out", run => tokens(run.usage), "number wide"],
  ["Cost", run => run.usage?.scripted ? faint("scripted") : money(run.usage?.cost), "number wide"],
]);

/**
 * @param {Visit} visit
 * @param {Runs} page
 */
export const runPager = ({params}, {cursor}) => (cursor || params.has("cursor")) && h("div", "pager",
  pageButton("Newest", params.has("cursor") && changed({})), pageButton("Older", cursor && changed({cursor})));

/**
 * A box for conditions on metadata, and a button to take each away.
 * @param {URLSearchParams} params
 */
export function metadataFilter(params) {
  const given = params.getAll("where");
  const box = h("input", {"name": "where", "placeholder": "Metadata: key=value", "aria-label": "Metadata, as key=value", "pattern": "[^=]+=.*", "title": "key=value"});
  box.onchange = () => {
    if (!box.value || !box.reportValidity()) return;
    const key = box.value.slice(0, box.value.indexOf("=") + 1);
    location.hash = changed({where: [...given.filter(pair => !pair.startsWith(key)), box.value]});
  };
  return [box, given.map(pair => h("a", {"class": "button", "href": changed({where: given.filter(other => other !== pair)}),
    "aria-label": `Remove the filter ${pair}`}, pair, faint("×")))];
}

/**
 * @param {Visit} visit
 * @param {Summary[]} seen
 */
function filters({params, pipelines}, seen) {
  const names = new Set([...pipelines.map(({name}) => name), ...seen.map(run => run.graph)]);
  const pipeline = h("input", {"name": "pipeline", "type": "search", "list": "pipelines", "placeholder": "Any pipeline", "aria-label": "Pipeline", "value": params.get("pipeline")});
  const hours = select({"name": "hours", "aria-label": "Saved within"}, PERIODS, params.get("hours"));
  const day = h("input", {"name": "day", "type": "date", "aria-label": "Saved on", "value": params.get("day")});
  pipeline.onchange = () => { location.hash = changed({pipeline: pipeline.value.trim()}); };
  hours.onchange = () => { location.hash = changed({hours: hours.value, day: null}); };
  // While a year is typed, it passes through 0002, 0020 and 0202.
  day.onchange = () => { if (!day.value.startsWith("0")) location.hash = changed({day: day.value, hours: null}); };
  return h("div", "toolbar", choiceLinks("status", STATUSES), pipeline,
    h("datalist", {id: "pipelines"}, [...names].sort().map(name => new Option(name))), hours, day, metadataFilter(params));
}

/** @param {URLSearchParams} params */
function period(params) {
  if (!params.has("day")) return {since: params.has("hours") ? Date.now() / 1000 - Number(params.get("hours")) * 3600 : null};
  const date = new Date(`${params.get("day")}T00:00`);
  return {since: date.getTime() / 1000, until: date.setDate(date.getDate() + 1) / 1000};
}

/** @type {View} */
export async function runs(visit) {
  const {params, pipelines} = visit;
  /** @type {Runs} */
  const page = await visit.get("/runs", {
    graph: params.get("pipeline"), status: params.get("status"), where: params.getAll("where"), cursor: params.get("cursor"), ...period(params),
  });
  const nothing = () => FILTERS.some(name => params.has(name))
    ? notice("No run fits these filters", link("#/runs", "Show all runs"))
    : notice("No runs yet", ["Start one ", pipelines.length > 0 && [link("#/start", "here"), " or "], "with ", h("code", "", "oa run FILE"), ". It will appear by itself."]);
  return {title: "Runs", live: true, draw: () => [
    heading({title: "Runs", actions: pipelines.length > 0 && h("a", {class: "button primary", href: "#/start"}, "New run")}),
    visit.keep("filters", () => filters(visit, page.runs)),
    page.runs.length ? h("div", "card", runTable(page.runs)) : nothing(),
    runPager(visit, page)]};
}
