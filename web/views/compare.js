// Two runs side by side, such as one and its fork.
import {Refusal, runPath} from "../api.js";
import {h} from "../dom.js";
import {money, runDuration, tokens} from "../format.js";
import {heading} from "../heading.js";
import {card, faint, pager} from "../parts.js";
import {showFailure, sideBySide} from "../values.js";
import {runLink, statusTag} from "./runs.js";
import {stepList} from "./steps.js";

/** @type {View} */
export async function compareRuns(visit) {
  const other = visit.params.get("with");
  if (!other) throw new Refusal(404, "The address names no run to compare with.");
  /** @type {Run[]} */
  const both = await Promise.all([visit.id, other].map(id => visit.get(runPath(id), {offset: visit.params.get("offset")})));
  /**
   * @param {string} name
   * @param {(run: Run) => Child} cell
   */
  const row = (name, cell) => both.some(cell) && h("div", "pair", h("div", "faint", name), both.map(run => h("div", "", cell(run))));
  return {title: "Compare runs", live: both.some(run => run.status !== "completed"), draw: () => [
    heading({title: `Two runs of ${both[0].graph}`}),
    card("Outcome", row("run", run => [runLink(run.run_id), run.forked_from && faint(` forked at ${run.forked_from.node}`)]),
      row("status", run => statusTag(run.standing)), row("error", run => run.error && showFailure(run.error)),
      row("nodes", run => Object.keys(run.path[""]?.nodes ?? {}).join(", ")),
      row("duration", runDuration), row("tokens in / out", run => tokens(run.usage)), row("cost", run => money(run.usage?.cost))),
    card("State", sideBySide(both[0].state, both[1].state)),
    h("div", "halves", both.map(run => h("div", "stack", h("h2", "line", "Steps of", runLink(run.run_id)), stepList(visit, run)))),
    pager(both[0].steps.total > both[1].steps.total ? both[0].steps : both[1].steps)]};
}
