// The evaluations of one pipeline: their scores, how those went over time, and against their cost.
import {address} from "../address.js";
import {interval, plot} from "../charts.js";
import {h, tag} from "../dom.js";
import {count, duration, moment, money} from "../format.js";
import {form} from "../forms.js";
import {heading} from "../heading.js";
import {card, choiceLinks, faint, link, notice, pager, select, table} from "../parts.js";

const PAGE_SIZE = 50;

/** @param {Figures[]} list */
const checksOf = list => [...new Set(list.flatMap(one => Object.keys(one.checks ?? {})))];

/**
 * @param {Figures[]} list
 * @param {(one: Figures, index: number) => number} across
 */
const seriesOf = (list, across) => Object.fromEntries(checksOf(list).map(check =>
  [check, list.flatMap((one, i) => one.checks?.[check] ? [{x: across(one, i), score: one.checks[check], name: one.name}] : [])]));

/** @param {Figures[]} list Finished ones, oldest first. */
function charts(list) {
  const isPriced = list.some(one => one.uncached_usage?.cost);
  const measured = list.filter(one => !isPriced || one.uncached_usage?.cost);
  /** @param {Figures} one */
  const price = ({uncached_usage: usage, cases, repeat}) =>
    (isPriced ? usage?.cost ?? 0 : (usage?.input_tokens ?? 0) + (usage?.output_tokens ?? 0)) / ((cases || 1) * repeat);
  // The axis ends where each quarter of it is a round number.
  const quarter = (Math.max(0, ...measured.map(price)) || 4) / 4, unit = 10 ** Math.floor(Math.log10(quarter));
  const most = 4 * unit * Math.ceil(quarter / unit);
  /** @param {number} index */
  const along = index => list.length > 1 ? index / (list.length - 1) : 0.5;
  return h("div", "halves",
    h("div", "card padded", plot("Scores over time", seriesOf(list, (_, i) => along(i)),
      {joined: true, marks: list.map(({name}, i) => ({x: along(i), label: name}))})),
    h("div", "card padded", plot(`Quality against ${isPriced ? "cost" : "tokens"} per run`, seriesOf(measured, one => price(one) / most),
      {named: true, marks: [0, 0.25, 0.5, 0.75, 1].map(x => ({x, label: isPriced ? money(x * most) || "0" : count(Math.round(x * most))}))})));
}

/**
 * @param {Figures[]} list
 * @param {string} before
 * @param {string} after
 */
export function chooser(list, before, after) {
  /** @type {[string, string][]} */
  const names = list.filter(one => one.finished).map(({name}) => [name, name]);
  const boxes = [select({"name": "before", "aria-label": "Before"}, names, before), select({"name": "after", "aria-label": "After"}, names, after)];
  const made = form([boxes[0], faint("with"), boxes[1]], [{label: "Compare", kind: "primary", act: async () => {
    location.hash = address("comparison", "", {before: boxes[0].value, after: boxes[1].value});
  }}]);
  made.className = "inline";
  return made;
}

/** @type {View} */
export async function evaluations(visit) {
  /** @type {Figures[]} */
  const all = (await visit.get("/evaluations")).reverse();
  const pipelines = [...new Set(all.map(one => one.pipeline))];
  const list = all.filter(one => one.pipeline === (visit.params.get("of") ?? pipelines[0]));
  const offset = Number(visit.params.get("offset")), items = list.slice(offset, offset + PAGE_SIZE);
  const finished = items.filter(one => one.finished);
  /** @type {[string, (one: Figures) => Child][]} */
  const scores = checksOf(items).map(check => [check, one => interval(one.checks?.[check])]);
  return {title: "Evaluations", live: true, draw: () => [
    heading({title: "Evaluations", actions: finished.length > 1 &&
      visit.keep(`chooser ${finished.length}`, () => chooser(list, finished[1].name, finished[0].name))}),
    pipelines.length > 1 && h("div", "toolbar", choiceLinks("of", Object.fromEntries(pipelines.map((name, i) => [i ? name : "", name])))),
    checksOf(finished).length > 0 && charts([...finished].reverse()),
    items.length ? card([items[0].pipeline, faint("Each score is a mean, with its 95 % interval.")], table(items, [
      ["Name", one => h("span", "line", one.finished ? link(address("evaluations", one.name), one.name) : [one.name, tag("interrupted", "unfinished")],
        Boolean(one.runs?.scripted) && tag("note", "scripted"))],
      ...scores,
      ["Cases", one => one.cases && count(one.cases), "number wide"],
      ["Cost", one => money(one.uncached_usage?.cost), "number wide"],
      ["Median time", one => one.seconds && duration(one.seconds.median * 1000), "number wide"],
      ["Began", one => faint(moment(one.created_at)), "number wide"],
    ])) : notice("No evaluations yet", ["Give a pipeline ", h("code", "", "checks"), ", and score it with ", h("code", "", "oa eval FILE cases.csv"), "."]),
    pager({items, offset, size: PAGE_SIZE, total: list.length})]};
}
