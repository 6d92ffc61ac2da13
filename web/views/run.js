// One run: how it stands, what can be done with it, and its steps, timeline and state.
import {address, changed} from "../address.js";
import {runPath, send} from "../api.js";
import {showFields} from "../conversation.js";
import {h, tag} from "../dom.js";
import {moment, money, plural, runDuration, tokens} from "../format.js";
import {form} from "../forms.js";
import {drawGraph} from "../graph.js";
import {chips, heading} from "../heading.js";
import {card, choiceLinks, faint, link, notice, pager, whenLoaded} from "../parts.js";
import {showFailure} from "../values.js";
import {Waterfall} from "../waterfall.js";
import {Progress} from "./progress.js";
import {runLink, runsWhere, statusTag} from "./runs.js";
import {stepList} from "./steps.js";
import {waitList} from "./waits.js";

const TABS = {"": "Steps", "timeline": "Timeline", "state": "State"};
const LATEST_FORKS = 20;
// A run's last spans are saved a moment after the run itself.
const SETTLING_S = 5;
// What comes sooner than this is drawn together with the heading.
const PATIENCE_MS = 300;

/**
 * @param {Visit} visit
 * @param {Summary} run
 */
export const pipelineOf = (visit, run) => visit.pipelines.find(({name}) => name === run.graph);

/**
 * @param {Visit} visit
 * @param {Summary} run
 */
function actions(visit, run) {
  const status = run.standing, path = runPath(run.run_id);
  const resume = {label: "Resume", kind: "primary", act: () => send("POST", `${path}/resume?wait=false`, {}).then(() => visit.refresh())};
  const cancel = {label: "Cancel run", act: async () => {
    if (confirm(`Cancel the run ${run.run_id}?`)) await send("DELETE", path);
    visit.refresh();
  }};
  const offered = status === "completed" || status === "with_vendor" ? [] : status === "running" || status === "suspended" ? [cancel] : [resume];
  return visit.keep(`actions ${status}`, () => form(null, offered, h("a", {class: "button", href: address("fork", run.run_id)}, "Fork")));
}

/**
 * @param {Visit} visit
 * @param {Summary} run
 */
function top(visit, run) {
  return heading({
    title: [h("bdi", "", run.graph), statusTag(run.standing), run.usage?.scripted && tag("note", "scripted")],
    about: [h("code", "", run.run_id), h("span", "", moment(run.started_at)),
      run.session_id && link(address("sessions", "", {id: run.session_id}), `Session ${run.session_id}`),
      run.labels?.batch && link(address("batches", run.labels.batch), "Its batch"), chips(run.metadata, runsWhere)],
    figures: {"Duration": runDuration(run), "Tokens in / out": tokens(run.usage), "Cost": money(run.usage?.cost)},
    actions: pipelineOf(visit, run) && actions(visit, run),
  });
}

/** @param {Run} run */
function relatives({run_id: id, forked_from: origin, forks}) {
  return (origin || forks.length > 0) && card("Forks", h("ul", "relatives",
    origin && h("li", "", faint("Forked from "), runLink(origin.run_id),
      h("div", "line", faint(`at ${origin.node}`), link(address("compare", origin.run_id, {with: id}), "Compare"))),
    forks.slice(-LATEST_FORKS).reverse().map(fork => h("li", "", runLink(fork.run_id),
      h("div", "line", statusTag(fork.status), faint(`from ${fork.node}`), link(address("compare", id, {with: fork.run_id}), "Compare")))),
    forks.length > LATEST_FORKS && h("li", "faint", `and ${plural(forks.length - LATEST_FORKS, "earlier fork")}`)));
}

/**
 * @param {Visit} visit
 * @param {Run} run
 */
function steps(visit, run) {
  const chosen = visit.params.get("node"), isLong = run.steps.total > run.steps.size || visit.params.has("status");
  const graph = drawGraph(pipelineOf(visit, run)?.graph, run.path,
    {chosen, completed: run.status === "completed", addressOf: node => changed({node: node === chosen ? null : node})});
  return h("div", "beside",
    h("div", "stack", card("Path", graph), relatives(run)),
    h("div", "stack", h("h2", "unseen", "Steps"),
      (chosen || isLong) && h("div", "toolbar", isLong && choiceLinks("status", {"": "All steps", "failed": "Failed", "suspended": "Waiting"}),
        chosen && h("a", {"class": "button", "href": changed({node: null}), "aria-label": `Remove the filter ${chosen}`}, chosen, faint("×"))),
      stepList(visit, run), pager(run.steps)));
}

/**
 * Draws the first spans, and asks for all if those are not.
 * @param {Visit} visit
 * @param {string} id
 * @param {{spans: Span[], total: number}} first
 */
function timeline(visit, id, {spans, total}) {
  if (!total) return notice("No spans", "The run has only just begun, was killed in its first seconds, or was run by a program that keeps none.");
  const all = spans.length < total ? visit.getLater(`${runPath(id)}/spans`, {all: 1}, total).value?.spans ?? spans : spans;
  const waterfall = visit.keep("waterfall", () => new Waterfall());
  waterfall.show(all, total);
  return waterfall.element;
}

/** @type {View} */
export async function run(visit) {
  const {params} = visit, tab = params.get("tab");
  /** @type {Summary} */
  const shown = await visit.get(`${runPath(visit.id)}/summary`);
  const isLive = shown.standing === "running";
  const isSettled = !isLive && Date.now() / 1000 > shown.last_saved_at + SETTLING_S;
  const version = isLive || (tab === "timeline" && !isSettled) ? null : `${shown.status} ${shown.last_saved_at}`;
  const content = tab === "timeline" ? visit.getLater(`${runPath(shown.run_id)}/spans`, {}, version)
    : visit.getLater(runPath(shown.run_id), {node: params.get("node"), status: params.get("status"), offset: params.get("offset")}, version);
  const waits = shown.standing === "suspended" && waitList(visit, shown, Number(params.get("waits")));
  const progress = visit.keep("progress", () => new Progress());
  if (isLive && pipelineOf(visit, shown)) progress.follow(visit, shown.run_id);
  await Promise.race([content.arrival, new Promise(resolve => setTimeout(resolve, PATIENCE_MS))]);
  const isFinal = shown.status === "completed" && isSettled && content.version === version;
  return {title: `${shown.graph} ${shown.run_id}`, live: !isFinal, draw: () => [
    top(visit, shown),
    shown.error && showFailure(shown.error),
    shown.standing === "interrupted" && h("p", "warning", "Whatever was running this has stopped. It can be resumed from its last saved step."),
    shown.standing === "with_vendor" && h("p", "card padded", "A model call of this run is in a vendor's batch, and needs no answer from you. Its ",
      h("code", "", "oa batch"), " collects the reply."),
    progress.element,
    waits && card("Waiting for an answer", waits()),
    choiceLinks("tab", TABS, {kind: "tabs", clears: {node: null, status: null}}),
    whenLoaded(content, value => tab === "timeline" ? timeline(visit, shown.run_id, value)
      : tab === "state" ? card("State, as last saved", showFields(value.state ?? {})) : steps(visit, value))]};
}
