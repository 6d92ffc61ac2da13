// Makes elements. A string always becomes a text node, so nothing that is stored can become markup.

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (child === false || child === null || child === undefined) return [];
  return [typeof child === "number" ? String(child) : child];
}

/**
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...nodesOf(children));
  return parent;
}

/**
 * @template {Element} Target
 * @param {Target} target
 * @param {Record<string, unknown> | string} attributes A string is the class. A function listens
 *     to the event that it is named after, such as `onclick`.
 */
export function withAttributes(target, attributes) {
  for (const [name, value] of Object.entries(typeof attributes === "string" ? {class: attributes} : attributes)) {
    if (typeof value === "function") target.addEventListener(name.slice(2), event => value(event));
    else if (value || value === 0) target.setAttribute(name, value === true ? "" : String(value));
  }
  return target;
}

/**
 * @template {keyof HTMLElementTagNameMap} Name
 * @param {Name} name
 * @param {Record<string, unknown> | string} attributes
 * @param {...Child} children
 */
export function h(name, attributes = "", ...children) {
  return fill(withAttributes(document.createElement(name), attributes), children);
}

/**
 * An element that the page is known to have.
 * @param {string} selector
 */
export const find = selector => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * A short label, coloured by its kind.
 * @param {string} kind
 * @param {Child} label
 */
export const tag = (kind, label = kind) => h("span", `tag ${kind}`, label);
