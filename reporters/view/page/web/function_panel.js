// The table of functions, or of those that the search matches.

import { costColumns, nameColumn } from "./columns.js";
import { byId } from "./dom.js";
import { List } from "./list.js";
import { SELECTING } from "./selection.js";
import { verdictBadge } from "./verdicts.js";

/** @typedef {import("./selection.js").Selection} Selection */

/** @param {string} sort of the view */
function readOrder(sort) {
  const column = /^-?(total|name)$/.exec(sort)?.[1] ?? "self";
  return { column: /** @type {"self" | "total" | "name"} */ (column), reversed: sort[0] === "-" };
}

/** The table's functions, in its order: by cost, or by the size of the change. */
export const rankFunctions = (/** @type {Selection} */ selection) =>
  selection.keep("ranked", [...SELECTING, "search", "sort"], () => {
    const { costs: { byFunction }, functions: { list }, matches: { marked } } = selection;
    const { column, reversed } = readOrder(selection.state.view.sort);
    const { self, total } = byFunction;
    const ids = [];
    for (let id = 1; id < list.length; id++) {
      const isListed = marked ? marked[id] : list[id].kind !== "process";
      if (isListed && (total[2 * id] || total[2 * id + 1])) ids.push(id);
    }
    /** @type {(costs: Float64Array, id: number) => number} */
    const size = (costs, id) => Math.abs(costs[2 * id] - costs[2 * id + 1]);
    const [first, second] = column === "self" ? [self, total] : [total, self];
    if (column !== "name") {
      ids.sort((a, b) => size(first, b) - size(first, a) || size(second, b) - size(second, a));
    }
    return reversed ? ids.reverse() : ids;
  });

/** @param {Selection} selection @param {"self" | "total"} of @param {string} title */
function columnsOf(selection, of, title) {
  /** @type {import("./list.js").Column<number>[]} */
  const columns = costColumns(selection, title, (id) => selection.costs.ofFunction(id)[of]);
  columns[0].sort = of;
  if (!selection.recording.isDiff) return columns;
  /** @param {number} id */
  const cell = (id) =>
    (selection.isNarrowed ? "" : verdictBadge(selection.verdicts.of[of].get(id)));
  return [...columns, { title: "", className: "judged", cell }];
}

/** @param {Selection} selection @returns {import("./panels.js").Panel} */
export function functionPanel(selection) {
  const { state } = selection;
  /** @type {List<number> | undefined} */
  let list;
  /** @param {HTMLElement} box */
  const makeList = (box) => new List(box, {
    label: "Functions",
    columns: [
      ...columnsOf(selection, "self", "Self"),
      ...columnsOf(selection, "total", "Total"),
      { ...nameColumn(selection, "Function", (/** @type {number} */ id) => id), sort: "name" },
    ],
    onMove: (id) => selection.choose(id, "table"),
    onOpen() {
      state.set({ panel: "calls" });
      byId("tab-calls").focus();
    },
    onSort(sort) {
      const { column, reversed } = readOrder(state.view.sort);
      state.set({ sort: column === sort && !reversed ? `-${sort}` : sort.replace("self", "") });
    },
  });
  return {
    name: "functions",
    title: "Functions",
    needs: [...SELECTING, "search", "sort", "chosen"],
    draw(box, { sort }) {
      const { column, reversed } = readOrder(sort);
      const ids = rankFunctions(selection);
      list ??= makeList(box);
      list.markOrder(column, reversed !== (column === "name"));
      list.show(ids, selection.matches.marked ? "No function in view matches." : "No samples.",
        ids.indexOf(selection.chosen));
    },
  };
}
