// Places a directed graph in rows from the top. An edge that passes a row gets a lane in it, so
// that no edge runs through a box. One that closes a loop is laid out as if it led down.

export const BOX_HEIGHT = 34;
const ROW_GAP = 28, BOX_GAP = 22, LANE_WIDTH = 10, MARGIN = 6, LOOP_WIDTH = 22;

/**
 * @typedef {{x: number, y: number, width: number, row: number, above: Box[]}} Box `x` is its middle.
 * @typedef {{from: number, to: number}} Arrow
 */

/**
 * Gives the boxes so that every arrow leads to a later one, but for those that close a loop.
 * @param {number} size
 * @param {Arrow[]} arrows
 */
function inOrder(size, arrows) {
  /** @type {number[]} */
  const order = [];
  const seen = new Set();
  /** @param {number} box */
  const enter = box => {
    if (seen.has(box)) return;
    seen.add(box);
    for (const arrow of arrows.filter(({from}) => from === box).reverse()) enter(arrow.to);
    order.unshift(box);
  };
  for (let box = 0; box < size; box++) enter(box);
  return order;
}

/** @param {Box[]} row */
const widthOf = row => row.reduce((sum, box) => sum + box.width + BOX_GAP, -BOX_GAP);

/** @param {Box[][]} rows */
function place(rows) {
  /** @param {Box} box */
  const pull = ({above}) => above.reduce((sum, box) => sum + box.x, 0) / (above.length || 1);
  rows.forEach((row, index) => {
    row.sort((one, other) => pull(one) - pull(other));
    // The boxes stand in the middle, and the lanes where they fall.
    const first = row.findIndex(box => box.width > LANE_WIDTH);
    const last = row.map(box => box.width > LANE_WIDTH).lastIndexOf(true);
    let left = -widthOf(row.slice(first, last + 1)) / 2 - widthOf(row.slice(0, first)) - BOX_GAP;
    for (const box of row) {
      Object.assign(box, {x: left + box.width / 2, y: MARGIN + index * (BOX_HEIGHT + ROW_GAP)});
      left += box.width + BOX_GAP;
    }
  });
  const all = rows.flat();
  const least = Math.min(...all.map(box => box.x - box.width / 2)) - MARGIN - LOOP_WIDTH;
  for (const box of all) box.x -= least;
  const width = Math.max(...all.map(box => box.x + box.width / 2)) + MARGIN + LOOP_WIDTH;
  return {width, height: rows.length * (BOX_HEIGHT + ROW_GAP) - ROW_GAP + 2 * MARGIN};
}

/**
 * @param {Box[]} stops From the arrow's start to its end.
 * @returns {{line: string, head: string}} Two paths of SVG.
 */
function draw(stops) {
  const first = stops[0], last = stops[stops.length - 1];
  if (stops.length === 1) {
    const x = first.x + first.width / 2, y = first.y;
    return {line: `M${x} ${y + 24}c${LOOP_WIDTH} 6 ${LOOP_WIDTH} -20 4 -14`, head: `M${x} ${y + 10}l7 -4v8z`};
  }
  const sign = last.row > first.row ? 1 : -1;
  /** @param {Box} box */
  const across = box => box.x + (sign < 0 && box.width > LANE_WIDTH ? box.width / 4 : 0);
  /**
   * @param {Box} box
   * @param {number} side 1 for where the arrow leaves it, -1 for where it enters.
   */
  const down = (box, side) => box.y + BOX_HEIGHT / 2 * (1 + side * sign);
  const curves = stops.slice(1).map((box, i) => {
    const bend = (down(stops[i], 1) + down(box, -1)) / 2;
    return `C${across(stops[i])} ${bend} ${across(box)} ${bend - 4 * sign} ${across(box)} ${down(box, -1) - 5 * sign}` +
      (box === last ? "" : `V${down(box, 1)}`);
  });
  return {
    line: `M${across(first)} ${down(first, 1)}${curves.join("")}`,
    head: `M${across(last)} ${down(last, -1)}l-4 ${-6 * sign}h8z`,
  };
}

/**
 * @param {number[]} widths Of the boxes, of which the first is the entry.
 * @param {Arrow[]} arrows
 * @param {number} end The box that has the last row to itself, or -1.
 */
export function layOut(widths, arrows, end) {
  /** @type {Box[]} */
  const boxes = widths.map(width => ({x: 0, y: 0, width, row: 0, above: []}));
  const order = inOrder(boxes.length, arrows);
  const downward = arrows.map(({from, to}) => order.indexOf(from) <= order.indexOf(to) ? [from, to] : [to, from]);
  for (const box of order)
    for (const [upper, lower] of downward)
      if (upper === box && lower !== box) boxes[lower].row = Math.max(boxes[lower].row, boxes[box].row + 1);
  if (end >= 0) boxes[end].row = Math.max(...boxes.map((box, i) => i === end ? 0 : box.row)) + 1;
  /** @type {Box[][]} */
  const rows = [];
  for (const box of order) (rows[boxes[box].row] ??= []).push(boxes[box]);
  const routes = downward.map(([upper, lower], index) => {
    const stops = [boxes[upper]];
    for (let row = boxes[upper].row + 1; row <= boxes[lower].row; row++) {
      const stop = row === boxes[lower].row ? boxes[lower] : {x: 0, y: 0, width: LANE_WIDTH, row, above: []};
      if (stop !== boxes[lower]) rows[row].push(stop);
      stop.above.push(stops[stops.length - 1]);
      stops.push(stop);
    }
    return upper === arrows[index].from ? stops : stops.reverse();
  });
  return {...place(rows), boxes, lines: routes.map(draw)};
}
