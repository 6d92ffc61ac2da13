// Forms: an input for each field of a pipeline, and buttons that call the server.
import {fill, h} from "./dom.js";
import {parseJson} from "./json.js";
import {select} from "./parts.js";
import {exactJson} from "./values.js";

const MAX_ROWS = 14;
let fields = 0;

/**
 * @typedef {object} Input
 * @property {HTMLElement} element
 * @property {() => Json} read Gives the value, or a promise of it. Undefined if there is none.
 * @property {() => boolean} isEdited
 */

/**
 * @param {string} name
 * @param {string} hint
 * @param {HTMLElement} control
 */
export function labelled(name, hint, control) {
  control.id = `field-${++fields}`;
  control.setAttribute("name", name);
  return h("div", "field", h("label", {for: control.id}, h("strong", "", name), hint && h("span", "faint", ` ${hint}`)), control);
}

/** @param {File | undefined} file */
const dataUrl = file => file && new Promise((resolve, reject) => {
  const reader = new FileReader();
  reader.onload = () => resolve(String(reader.result).replace(";base64,", () => `;name=${encodeURIComponent(file.name)};base64,`));
  reader.onerror = () => reject(reader.error);
  reader.readAsDataURL(file);
});

/**
 * @param {string} name
 * @param {string} typed
 */
function readJson(name, typed) {
  try {
    return typed.trim() ? parseJson(typed) : undefined;
  } catch (error) {
    throw new Error(`${name} is not valid JSON: ${error instanceof Error ? error.message : ""}`);
  }
}

/**
 * @param {string} name
 * @param {string} type As in a pipeline file, such as "list<string>".
 * @param {Json} value To begin with, or undefined.
 * @param {boolean} required
 * @returns {Input}
 */
export function fieldInput(name, type, value, required = false) {
  const isPlain = ["string", "bool", "int", "float", "file"].includes(type);
  const hint = [type, !isPlain && "as JSON", required && "required"].filter(Boolean).join(", ");
  if (type === "file") {
    const chooser = h("input", {type: "file", required});
    return {element: labelled(name, hint, chooser), read: () => dataUrl(chooser.files?.[0]), isEdited: () => Boolean(chooser.value)};
  }
  const shown = value === undefined ? "" : type === "string" ? value ?? "" : exactJson(value);
  const rows = Math.min(Math.max(shown.split("\n").length, Math.ceil(shown.length / 90), 2), MAX_ROWS);
  const control = type === "bool" ? select({required}, [["", "Choose…"], ["true", "true"], ["false", "false"]], shown)
    : type === "int" || type === "float" ? h("input", {inputmode: "decimal", value: shown, required})
      : h("textarea", {rows, required, class: !isPlain && "mono", spellcheck: "false"}, shown);
  const first = control.value;
  return {
    element: labelled(name, hint, control),
    read: () => type === "string" ? control.value : readJson(name, control.value),
    isEdited: () => control.value !== first,
  };
}

/**
 * @param {[string, Input][]} inputs By their fields' names.
 * @returns {Promise<Fields>}
 */
export const readInputs = async inputs =>
  Object.fromEntries(await Promise.all(inputs.map(async ([name, input]) => [name, await input.read()])));

/**
 * While an action is under way the form takes no other, and a failure is shown in it.
 * @param {Child} content
 * @param {{label: string, kind?: string, act: () => Promise<unknown>}[]} actions
 * @param {Child} [more] Stands beside the buttons.
 */
export function form(content, actions, more) {
  const problem = h("div", {role: "alert"});
  const buttons = actions.map(({label, kind}) => h("button", {class: kind}, label));
  const made = h("form", "", content, problem, h("div", "actions", buttons, more));
  // Enter in a box would press the first button, whichever the text was meant for.
  made.onkeydown = event => {
    if (actions.length > 1 && event.key === "Enter" && event.target instanceof HTMLInputElement) event.preventDefault();
  };
  made.onsubmit = async event => {
    event.preventDefault();
    if (made.hasAttribute("aria-busy")) return;
    made.setAttribute("aria-busy", "true");
    fill(problem);
    await actions[buttons.findIndex(button => button === event.submitter)]?.act()
      .catch(error => fill(problem, h("div", "problem", error.message)));
    made.removeAttribute("aria-busy");
  };
  return made;
}
