// Shows a user's data as text. Long texts and lists are drawn a part at a time.
import {h} from "./dom.js";
import {count, plural, text} from "./format.js";
import {hasParts} from "./json.js";
import {faint, showMore} from "./parts.js";

const FIRST_CHARACTERS = 400, FIRST_ITEMS = 20, MORE_ITEMS = 200, OPEN_DEPTH = 4, MAX_INLINE = 80;

/**
 * @param {string} whole
 * @param {number} first How many of its characters are shown at first.
 */
export function longText(whole, first = 3 * FIRST_CHARACTERS) {
  if (whole.length <= 1.5 * first) return h("bdi", "text", whole);
  const shown = h("bdi", "text", `${whole.slice(0, first)}…`);
  return [shown, showMore(`Show all ${count(whole.length)} characters`, () => {
    shown.textContent = whole;
    return null;
  })];
}

/**
 * @param {[string, Json][]} entries
 * @param {number} depth
 * @param {number} shown
 * @returns {Child}
 */
function showEntries(entries, depth, shown) {
  const rest = entries.slice(shown);
  return [
    h("dl", "entries", entries.slice(0, shown).map(([key, item]) => [h("dt", "", key), h("dd", "", showValue(item, depth + 1))])),
    rest.length > 0 && showMore(`Show more (${count(rest.length)} left)`, () => showEntries(rest, depth, MORE_ITEMS))];
}

/**
 * @param {Json} value
 * @returns {Child}
 */
export function showValue(value, depth = 0) {
  if (typeof value === "string" && value) return longText(value, FIRST_CHARACTERS);
  const entries = hasParts(value) ? Object.entries(value) : [];
  const isShortList = Array.isArray(value) && value.length < FIRST_ITEMS && !value.some(hasParts) && text(value).length < MAX_INLINE;
  if (!entries.length || isShortList) return h("code", "literal", JSON.stringify(value ?? null));
  if (depth >= OPEN_DEPTH) return showMore(`Show ${plural(entries.length, "item")}`, () => showValue(value));
  return showEntries(entries, depth, FIRST_ITEMS);
}

/**
 * Tools and models with a schema answer with JSON in a string.
 * @param {string} given
 */
export const showReply = given => /^\s*[[{]/.test(given) ? h("div", "mono", longText(given)) : longText(given);

/**
 * JSON with nothing left out, and with each character that would not be seen as an escape.
 * @param {Json} value
 */
export const exactJson = value => JSON.stringify(value ?? null, null, 2).replace(/[\p{Cf}\p{Zl}\p{Zp}\x7f-\x9f]/gu,
  hidden => hidden.split("").map(unit => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join(""));

/** @param {Failure} error */
export function showFailure({category, type, summary, message, node}) {
  return h("div", "problem", h("strong", "", category ?? type ?? "failed", node && ` at ${node}`),
    [...new Set([summary, message])].map(words => words && h("div", "", longText(words))));
}

/**
 * Each of a value's texts and numbers, under a name such as "ticket.team".
 * @param {Json} value
 * @param {string} name
 * @returns {[string, Json][]}
 */
function leaves(value, name) {
  if (!hasParts(value) || Array.isArray(value) || !Object.keys(value).length) return [[name, value]];
  return Object.entries(value).flatMap(([key, part]) => leaves(part, name ? `${name}.${key}` : key));
}

/**
 * Two values side by side, with the parts that differ marked.
 * @param {Json} left
 * @param {Json} right
 */
export function sideBySide(left, right) {
  const sides = [left, right].map(value => new Map(leaves(value, "")));
  return [...new Set(sides.flatMap(side => [...side.keys()]))].map(name => {
    const differs = JSON.stringify(sides[0].get(name)) !== JSON.stringify(sides[1].get(name));
    return h("div", differs ? "pair differs" : "pair", h("div", "faint", name, differs && h("span", "unseen", " (differs)")),
      sides.map(side => h("div", "", side.has(name) ? showValue(side.get(name)) : faint("none"))));
  });
}
