// A run's spans as a tree on a time line, for `oa ui` and `oa trace --html`. Only the rows in view
// exist as elements, so the number of spans does not slow the page.
import {fill, h, tag} from "./dom.js";
import {count, duration, money, text, tokens} from "./format.js";

const ROW_PX = 28, INDENT_PX = 14, SPARE_ROWS = 10, MAX_OPEN_AT_FIRST = 300, MAX_SUGGESTIONS = 200;
const USER = "openarmature.user.", COST = "openarmature.cost";

/**
 * @typedef {object} Row
 * @property {Span} span
 * @property {Span} root
 * @property {Row | undefined} parent
 * @property {Map<string, string>} metadata
 * @property {number} descendants
 * @property {number} failures Among its descendants.
 * @property {boolean} [open]
 * @property {boolean} [matches]
 * @property {boolean} [wanted] It matches, or a descendant does.
 */

/** @param {Span[]} spans */
function linkSpans(spans) {
  /** @type {Row[]} */
  const path = [];
  return spans.map(span => {
    const metadata = new Map();
    for (const key in span.attributes)
      if (key.startsWith(USER)) metadata.set(key.slice(USER.length), text(span.attributes[key]));
    const parent = path[span.depth - 1];
    for (let above = /** @type {Row | undefined} */ (parent); above; above = above.parent) {
      above.descendants++;
      above.failures += span.error ? 1 : 0;
    }
    return path[span.depth] = {span, root: parent?.root ?? span, parent, metadata, descendants: 0, failures: 0};
  });
}

/** @param {Row} row */
function nameCell({span, descendants, failures, open}) {
  const indent = h("span", "indent");
  indent.style.width = `${span.depth * INDENT_PX}px`;
  return h("span", {class: "name", title: span.label}, indent, h("span", "toggle"),
    span.kind !== "node" && span.kind !== "instance" && tag(span.kind),
    h("bdi", "", span.label),
    span.error && tag("failed", span.error),
    span.notes.map(note => tag("note", note)),
    descendants > 0 && !open && [tag("", `+${count(descendants)}`), failures > 0 && tag("failed", `${count(failures)} failed`)]);
}

/** @param {Row} row */
function barCell({span, root}) {
  const bar = h("span", `bar ${span.error ? "failed" : span.kind}`);
  bar.classList.toggle("unfinished", span.notes.includes("unfinished"));
  bar.style.left = `${100 * span.start_ms / (root.ms || 1)}%`;
  bar.style.width = `${100 * span.ms / (root.ms || 1)}%`;
  return h("span", "track", bar);
}

/**
 * @param {string} title
 * @param {[string, Json][]} entries
 */
function spanFacts(title, entries) {
  const given = entries.filter(([, value]) => value !== undefined && value !== "");
  return given.length > 0 &&
    [h("h3", "", title), h("dl", "", given.map(([key, value]) => [h("dt", "", key), h("dd", "", text(value))]))];
}

/** @param {Row} row */
function spanDetails({span, metadata}) {
  const others = Object.entries(span.attributes ?? {}).filter(([key]) => !key.startsWith(USER));
  return [
    h("h2", "", span.label),
    spanFacts(span.kind, [["error", span.error], ["notes", span.notes.join(", ")],
      ["started", span.started ?? `after ${duration(span.start_ms)}`], ["took", duration(span.ms)],
      ["span id", span.id], ["trace id", span.trace_id]]),
    spanFacts("Metadata", [...metadata]),
    spanFacts("Attributes", others.map(([key, value]) =>
      [key.replace(/^openarmature\./, ""), key === COST ? money(value) : value]))];
}

export class Waterfall {
  /** @type {Row[]} */
  #all = [];
  /** @type {Row[]} */
  #shown = [];
  /** @type {Row | undefined} */
  #chosen;
  #total = 0;

