// The top of a page: what it shows, and its main figures.
import {h} from "./dom.js";
import {text} from "./format.js";

/**
 * @param {Fields | null | undefined} metadata
 * @param {(pair: string) => string} [addressOf] Makes each a link.
 */
export const chips = (metadata, addressOf) => Object.entries(metadata ?? {}).map(([key, value]) => {
  const pair = `${key}=${text(value)}`;
  return h(addressOf ? "a" : "span", {class: "chip", href: addressOf?.(pair), title: pair}, h("bdi", "", pair));
});

/** @param {{title: Child, about?: Child, figures?: Record<string, Child>, actions?: Child}} parts */
export function heading({title, about, figures = {}, actions}) {
  const given = Object.entries(figures).filter(([, figure]) => figure);
  return h("div", "heading",
    h("div", "title", h("h1", "", title), about && h("div", "about", about)),
    given.length > 0 && h("dl", "figures", given.map(([name, figure]) => h("div", "", h("dt", "", name), h("dd", "", figure)))),
    actions && h("div", "actions", actions));
}
