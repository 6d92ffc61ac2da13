// Makes the elements of drawings, as dom.js makes those of the page.
import {fill, withAttributes} from "./dom.js";

/**
 * @param {string} name
 * @param {Record<string, unknown> | string} attributes
 * @param {...Child} children
 */
export const s = (name, attributes, ...children) =>
  fill(withAttributes(document.createElementNS("http://www.w3.org/2000/svg", name), attributes), children);

/**
 * @param {string} label
 * @param {number} most Characters.
 */
export const clipped = (label, most) => label.length > most ? `${label.slice(0, most - 1)}…` : label;
