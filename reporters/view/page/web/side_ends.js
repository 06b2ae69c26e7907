// Where each side of a comparison begins and ends in time.

import { element } from "./dom.js";
import { showTime } from "./text.js";

/** @typedef {import("./state.js").TimeRange} TimeRange */

const SIDE_NAMES = ["The new side", "The baseline"];
const NOTABLE_SHARE = 0.05; // of a range, which only one side has
const LABEL_WIDTH = 70;

/** @param {number} side @param {number} x @param {import("./timeline_axis.js").Axis} axis */
export function endLabel(side, x, { left, width }) {
  const label = element("b", [side ? "base ends" : "new ends"], side ? "base" : "");
  if (x - left > LABEL_WIDTH) label.style.right = `${left + width - x}px`;
  else label.style.left = `${x - left}px`;
  return label;
}

/**
 * A warning where only one side has a notable part of the range, or else "".
 * @param {TimeRange[]} extents by side @param {TimeRange} range
 */
export function warnOfEnds(extents, { startNs, endNs }) {
  for (const [side, own] of extents.entries()) {
    const other = extents[1 - side] ?? own;
    const afterNs = Math.min(endNs, other.endNs) - Math.max(startNs, own.endNs);
    const beforeNs = Math.min(endNs, own.startNs) - Math.max(startNs, other.startNs);
    const lacking = Math.max(afterNs, beforeNs) / (endNs - startNs);
    if (!own.endNs || lacking <= NOTABLE_SHARE) continue;
    const edge = afterNs > beforeNs ? `ends at ${showTime(own.endNs)}`
      : `begins at ${showTime(own.startNs)}`;
    return `${SIDE_NAMES[side]} ${edge}, so it lacks ${lacking >= 1 ? "all" : "part"} of this ` +
      `range. What looks ${side ? "new" : "gone"} may not be.`;
  }
  return "";
}
