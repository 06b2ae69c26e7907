// The zoom, as the view keeps it: the functions on the way from the root to a frame. Each
// orientation has its own, and draws only the stacks that lie within the other's.

/** @typedef {import("./selection.js").Selection} Selection */

/** @param {Selection} selection @param {boolean} inverted */
export function readZoom({ state: { view }, functions, hidden }, inverted) {
  const keys = inverted ? view.invertedZoom : view.zoom;
  const path = keys.split(".").map((key) => functions.find(key));
  // A page that was made again may lack a function.
  return path.slice(0, [...path, 0].indexOf(0)).filter((func) => !hidden?.[func]);
}

/**
 * The change of view that zooms the present orientation.
 * @param {Selection} selection @param {number[]} path
 */
export function zoomTo({ state: { view }, functions }, path) {
  const keys = path.map((func) => functions.keyOf(func)).join(".");
  return view.inverted ? { invertedZoom: keys } : { zoom: keys };
}
