// The columns that the panels' lists share.

import { element, swatch } from "./dom.js";
import { functionColor } from "./palette.js";
import { showBrief, showChange, showShare } from "./text.js";

/**
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./costs.js").BySide} BySide
 * @typedef {import("./sections.js").Func} Func
 */

const LONGEST_LABEL = 40; // characters

/** Its name, shortened if a label would cut off the end. @param {Func} func */
export const labelOf = ({ name, brief }) => (name.length > LONGEST_LABEL && brief) || name;

/** Where a function is from, in a few words. @param {Func} func */
export const originOf = ({ dso, language, kind }) =>
  [kind === "process" ? kind : dso, language].filter(Boolean);

/** A share, over a bar of its size. @param {number} part @param {number} whole */
export function shareCell(part, whole) {
  const cell = element("span", [part ? showShare(part, whole) : ""], "bar");
  cell.style.setProperty("--share", showShare(part, whole));
  return cell;
}

/**
 * @template Row
 * @param {Selection} selection @param {string} title @param {(row: Row) => number} funcOf
 * @returns {import("./list.js").Column<Row>}
 */
export const nameColumn = ({ functions }, title, funcOf) => ({
  title,
  className: "name",
  cell(row) {
    const func = functions.list[funcOf(row)];
    const name = element("span", [swatch(functionColor(func.hue, 4)), func.brief ?? func.name]);
    name.title = [func.name, ...originOf(func)].join("\n");
    return name;
  },
});

/**
 * A share of the selection and its cost; in a comparison, the change.
 * @template Row
 * @param {Selection} selection @param {string} title @param {(row: Row) => BySide} costsOf
 * @returns {import("./list.js").Column<Row>[]}
 */
export function costColumns(selection, title, costsOf) {
  /** @param {Row} row */
  const change = (row) =>
    showChange(costsOf(row)[0] - costsOf(row)[1], selection.costs.unit, showBrief);
  if (selection.recording.isDiff) return [{ title, className: "change", cell: change }];
  return [
    { title,
      className: "share",
      cell: (row) => shareCell(costsOf(row)[0], selection.costs.whole[0]) },
    { title: "",
      className: "cost",
      cell: (row) => (costsOf(row)[0] ? showBrief(costsOf(row)[0], selection.costs.unit) : "") },
  ];
}
