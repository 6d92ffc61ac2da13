// Draws a pipeline's graph with the way that a run took through it. Without the pipeline's file,
// only that way is known.
import {h} from "./dom.js";
import {count} from "./format.js";
import {BOX_HEIGHT, layOut} from "./layout.js";
import {clipped, s} from "./svg.js";

const MAX_LABEL = 24, CHARACTER_PX = 7.2;
/** @type {Way} */
const NO_WAY = {nodes: {}};

/**
 * The arrows between named nodes, where null is the end.
 * @param {Shape | undefined} shape
 * @param {Way} way
 * @param {boolean} completed
 */
function arrowsOf(shape, way, completed) {
  const names = [...new Set([...shape ? [shape.entry, ...Object.keys(shape.nodes)] : [], ...Object.keys(way.nodes)])];
  const arrows = names.flatMap(from => {
    const taken = new Map(/** @type {[string | null, number][]} */ (Object.entries(way.edges?.[from] ?? {})));
    const declared = shape?.nodes[from]?.next ?? [];
    const left = [...taken.values()].reduce((rest, times) => rest - times, way.nodes[from]?.count ?? 0);
    if (completed && left > 0 && way.nodes[from].status === "completed") taken.set(null, left);
    return [...new Set([...declared.map(({to}) => to), ...taken.keys()])].map(to =>
      ({from, to, taken: taken.has(to), label: declared.find(edge => edge.to === to)?.label}));
  });
  return {names: [...names, ...arrows.some(({to}) => to === null) ? [null] : []], arrows};
}

/**
 * @param {Shape | undefined} shape
 * @param {Way} way
 * @param {{completed?: boolean, chosen?: string | null, addressOf?: (node: string) => string}} options
 */
function drawOne(shape, way, {completed = false, chosen, addressOf}) {
  const {names, arrows} = arrowsOf(shape, way, completed);
  const labels = names.map(name => {
    const times = name === null ? 0 : way.nodes[name]?.count;
    return clipped(name ?? "end", MAX_LABEL) + (times > 1 ? ` ×${count(times)}` : "");
  });
  const {width, height, boxes, lines} = layOut(
    labels.map((label, i) => Math.max(label.length * CHARACTER_PX + 24, names[i] === null ? 0 : 84)),
    arrows.map(({from, to}) => ({from: names.indexOf(from), to: names.indexOf(to)})), names.indexOf(null));
  const edges = arrows.map(({taken, label}, i) => s("g", taken ? "edge taken" : "edge", label && s("title", "", label),
    s("path", {d: lines[i].line}), s("path", {class: "head", d: lines[i].head})));
  const nodes = names.map((name, i) => {
    const {x, y, width: across} = boxes[i];
    const status = name === null ? arrows.some(({to, taken}) => to === null && taken) && "completed" : way.nodes[name]?.status;
    const href = name !== null && status && addressOf?.(name);
    return s(href ? "a" : "g", {href, "class": `box ${status || "unvisited"}`, "aria-current": href && String(name === chosen)},
      s("title", "", `${name ?? "end"}: ${status || "not reached"}`),
      s("rect", {x: x - across / 2, y, width: across, height: BOX_HEIGHT, rx: name === null ? BOX_HEIGHT / 2 : 7}),
      s("text", {x, y: y + BOX_HEIGHT / 2}, labels[i]));
  });
  return h("div", {class: "scrolls", tabindex: 0}, s("svg", {"class": "graph", width, height, "role": "group", "aria-label": "Graph"},
    edges.filter((_, i) => !arrows[i].taken), edges.filter((_, i) => arrows[i].taken), nodes));
}

/**
 * @param {Shape | undefined} outer
 * @param {string} path Such as "review/check", where a branch's name follows its node's.
 */
function innerShape(outer, path) {
  const parts = path.split("/");
  let shape = outer;
  while (shape && parts.length) {
    const node = shape.nodes[parts.shift() ?? ""];
    shape = node?.branches ? node.branches[parts.shift() ?? ""] ?? undefined : node?.graph;
  }
  return shape;
}

/**
 * The outermost graph, and below it each inner one that the run has entered.
 * @param {Shape | undefined} shape
 * @param {Record<string, Way>} ways
 * @param {Parameters<typeof drawOne>[2]} options
 */
export function drawGraph(shape, ways = {}, options = {}) {
  if (!shape && !ways[""]) return h("p", "faint", "No step has been taken yet.");
  return [drawOne(shape, ways[""] ?? NO_WAY, options), Object.entries(ways).map(([path, way]) => path &&
    [h("h3", "", `Inside ${path}`), drawOne(innerShape(shape, path), way, {completed: options.completed})])];
}
