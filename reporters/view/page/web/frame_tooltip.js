// What a frame says about itself.

import { originOf } from "./columns.js";
import { element, figures } from "./dom.js";
import { showCost, showCount, showShare } from "./text.js";
import { CHANGE_HEADINGS, changeCells, showInterval, verdictBadge } from "./verdicts.js";

/**
 * @typedef {import("./frame.js").Frame} Frame
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./costs.js").BySide} BySide
 * @typedef {[string, BySide, ("self" | "total")?]} Figure it may be all of the function's
 */

const MOST_LINES = 4;

/** @param {Frame} frame @param {Selection} selection @returns {Figure[]} */
function findFigures(frame, { costs }) {
  const { self, total } = costs.ofFunction(frame.func);
  /** @type {BySide} */
  const here = [frame.cost, frame.baseCost];
  /** @type {(one: BySide, other: BySide) => boolean} */
  const same = (one, other) => one.every((cost, i) => Math.abs(cost - other[i]) <= cost * 1e-9);
  if (!frame.parent) return [["Total", here, same(here, total) ? "total" : undefined]];
  /** @type {Figure[]} */
  const whole = [["Total", total, "total"], ["Self", self, "self"]];
  if (frame.inverted && frame.depth === 1 && same(here, self)) return whole;
  if (frame.inverted) return [["Here", here], ...whole];
  if (same(here, total) && same(frame.self, self)) return whole;
  return [["Total", here], ["Self", frame.self],
    ["Total in all stacks", total, "total"], ["Self in all stacks", self, "self"]];
}

/** @param {Frame} frame @param {Selection} selection */
function costRows(frame, selection) {
  const { recording, costs: { unit, event, whole }, verdicts, isNarrowed } = selection;
  const rows = findFigures(frame, selection).map(([title, sums, of]) => {
    if (!recording.isDiff) return [title, showCost(sums[0], unit), showShare(sums[0], whole[0])];
    const verdict = of && verdicts.of[frame.parent ? of : "self"].get(frame.func);
    const judged = isNarrowed ? [] : [showInterval(verdict, unit), verdictBadge(verdict)];
    return [title, ...changeCells(sums, unit), ...judged];
  });
  if (recording.isDiff) return [CHANGE_HEADINGS.slice(0, rows[0].length), ...rows];
  return event.traced ? rows : [...rows, ["Samples", showCount(frame.samples)]];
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
  return [
    element("div", [frame.about.name], "name"),
    element("div", [origin.filter(Boolean).join(" · ")], "origin"),
    figures(costRows(frame, selection)),
    ...(lines.length ? [figures(lines)] : []),
  ];
}
