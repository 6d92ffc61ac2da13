// The drawings of scores and progress. A table beside each has the same figures as text.
import {h} from "./dom.js";
import {count} from "./format.js";
import {clipped, s} from "./svg.js";

const HEIGHT = 220, LEFT = 40, RIGHT = 44, TOP = 12, BOTTOM = 30, LABEL_PX = 85, COLOURS = 5;

/** @typedef {{x: number, score: Score, name: string}} Point */

/** @param {number} score */
export const scoreText = score => score.toFixed(2);

/**
 * A mean, and its interval on a line from 0 to 1.
 * @param {Score | undefined} score
 */
export function interval(score) {
  if (!score) return null;
  const {mean, low, high} = score;
  return h("span", "score", h("strong", "", scoreText(mean)),
    s("svg", {"width": 88, "height": 12, "aria-hidden": "true"},
      s("path", {class: "axis", d: "M4 6h80"}),
      s("path", {class: "range", d: `M${4 + 80 * low} 6H${4 + 80 * high}`}),
      s("circle", {cx: 4 + 80 * mean, cy: 6, r: 3.5})),
    h("span", "faint", `${scoreText(low)}–${scoreText(high)}`));
}

/**
 * Scores with their intervals, in a colour for each check.
 * @param {string} title
 * @param {Record<string, Point[]>} series By check. Each `x` is from 0 to 1.
 * @param {{marks: {x: number, label: string}[], joined?: boolean, named?: boolean}} options
 */
export function plot(title, series, {marks, joined, named}) {
  const width = Math.min(innerWidth - 60, 520), mostLabels = Math.floor(width / LABEL_PX);
  /** @param {number} share */
  const across = share => LEFT + 24 + share * (width - LEFT - RIGHT - 24);
  /** @param {number} score */
  const down = score => TOP + (1 - score) * (HEIGHT - TOP - BOTTOM);
  const checks = Object.entries(series), every = Math.ceil(marks.length / mostLabels);
  const drawn = checks.map(([check, points], i) => {
    // Side by side, one interval does not hide another.
    const x = (/** @type {Point} */ point) => across(point.x) + 6 * (i - (checks.length - 1) / 2);
    return s("g", `series colour${i % COLOURS}`,
      joined && s("polyline", {points: points.map(point => `${x(point)},${down(point.score.mean)}`).join(" ")}),
      points.map(point => s("g", "", s("title", "", `${point.name}, ${check}: ${scoreText(point.score.mean)}`),
        s("path", {class: "range", d: `M${x(point)} ${down(point.score.low)}V${down(point.score.high)}`}),
        s("circle", {cx: x(point), cy: down(point.score.mean), r: 4}),
        named && i === 0 && points.length <= mostLabels &&
          s("text", {x: x(point) - 8, y: down(point.score.mean) + 4, class: "right"}, clipped(point.name, 14)))));
  });
  return h("figure", "plot", h("figcaption", "", h("strong", "", title),
    checks.map(([check], i) => h("span", `key colour${i % COLOURS}`, check))),
  s("svg", {"viewBox": `0 0 ${width} ${HEIGHT}`, "role": "img", "aria-label": title},
    [0, 0.25, 0.5, 0.75, 1].map(score => [s("path", {class: "axis", d: `M${LEFT} ${down(score)}H${width}`}),
      s("text", {x: LEFT - 6, y: down(score) + 4, class: "right"}, scoreText(score))]),
    marks.map(({x, label}, i) => i % every === 0 && s("text", {x: across(x), y: HEIGHT - 8}, clipped(label, 13))),
    drawn));
}

/** @param {Batch} batch */
export function progress(batch) {
  const parts = /** @type {const} */ (["completed", "failed", "suspended", "pending"]).filter(status => batch[status] > 0);
  return h("div", {"class": "progress", "role": "img", "aria-label": parts.map(status => `${count(batch[status])} ${status}`).join(", ") || "no rows"},
    parts.map(status => {
      const part = h("span", status);
      part.style.flexGrow = String(batch[status]);
      return part;
    }));
}
