// The pieces that the views are built from: cards, tables, pagers, tabs and folds.
import {changed, currentAddress} from "./address.js";
import {fill, h} from "./dom.js";
import {count} from "./format.js";

/**
 * @param {string} href
 * @param {...Child} children
 */
export const link = (href, ...children) => h("a", {href}, children);

/** @param {...Child} children */
export const faint = (...children) => h("span", "faint", children);

export const loading = () => h("p", {class: "loading", role: "status"}, "Loading…");

/**
 * Stands in for content that is missing, and says what to do about it.
 * @param {string} title
 * @param {Child} advice
 * @param {"h1" | "h2"} level
 */
export const notice = (title, advice, level = "h2") => h("div", "card notice", h(level, "", title), h("div", "", advice));

/**
 * @param {Child} title
 * @param {...Child} children
 */
export const card = (title, ...children) => h("section", "card", h("h2", "", title), children);

/**
 * @template Value
 * @param {Later<Value>} later
 * @param {(value: Value) => Child} draw
 */
export const whenLoaded = ({value, error}, draw) =>
  value ? draw(value) : error ? h("p", "problem", error.message) : loading();

/**
 * @template Item
 * @param {Item[]} items
 * @param {([Child, (item: Item) => Child, string?] | false)[]} given A heading, its cell and their
 *     class: "number" aligns right, and "wide" is left out on a phone.
 */
export function table(items, given) {
  const columns = given.flatMap(column => column ? [column] : []);
  return h("div", {class: "scrolls", tabindex: 0}, h("table", "",
    h("thead", "", h("tr", "", columns.map(([name, , kind]) => h("th", {class: kind, scope: "col"}, name)))),
    h("tbody", "", items.map(item => h("tr", "", columns.map(([, cell, kind]) => h("td", kind, cell(item))))))));
}

/**
 * @param {string} label
 * @param {string | false | null} href
 */
export const pageButton = (label, href) => href ? h("a", {class: "button", href}, label) : h("button", {disabled: true}, label);

/**
 * @param {Page<unknown>} page
 * @param {boolean} knowsTotal Otherwise `total` only says whether more follow.
 */
export function pager({items, offset, size, total}, knowsTotal = true) {
  const last = Math.floor((total - 1) / size) * size, hasMore = offset + size < total;
  return (offset > 0 || hasMore) && h("div", "pager",
    faint(`${count(offset + 1)}–${count(offset + items.length)}`, knowsTotal && ` of ${count(total)}`),
    pageButton("Previous", offset > 0 && changed({offset: Math.max(offset - size, 0)})),
    pageButton("Next", hasMore && changed({offset: offset + size})),
    knowsTotal && total > 2 * size && pageButton("Last", hasMore && changed({offset: last})));
}

/**
 * Links that each set a parameter of the address.
 * @param {string} name
 * @param {Record<string, Child>} choices By the parameter's value, which is "" by default.
 * @param {{kind?: string, clears?: Query}} options
 */
export function choiceLinks(name, choices, {kind = "segments", clears = {}} = {}) {
  const current = currentAddress().params.get(name) ?? "";
  return h("div", kind, Object.entries(choices).map(([value, label]) =>
    h("a", {"href": changed({...clears, [name]: value}), "aria-current": String(value === current)}, label)));
}

/**
 * @param {Record<string, unknown>} attributes
 * @param {[string, string][]} choices Each a value and its label.
 * @param {string | null | undefined} chosen
 */
export const select = (attributes, choices, chosen) =>
  h("select", attributes, choices.map(([value, label]) => new Option(label, value, false, value === chosen)));

/** @type {Map<string, boolean>} */
const openFolds = new Map();
export const forgetFolds = () => openFolds.clear();

/**
 * A part that opens on demand, and is only made then. It stays open when the view is drawn again.
 * @param {string} key
 * @param {Child} summary
 * @param {() => Child} content
 * @param {boolean} open
 */
export function fold(key, summary, content, open = false) {
  const body = h("div", "folded");
  const made = h("details", {open: openFolds.get(key) ?? open}, h("summary", "", summary), body);
  const update = () => {
    openFolds.set(key, made.open);
    if (made.open && !body.firstChild) fill(body, content());
  };
  made.ontoggle = update;
  update();
  return made;
}

/**
 * A button that is replaced by what it stands for.
 * @param {string} label
 * @param {() => Child | Promise<Child>} content
 */
export function showMore(label, content) {
  const place = h("div", {class: "more", tabindex: -1});
  return fill(place, h("button", {type: "button", class: "quiet", onclick: async () => {
    place.focus({preventScroll: true});
    fill(place, await Promise.resolve(content()).catch(error => h("p", "problem", error.message)));
  }}, label));
}
