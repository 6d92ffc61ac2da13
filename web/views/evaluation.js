// One evaluation: its scores, and each case with what its checks found.
import {interval, scoreText} from "../charts.js";
import {h, tag} from "../dom.js";
import {count, duration, moment, money, text, tokens} from "../format.js";
import {heading} from "../heading.js";
import {card, choiceLinks, faint, fold, notice, pager, table} from "../parts.js";
import {showFailure, showValue} from "../values.js";
import {runLink, statusTag} from "./runs.js";

const MAX_LABELS = 12;

/** @param {Result["checks"][string] | undefined} found */
export function verdict(found) {
  if (!found) return faint("none");
  if (found.error || found.score === null) return tag("failed", "error");
  return found.score === 1 ? tag("completed", "pass") : found.score === 0 ? tag("failed", "fail") : tag("note", scoreText(found.score));
}

/** @param {Result["checks"][string] | undefined} found */
export const finding = found => [verdict(found), " ", found && [
  "expected" in found && found.score !== 1 && `expected ${text(found.expected)}, got ${text(found.actual)}`, found.reason, found.error && text(found.error)]];

/** @param {Result} result */
function details(result) {
  /** @type {[string, Child][]} */
  const checks = Object.entries(result.checks).map(([name, found]) => [name, finding(found)]);
  const rows = [["case", showValue(result.case)], ["output", showValue(result.output)], ...checks, ["run", runLink(result.run_id)]];
  return [result.error && showFailure(result.error), h("dl", "entries", rows.map(([name, value]) => [h("dt", "", name), h("dd", "", value)]))];
}

/** @param {[string, Record<string, Record<string, number>>]} entry */
function confusion([check, counts]) {
  const labels = [...new Set([...Object.keys(counts), ...Object.values(counts).flatMap(Object.keys)])];
  /** @type {[string, (expected: string) => Child, string][]} */
  const columns = labels.map(actual => [actual, expected => counts[expected][actual]
    ? tag(expected === actual ? "completed" : "failed", count(counts[expected][actual])) : faint("·"), "number"]);
  return labels.length <= MAX_LABELS && card([check, faint("Expected, against what the runs gave")],
    table(labels.filter(label => label in counts), [["Expected", expected => expected], ...columns]));
}

/** @type {View} */
export async function evaluation(visit) {
  /** @type {Evaluation} */
  const shown = await visit.get("/evaluation", {name: visit.id, misses: visit.params.get("misses"), offset: visit.params.get("offset")});
  return {title: `Evaluation ${shown.name}`, draw: () => [
    heading({
      title: [h("bdi", "", shown.name), Boolean(shown.runs?.scripted) && tag("note", "scripted")],
      about: [h("span", "", `An evaluation of ${shown.pipeline}`), h("span", "", moment(shown.created_at))],
      figures: {
        "Cases": count(shown.cases ?? 0) + (shown.repeat > 1 ? ` × ${shown.repeat}` : ""), "Failed runs": count(shown.runs?.failed ?? 0),
        "Median time": shown.seconds && duration(shown.seconds.median * 1000), "Tokens in / out": tokens(shown.uncached_usage),
        "Cost": money(shown.uncached_usage?.cost), "Judges' cost": money(shown.judges_usage?.cost),
      },
    }),
    h("div", "halves", card("Scores", table(Object.entries(shown.checks ?? {}), [
      ["Check", ([name]) => name], ["Mean and 95 % interval", ([, score]) => interval(score)], ["Errors", ([, score]) => count(score.errors), "number"],
    ])), Object.entries(shown.confusion ?? {}).map(confusion)),
    h("div", "toolbar", choiceLinks("misses", {"": "All cases", "yes": "Below full marks"})),
    shown.results.items.length ? h("div", "card steps", shown.results.items.map(result => fold(result.run_id,
      [h("strong", "", result.id), result.status !== "completed" && statusTag(result.status), h("span", "faint clip wide", text(result.output).slice(0, 200)),
        h("span", "end line", Object.entries(result.checks).map(([name, found]) => [h("span", "faint wide", name), verdict(found)]))],
      () => details(result)))) : notice("No such cases", visit.params.has("misses") ? "Every case has full marks." : "Its runs have been erased."),
    pager(shown.results)]};
}
