// Starts a run from a form that is made of the pipeline's fields.
import {address, queryText} from "../address.js";
import {Refusal, send} from "../api.js";
import {h} from "../dom.js";
import {fieldInput, form, labelled, readInputs} from "../forms.js";
import {drawGraph} from "../graph.js";
import {heading} from "../heading.js";
import {card, fold, notice} from "../parts.js";

/** @param {string} typed */
function readMetadata(typed) {
  return Object.fromEntries(typed.split("\n").filter(line => line.trim()).map(line => {
    const pair = /^\s*([^=]+?)\s*=\s*(.*?)\s*$/.exec(line);
    if (!pair) throw new Error(`metadata needs key=value on each line, not "${line}"`);
    return [pair[1], pair[2]];
  }));
}

/** @param {Pipeline} pipeline */
function startForm({name, input, graph}) {
  /** @param {string} field */
  const isRequired = field => !("default" in graph.fields[field]);
  /** @type {[string, import("../forms.js").Input][]} */
  const inputs = input.map(field => [field, fieldInput(field, graph.fields[field].type, graph.fields[field].default, isRequired(field))]);
  const optional = inputs.filter(([field]) => !isRequired(field));
  const metadata = h("textarea", {rows: 2, placeholder: "tenant=acme"}), session = h("input");
  const act = async () => {
    const started = await send("POST", `/runs${queryText({pipeline: name, wait: "false"})}`, {
      input: await readInputs(inputs.filter(([field, {isEdited}]) => isRequired(field) || isEdited())),
      metadata: readMetadata(metadata.value), session_id: session.value.trim() || undefined,
    });
    location.hash = address("runs", started.run_id);
  };
  return form([
    inputs.map(([field, {element}]) => isRequired(field) && element),
    optional.length > 0 && fold("optional", "Fields that have a default", () => optional.map(([, {element}]) => element), optional.length === inputs.length),
    labelled("metadata", "key=value on each line", metadata), labelled("session", "to continue a conversation", session),
  ], [{label: "Start run", kind: "primary", act}]);
}

/** @type {View} */
export async function start({id, pipelines}) {
  const pipeline = id ? pipelines.find(({name}) => name === id) : pipelines[0];
  if (id && !pipeline) throw new Refusal(404, `oa ui was not given the file of the pipeline "${id}".`);
  return {title: "New run", draw: () => [
    heading({title: "New run", about: pipeline && h("code", "", pipeline.file)}),
    pipelines.length > 1 && h("div", "toolbar", h("div", "segments", pipelines.map(({name}) =>
      h("a", {"href": address("start", name), "aria-current": String(name === pipeline?.name)}, name)))),
    pipeline ? h("div", "beside", card("Graph", drawGraph(pipeline.graph)), card(pipeline.name, startForm(pipeline)))
      : notice("This page only reads", ["To start runs, give it their files: ", h("code", "", "oa ui pipeline.yaml")])]};
}
