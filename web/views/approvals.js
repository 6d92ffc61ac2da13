// Every run that waits for an answer.
import {h} from "../dom.js";
import {moment} from "../format.js";
import {chips, heading} from "../heading.js";
import {card, notice} from "../parts.js";
import {metadataFilter, runLink, runPager, runsWhere} from "./runs.js";
import {waitList} from "./waits.js";

/** @type {View} */
export async function approvals(visit) {
  const {params} = visit;
  /** @type {Runs} */
  const page = await visit.get("/runs", {status: "suspended", where: params.getAll("where"), cursor: params.get("cursor")});
  const waits = page.runs.map(run => waitList(visit, run));
  return {title: "Approvals", live: true, draw: () => [
    heading({title: "Approvals"}),
    visit.keep("filters", () => h("div", "toolbar", metadataFilter(params))),
    page.runs.map((run, i) => card([run.graph, runLink(run.run_id), chips(run.metadata, runsWhere),
      h("span", "end faint", `since ${moment(run.last_saved_at)}`)], waits[i]())),
    !page.runs.length && notice(params.has("where") ? "Nothing with this metadata is waiting" : "Nothing is waiting",
      ["A run appears here when it reaches a ", h("code", "", "suspend"), " node, or calls a tool that has ", h("code", "", "approval: true"), "."]),
    runPager(visit, page)]};
}