  #key = h("select", {id: "key", "aria-label": "Metadata key"});
  #value = h("input", {id: "value", type: "search", list: "values", placeholder: "Any value", "aria-label": "Metadata value"});
  #values = h("datalist", {id: "values"});
  #name = h("input", {id: "name", type: "search", placeholder: "Span name", "aria-label": "Span name"});
  #errors = h("input", {id: "errors", type: "checkbox"});
  #count = h("span", {id: "count", role: "status"});
  #warnings = h("div", "warnings");
  #rows = h("div", "rows");
  #tree = h("div", {id: "tree", role: "tree", tabindex: 0, "aria-label": "Spans"}, this.#rows);
  #details = h("div", {id: "details"});
  #panel = h("div", {class: "card panel", hidden: true},
    h("button", {"aria-label": "Close", onclick: () => this.#close()}, "×"), this.#details);

  element = h("div", "waterfall",
    h("div", "toolbar", this.#key, this.#value, this.#values, this.#name,
      h("label", "check", this.#errors, "Errors only"), this.#count,
      h("button", {id: "expand", onclick: () => this.#setOpen(this.#all, true)}, "Expand all"),
      h("button", {id: "collapse", onclick: () => this.#setOpen(this.#all.filter(row => row.parent), false)}, "Collapse all")),
    this.#warnings,
    h("div", "panes",
      h("div", "card spans",
        h("div", "columns", ["Span", "Timeline", "Time", "Tokens in / out", "Cost"].map(name => h("span", "", name))),
        this.#tree),
      this.#panel));

  constructor() {
    this.#tree.onkeydown = event => this.#press(event);
    this.#tree.onscroll = () => this.#draw();
    this.#key.onchange = () => {
      this.#value.value = "";
      this.#filterAnew();
    };
    this.#value.oninput = this.#name.oninput = this.#errors.onchange = () => this.#filterAnew();
    new ResizeObserver(() => this.#draw()).observe(this.#tree);
  }

  /**
   * May be called again as the run goes on. What was open or chosen stays so.
   * @param {Span[]} spans
   * @param {number} total More than their number, if the rest are still to come.
   */
  show(spans, total) {
    const before = new Map(this.#all.map(row => [row.span.id, row.open]));
    const key = this.#key.value;
    this.#total = total;
    this.#all = linkSpans(spans);
    const keys = new Set(this.#all.flatMap(row => [...row.metadata.keys()]));
    fill(this.#key, new Option("Filter by metadata", ""), [...keys].sort().map(name => new Option(name, name, false, name === key)));
    fill(this.#warnings, spans.flatMap(span => span.warning ?? []).join("\n"));
    this.#filter();
    for (const row of this.#all) row.open = before.get(row.span.id) ?? row.open;
    this.#setOpen([], true);
    this.#choose(this.#all.find(row => row.span.id === this.#chosen?.span.id));
  }

  /** A match is shown under its ancestors. */
  #filter() {
    const key = this.#key.value, value = this.#value.value, name = this.#name.value.toLowerCase();
    const errorsOnly = this.#errors.checked;
    /** @param {Row} row */
    const fits = ({metadata}) => key ? metadata.has(key) && (!value || metadata.get(key) === value)
      : !value || [...metadata.values()].includes(value);
    let matches = 0;
    for (const row of this.#all) {
      row.wanted = row.matches =
        fits(row) && row.span.label.toLowerCase().includes(name) && (!errorsOnly || Boolean(row.span.error));
      matches += Number(row.matches);
      for (let above = row.matches ? row.parent : undefined; above && !above.wanted; above = above.parent)
        above.wanted = true;
    }
    this.#count.textContent = `${matches < this.#total ? `${count(matches)} of ` : ""}${count(this.#total)} spans`;
    const crowded = matches === this.#all.length && matches > MAX_OPEN_AT_FIRST;
    for (const row of this.#all) row.open = !crowded || row.span.depth < 2;
  }

  #filterAnew() {
    const values = new Set(this.#all.map(row => row.metadata.get(this.#key.value)));
    const fitting = [...values].filter(value => value?.includes(this.#value.value));
    fill(this.#values, fitting.slice(0, MAX_SUGGESTIONS).map(value => new Option("", value)));
    this.#filter();
    this.#tree.scrollTop = 0;
    this.#setOpen([], true);
  }

  /**
   * @param {Row[]} rows
   * @param {boolean} open
   */
  #setOpen(rows, open) {
    const all = this.#all;
    for (const row of rows) row.open = open;
    this.#shown = [];
    for (let i = 0; i < all.length; i += all[i].open ? 1 : 1 + all[i].descendants)
      if (all[i].wanted) this.#shown.push(all[i]);
    this.#draw();
  }

  #draw() {
    this.#rows.style.height = `${this.#shown.length * ROW_PX}px`;
    const first = Math.max(Math.floor(this.#tree.scrollTop / ROW_PX) - SPARE_ROWS, 0);
    const inView = this.#shown.slice(first, first + Math.ceil(innerHeight / ROW_PX) + 2 * SPARE_ROWS);
    fill(this.#rows, inView.map((row, i) => this.#drawRow(row, first + i)));
    if (this.#chosen && inView.includes(this.#chosen))
      this.#tree.setAttribute("aria-activedescendant", `span-${this.#chosen.span.id}`);
    else this.#tree.removeAttribute("aria-activedescendant");
  }

  /**
   * @param {Row} row
   * @param {number} index
   */
  #drawRow(row, index) {
    const {span} = row;
    const made = h("div", {
      "class": row.matches ? "row" : "row context", "id": `span-${span.id}`, "role": "treeitem",
      "aria-level": span.depth + 1, "aria-selected": String(row === this.#chosen),
      "aria-expanded": row.descendants > 0 && String(row.open),
    }, nameCell(row), barCell(row), [duration(span.ms), tokens(span), money(span.cost)].map(figure => h("span", "", figure)));
    made.style.top = `${index * ROW_PX}px`;
    made.onclick = ({target}) => row.descendants && target instanceof Element && target.matches(".toggle")
      ? this.#setOpen([row], !row.open) : this.#choose(row);
    return made;
  }

  /** @param {Row | undefined} row */
  #choose(row) {
    this.#chosen = row;
    this.#panel.hidden = !row;
    fill(this.#details, row && spanDetails(row));
    this.#draw();
  }

  #close() {
    this.#choose(undefined);
    this.#tree.focus();
  }

  /** @param {number} by */
  #move(by) {
    const tree = this.#tree, at = this.#chosen ? this.#shown.indexOf(this.#chosen) : -1;
    const index = Math.min(Math.max(at + by, 0), this.#shown.length - 1);
    tree.scrollTop = Math.min(Math.max(tree.scrollTop, (index + 1) * ROW_PX - tree.clientHeight), index * ROW_PX);
    this.#choose(this.#shown[index]);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const chosen = this.#chosen ? [this.#chosen] : [];
    const action = {
      ArrowDown: () => this.#move(1),
      ArrowUp: () => this.#move(-1),
      End: () => this.#move(Infinity),
      Home: () => this.#move(-Infinity),
      ArrowRight: () => this.#setOpen(chosen, true),
      ArrowLeft: () => this.#setOpen(chosen, false),
      Escape: () => this.#close(),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
