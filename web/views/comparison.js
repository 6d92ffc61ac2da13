// Two evaluations compared: the verdict on each check, and each case that differs.
import {address} from "../address.js";
import {scoreText} from "../charts.js";
import {h, tag} from "../dom.js";
import {count, plural} from "../format.js";
import {heading} from "../heading.js";
import {card, link, notice, pager, table} from "../parts.js";
import {showFailure, showValue, sideBySide} from "../values.js";
import {finding} from "./evaluation.js";
import {chooser} from "./evaluations.js";

/** @type {Record<string, [string, string]>} */
const VERDICTS = {
  better: ["completed", "better"], worse: ["failed", "worse"], same: ["", "the same"],
  unclear: ["note", "could be chance"], too_few: ["note", "too few to tell"],
};
const NAMED = 5;

/** @param {Comparison} shown */
function mismatches({mismatch, before, after}) {
  /** @type {Record<string, string>} */
  const kinds = {only_before: `only in ${before}`, only_after: `only in ${after}`, edited: "that were edited"};
  return Object.entries(mismatch).map(([what, lists]) => Object.entries(lists).map(([kind, names]) => names.length > 0 &&
    h("p", "warning", `The ${what} ${kinds[kind]} (${count(names.length)}): ${names.slice(0, NAMED).join(", ")}${names.length > NAMED ? ", …" : ""}`)));
}

/**
 * @param {Comparison} shown
 * @param {{before: Result, after: Result}} results
 */
function showCase(shown, {before, after}) {
  const both = [before, after], checks = Object.entries(shown.checks);
  return card([before.id, checks.map(([name, {better, worse}]) =>
    better.includes(before.id) ? tag("completed", `${name} better`) : worse.includes(before.id) && tag("failed", `${name} worse`))],
  h("div", "case", showValue(Object.fromEntries(Object.entries(after.case).filter(([key]) => key !== "id")))),
  h("div", "pair", h("div", "faint", "run"), both.map((result, i) =>
    h("div", "", link(address("runs", result.run_id), i ? shown.after : shown.before), result.error && showFailure(result.error)))),
  sideBySide(before.output, after.output),
  checks.map(([name]) => h("div", "pair", h("div", "faint", name), both.map(result => h("div", "", finding(result.checks[name]))))));
}

/** @type {View} */
export async function comparison(visit) {
  const {params} = visit;
  /** @type {[Comparison, Figures[]]} */
  const [shown, all] = await Promise.all([
    visit.get("/comparison", {before: params.get("before"), after: params.get("after"), offset: params.get("offset")}), visit.get("/evaluations")]);
  return {title: `${shown.before} and ${shown.after}`, draw: () => [
    heading({
      title: `${shown.before} → ${shown.after}`,
      about: `${plural(shown.cases, "case")} in both, of which ${count(shown.outputs.total)} differ`,
      actions: chooser(all.reverse(), shown.before, shown.after),
    }),
    mismatches(shown),
    card("Checks", table(Object.entries(shown.checks), [
      ["Check", ([name]) => name],
      ["Verdict", ([, check]) => tag(...VERDICTS[check.verdict] ?? ["", check.verdict])],
      [link(address("evaluations", shown.before), shown.before), ([, check]) => scoreText(check.before), "number"],
      [link(address("evaluations", shown.after), shown.after), ([, check]) => scoreText(check.after), "number"],
      ["Cases better", ([, check]) => count(check.better.length), "number wide"],
      ["Cases worse", ([, check]) => count(check.worse.length), "number wide"],
      ["Adjusted p", ([, check]) => check.adjusted_p < 0.001 ? "< 0.001" : check.adjusted_p?.toFixed(3), "number wide"],
    ])),
    shown.outputs.items.map(results => showCase(shown, results)),
    !shown.outputs.total && notice("No case differs", "Both gave the same outputs and scores for the cases that they share."),
    pager(shown.outputs)]};
}
