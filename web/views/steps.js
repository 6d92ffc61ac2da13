// A run's steps, each with its calls and what it changed.
import {runPath} from "../api.js";
import {showCall, showFields} from "../conversation.js";
import {h, tag} from "../dom.js";
import {duration, moment, placeName} from "../format.js";
import {faint, fold} from "../parts.js";
import {showFailure, showValue} from "../values.js";
import {statusTag} from "./runs.js";

// In a longer list, only the steps that went wrong are open at first.
const MAX_OPEN_STEPS = 12, LATEST_MESSAGES = 4;
/** @type {Record<string, string>} */
const EVENTS = {start: "Started", signal: "Answered", resume: "Resumed"};

/**
 * @param {string} title
 * @param {Child} content
 */
const part = (title, content) => content && h("div", "part", h("h3", "", title), content);

/** @param {Step} step */
function changes({kind, writes, additions, unrecorded}) {
  return [writes && part(kind === "start" ? "State" : "Wrote", showFields(writes, LATEST_MESSAGES)),
    additions && part("Added", showFields(additions, LATEST_MESSAGES)),
    unrecorded && h("p", "faint", "What this step changed was not kept.")];
}

/** @param {Step} step */
function signalOf({kind, signal}) {
  if (!signal) return null;
  if (kind !== "signal") return part("Waits for", showValue({signal_id: signal.signal_id, ...signal.metadata && {metadata: signal.metadata}}));
  return part(signal.expired ? "Nobody answered in time" : signal.by ? `Answer by ${signal.by}` : "Answer", showValue(signal.answer));
}

/** @param {Step} step */
function summaryOf(step) {
  const fields = step.in_agent ? [] : Object.keys({...step.writes, ...step.additions});
  const tools = step.calls?.filter(call => call.kind === "tool").map(call => call.name) ?? [];
  return [h("span", "number faint", step.step), h("strong", "", EVENTS[step.kind] ?? placeName(step)),
    step.status && step.status !== "completed" && statusTag(step.status),
    (step.attempts ?? 1) > 1 && tag("note", `${step.attempts} attempts`),
    h("span", "faint clip", (fields.length ? fields : tools).join(", ")),
    h("span", "end faint", step.at ? moment(step.at) : duration(step.ms))];
}

/**
 * @param {Visit} visit
 * @param {Run} run
 * @param {Step} step
 */
function contentOf(visit, run, step) {
  const key = `${run.run_id} ${step.position}`;
  /** @param {number} index */
  const whole = async index => (await visit.get(runPath(run.run_id), {offset: step.position, whole: 1})).steps.items[0].calls[index];
  const hasChanges = Boolean(step.writes || step.additions || step.unrecorded);
  const content = [step.calls?.map((call, i) => showCall(call, `${key} ${i}`, () => whole(i))),
    step.error && showFailure(step.error), signalOf(step),
    hasChanges && (step.in_agent ? fold(`${key} own`, faint("The agent's own state"), () => changes(step)) : changes(step))];
  return content.some(Boolean) ? content : faint("It changed nothing.");
}

/**
 * @param {Visit} visit
 * @param {Run} run
 */
export function stepList(visit, run) {
  const {items, total} = run.steps;
  if (!items.length) return h("p", "card padded faint", "There is no such step.");
  return h("div", "card steps", items.map(step => fold(`${run.run_id} ${step.position}`, summaryOf(step),
    () => contentOf(visit, run, step), total <= MAX_OPEN_STEPS || step.status === "failed")));
}
