// Writes numbers, times and values as text.

/** @param {Json} value */
export const text = value => typeof value === "string" ? value : JSON.stringify(value) ?? "";

/** @param {number} number */
export const count = number => number.toLocaleString("en");

/**
 * @param {number} number
 * @param {string} noun
 */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/**
 * A file's prices name no currency, so neither does this.
 * @param {number | null | undefined} cost
 */
export const money = cost => cost ? cost.toFixed(cost < 0.1 ? 6 : cost < 10 ? 4 : 2) : "";

/** @param {Usage | undefined} usage */
export const tokens = usage => usage?.input_tokens || usage?.output_tokens
  ? `${count(usage.input_tokens ?? 0)} / ${count(usage.output_tokens ?? 0)}` : "";

/** @param {number | undefined} ms */
export function duration(ms) {
  if (ms === undefined) return "";
  if (ms < 1000) return `${Number(ms.toFixed(ms < 1 ? 2 : ms < 10 ? 1 : 0))} ms`;
  if (ms < 120e3) return `${(ms / 1000).toFixed(2)} s`;
  return ms < 7200e3 ? `${(ms / 60e3).toFixed(1)} min` : `${(ms / 3600e3).toFixed(1)} h`;
}

/**
 * From its start to its latest save, with any time that it waited.
 * @param {Summary} run
 */
export const runDuration = run => run.started_at ? duration((run.last_saved_at - run.started_at) * 1000) : "";

const CLOCK = new Intl.DateTimeFormat("en", {
  month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23",
});

/** @param {number | undefined} seconds Since the Unix epoch. */
export function moment(seconds) {
  if (!seconds) return "";
  const date = new Date(seconds * 1000), year = date.getFullYear();
  return `${year === new Date().getFullYear() ? "" : `${year} `}${CLOCK.format(date)}`;
}

/**
 * Such as "review[2] › check".
 * @param {{place?: Place[], node?: string}} step
 */
export const placeName = ({place = [], node}) =>
  [...place.map(at => at.node + (at.branch ?? at.index ?? "").toString().replace(/.+/, "[$&]")), node].join(" › ");
