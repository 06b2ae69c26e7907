// What a frame says about itself.

import { byId, element } from "./dom.js";
import { showChange, showCost, showCount, showShare } from "./text.js";

/** @typedef {import("./frame.js").Frame} Frame */

const MOST_LINES = 4;

/** @param {string[][]} rows each a heading and its cells */
function figures(rows) {
  return element("table", rows.map(([heading, ...cells]) =>
    element("tr", [element("th", [heading]), ...cells.map((cell) => element("td", [cell]))])));
}

/** @param {Frame} frame @param {Frame} root */
function costRows(frame, root) {
  const { unit, event } = frame.costs;
  /** @type {(name: string, cost: number) => string[]} */
  const row = (name, cost) => [name, showCost(cost, unit), showShare(cost, root.cost)];
  const rows = [row("Total", frame.cost)];
  if (!frame.inverted) rows.push(row("Self", frame.self.cost));
  if (!event.traced) rows.push(["Samples", showCount(frame.samples)]);
  return rows;
}

/** @param {Frame} frame */
function changeRows(frame) {
  const { unit } = frame.costs;
  /** @type {(name: string, sums: { cost: number, baseCost: number }) => string[]} */
  const row = (name, { cost, baseCost }) =>
    [name, showCost(baseCost, unit), showCost(cost, unit), showChange(cost - baseCost, unit)];
  const rows = [["", "Base", "New", "Change"], row("Total", frame)];
  if (!frame.inverted) rows.push(row("Self", frame.self));
  return rows;
}

/** @param {Frame} frame @param {Frame} root */
function describe(frame, root) {
  const { isDiff } = frame.costs.recording;
  const { name, dso } = frame.about;
  const origin = [
    dso,
    frame.inlined && "inlined",
    isDiff && !frame.cost && "gone",
    isDiff && !frame.baseCost && "new",
  ];
  const lines = frame.lines.slice(0, MOST_LINES).map(([source, cost]) =>
    [source, showShare(cost, frame.cost || frame.baseCost)]);
  return [
    element("div", [name], "name"),
    element("div", [origin.filter(Boolean).join(" · ")], "origin"),
    figures(isDiff ? changeRows(frame) : costRows(frame, root)),
    ...(lines.length ? [figures(lines)] : []),
  ];
}

/**
 * @param {Node[] | null} parts null keeps what it has
 * @param {number} x @param {number} y in the window
 */
export function showTooltip(parts, x, y) {
  const box = byId("tooltip");
  if (parts) box.replaceChildren(...parts);
  box.hidden = false;
  const fitsBelow = y + 16 + box.offsetHeight < innerHeight;
  box.style.left = `${Math.max(8, Math.min(x + 12, innerWidth - box.offsetWidth - 8))}px`;
  box.style.top = `${fitsBelow ? y + 14 : Math.max(8, y - 28 - box.offsetHeight)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

export class Tooltip {
  constructor() {
    /** @type {Frame | null} */
    this.frame = null;
  }

  /** @param {Frame} frame @param {Frame} root @param {number} x @param {number} y in the window */
  show(frame, root, x, y) {
    showTooltip(frame === this.frame ? null : describe(frame, root), x, y);
    this.frame = frame;
  }

  hide() {
    hideTooltip();
    this.frame = null;
  }
}
