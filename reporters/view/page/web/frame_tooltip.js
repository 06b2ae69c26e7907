// What a frame says about itself.

import { originOf } from "./columns.js";
import { costRows } from "./cost_rows.js";
import { element, figures } from "./dom.js";
import { showCount, showShare } from "./text.js";

/**
 * @typedef {import("./frame.js").Frame} Frame
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./costs.js").BySide} BySide
 * @typedef {import("./cost_rows.js").Figure} Figure
 */

const MOST_LINES = 4;

/** @param {Frame} frame @param {Selection} selection @returns {Figure[]} */
function findFigures(frame, { costs }) {
  const { self, total } = costs.ofFunction(frame.func);
  /** @type {BySide} */
  const here = [frame.cost, frame.baseCost];
  /** @type {(one: BySide, other: BySide) => boolean} */
  const same = (one, other) => one.every((cost, i) => Math.abs(cost - other[i]) <= cost * 1e-9);
  if (!frame.parent) return [["Total", here, same(here, total) ? "self" : undefined]];
  /** @type {Figure[]} */
  const whole = [["Total", total, "total"], ["Self", self, "self"]];
  if (frame.inverted && frame.depth === 1 && same(here, self)) return whole;
  if (frame.inverted) return [["Here", here], ...whole];
  if (same(here, total) && same(frame.self, self)) return whole;
  return [["Total", here], ["Self", frame.self],
    ["Total in all stacks", total, "total"], ["Self in all stacks", self, "self"]];
}

/** @param {Frame} frame @param {Selection} selection */
export function describeFrame(frame, selection) {
  const { isDiff } = selection.recording;
  const origin = [
    ...originOf(frame.about),
    frame.inlined && "inlined",
    isDiff && !frame.cost && "gone",
    isDiff && !frame.baseCost && "new",
  ];
  const lines = frame.lines.slice(0, MOST_LINES).map(([source, cost]) =>
    [source, showShare(cost, frame.cost || frame.baseCost)]);
  const rows = costRows(selection, frame.func, findFigures(frame, selection));
  if (!isDiff && !selection.costs.event.traced) rows.push(["Samples", showCount(frame.samples)]);
  return [
    element("div", [frame.about.name], "name"),
    element("div", [origin.filter(Boolean).join(" · ")], "origin"),
    figures(rows),
    ...(lines.length ? [figures(lines)] : []),
  ];
}
