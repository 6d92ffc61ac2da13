// Starts a new run from just before a node of a stored one, with the state edited.
import {address, changed} from "../address.js";
import {runPath, send} from "../api.js";
import {h} from "../dom.js";
import {fieldInput, form, labelled, readInputs} from "../forms.js";
import {drawGraph} from "../graph.js";
import {heading} from "../heading.js";
import {card, notice, select} from "../parts.js";
import {pipelineOf} from "./run.js";
import {runLink} from "./runs.js";

/**
 * @param {Run} run
 * @param {Shape} shape
 * @param {string} from
 * @param {Fields} state
 */
function forkForm(run, shape, from, state) {
  const node = select({}, Object.keys(run.path[""].nodes).map(name => [name, name]), from);
  node.onchange = () => { location.hash = changed({from: node.value}); };
  /** @type {[string, import("../forms.js").Input][]} */
  const inputs = Object.entries(shape.fields).map(([name, {type}]) => [name, fieldInput(name, type, state[name])]);
  const act = async () => {
    const set = await readInputs(inputs.filter(([, input]) => input.isEdited()));
    const started = await send("POST", `/api${runPath(run.run_id)}/fork?wait=false`, {from, set});
    location.hash = address("compare", run.run_id, {with: started.run_id});
  };
  return form([labelled("from", "the first node to run again", node), h("h3", "", `The state just before ${from}`),
    inputs.map(([, {element}]) => element)], [{label: "Start fork", kind: "primary", act}]);
}

/** @type {View} */
export async function fork(visit) {
  /** @type {Run} */
  const run = await visit.get(runPath(visit.id));
  const shape = pipelineOf(visit, run)?.graph, from = visit.params.get("from") ?? Object.keys(run.path[""]?.nodes ?? {})[0];
  const before = shape && from && await visit.get(`${runPath(visit.id)}/fork`, {from});
  return {title: `Fork ${run.run_id}`, draw: () => [
    heading({title: `Fork a run of ${run.graph}`, about: h("span", "", runLink(run.run_id), " stays as it is. Models and tools are called again, from the node that you choose.")}),
    shape && before ? h("div", "beside",
      card("Path", drawGraph(shape, {"": run.path[""]}, {chosen: from, completed: run.status === "completed", addressOf: node => changed({from: node})})),
      card("The new run", forkForm(run, shape, from, before.state)))
      : notice("This run cannot be forked here", shape ? "It has taken no step yet." : `Start oa ui with the file of the pipeline ${run.graph}.`)]};
}
