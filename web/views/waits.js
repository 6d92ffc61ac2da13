// What a run waits for, with the context to decide and a form for each answer.
import {address, changed, queryText} from "../address.js";
import {runPath, send} from "../api.js";
import {showFields, showMessages} from "../conversation.js";
import {fill, h, tag} from "../dom.js";
import {count, moment, placeName} from "../format.js";
import {fieldInput, form, labelled, readInputs} from "../forms.js";
import {faint, fold, link, pageButton, whenLoaded} from "../parts.js";
import {exactJson, showValue} from "../values.js";

const LATEST_MESSAGES = 4;
/** @type {Record<string, string>} */
const SCHEMA_TYPES = {boolean: "bool", integer: "int", number: "float", string: "string"};

/** @typedef {(answer: Fields) => Promise<unknown>} Answer */

/**
 * Nothing of the arguments is cut short: what is not shown cannot be approved.
 * @param {Wait} wait
 */
const argumentsOf = wait => h("pre", "", exactJson(wait.metadata.arguments));

/**
 * @param {Wait} wait
 * @param {Answer} answer
 */
function approvalForm(wait, answer) {
  const {signal_id: id} = wait, reason = h("input");
  const editor = fieldInput("arguments", "dict", wait.metadata.arguments, true), shown = h("div", "", argumentsOf(wait));
  const edit = h("button", {type: "button", onclick: () => {
    fill(shown, editor.element).querySelector("textarea")?.focus();
    edit.remove();
  }}, "Edit arguments");
  return form([shown, labelled("reason", "for the model, if you deny", reason)], [
    {label: "Approve", kind: "primary", act: async () =>
      answer({signal_id: id, decision: "approve", arguments: editor.isEdited() ? editor.read() : undefined})},
    {label: "Deny", kind: "danger", act: () => answer({signal_id: id, decision: "deny", reason: reason.value.trim() || undefined})},
  ], edit);
}

/**
 * @param {Wait} wait
 * @param {Shape} shape
 * @param {Fields} state
 * @param {Answer} answer
 */
function signalForm({schema, within = []}, shape, state, answer) {
  const {fields} = within.reduce((outer, {node, branch}) =>
    (branch ? outer.nodes[node]?.branches?.[branch] : outer.nodes[node]?.graph) ?? outer, shape);
  // Only the outermost graph's state is known here. Inside, a field that is left empty stays as it is.
  const isInside = within.length > 0;
  /** @type {[string, import("../forms.js").Input][]} */
  const inputs = Object.entries(schema?.properties ?? {}).map(([name, {type = ""}]) => {
    const kind = fields[name]?.type ?? SCHEMA_TYPES[type] ?? "any";
    // A yes or a no must be chosen, and never comes from a default.
    return [name, fieldInput(name, kind, kind === "bool" || isInside ? undefined : state[name], kind === "bool")];
  });
  const whole = schema ? undefined : fieldInput("answer", "dict", {}, true);
  const read = () => whole ? whole.read() : readInputs(inputs.filter(([, input]) => !isInside || input.isEdited()));
  return form([inputs.map(([, input]) => input.element), whole?.element],
    [{label: "Send answer", kind: "primary", act: async () => answer(await read())}]);
}

/**
 * @param {Visit} visit
 * @param {Summary} run
 * @param {Wait} wait
 * @param {Fields} state
 */
function decision(visit, run, wait, state) {
  const shape = visit.pipelines.find(({name}) => name === run.graph)?.graph, path = runPath(run.run_id);
  /** @param {Promise<unknown>} sent */
  const thenRefresh = sent => sent.then(() => visit.refresh());
  /** @type {Answer} */
  const answer = given => thenRefresh(send("POST", `${path}/signal${queryText({wait: "false", signal_id: wait.signal_id})}`, given));
  if (!shape || wait.has_expired) return [wait.is_approval && argumentsOf(wait), shape
    ? form(null, [{label: "Continue without an answer", act: () => thenRefresh(send("POST", `${path}/resume?wait=false`, {}))}])
    : h("p", "faint", "To answer here, start ", h("code", "", "oa ui"), ` with the file of the pipeline ${run.graph}.`)];
  // An approval's id is its own, but a node that waits again has the same one.
  return visit.keep(`answer ${run.run_id} ${wait.signal_id} ${wait.is_approval || wait.place ? "" : run.last_saved_at}`,
    () => wait.is_approval ? approvalForm(wait, answer) : signalForm(wait, shape, state, answer));
}

/**
 * @param {Visit} visit
 * @param {Summary} run
 * @param {Wait} wait
 * @param {Fields} state
 */
function showWait(visit, run, wait, state) {
  const messages = wait.call && [...wait.call.request?.messages ?? [], wait.call.reply?.message].filter(Boolean);
  return h("div", "wait",
    h("div", "stack",
      h("div", "line", tag(wait.is_approval ? "tool" : "suspended", wait.is_approval ? "tool call" : "signal"),
        h("strong", "", wait.is_approval ? wait.metadata.tool : wait.signal_id), wait.node && faint(placeName(wait)),
        wait.expires_at && tag(wait.has_expired ? "failed" : "note", `${wait.has_expired ? "expired" : "expires"} ${moment(wait.expires_at)}`)),
      !wait.is_approval && wait.metadata && h("div", "", showValue(wait.metadata)),
      decision(visit, run, wait, state)),
    h("div", "context", messages && [h("h3", "", "What led to it"), showMessages(messages, LATEST_MESSAGES)],
      fold(`state ${run.run_id} ${wait.signal_id}`, faint("The run's state"), () => showFields(state, LATEST_MESSAGES), !messages && !wait.place)));
}

/**
 * Approves the calls that are shown, in one request.
 * @param {Visit} visit
 * @param {Summary} run
 * @param {Wait[]} waits
 */
function approveAll(visit, run, waits) {
  const ids = waits.filter(wait => wait.is_approval && !wait.has_expired).map(wait => wait.signal_id);
  const answers = Object.fromEntries(ids.map(id => [id, {decision: "approve"}]));
  return ids.length > 1 && visit.pipelines.some(({name}) => name === run.graph) && h("div", "pager", form(null, [{
    label: `Approve these ${ids.length}, unedited`,
    act: () => send("POST", `${runPath(run.run_id)}/signals?wait=false`, answers).then(() => visit.refresh()),
  }]));
}

/**
 * Asks for a page of the run's waits.
 * @param {Visit} visit
 * @param {Summary} run
 * @param {number} [offset] Without it, there is a link to the run in place of a pager.
 * @returns {() => Child}
 */
export function waitList(visit, run, offset) {
  /** @type {Later<Waits>} */
  const later = visit.getLater(`${runPath(run.run_id)}/waits`, {offset}, run.last_saved_at);
  return () => whenLoaded(later, ({state, waits: {items, size, total}}) => [
    items.map(wait => showWait(visit, run, wait, state)),
    approveAll(visit, run, items),
    (total > size || Boolean(offset)) && h("div", "pager", faint(`${count(total)} waits`), offset === undefined
      ? link(address("runs", run.run_id, {waits: size}), "See the rest")
      : [pageButton("Previous", offset > 0 && changed({waits: offset - size})), pageButton("Next", offset + size < total && changed({waits: offset + size}))])]);
}
