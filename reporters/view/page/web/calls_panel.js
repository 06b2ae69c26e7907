// The callers and callees of the chosen function.

import { costColumns, nameColumn } from "./columns.js";
import { List } from "./list.js";
import { SELECTING } from "./selection.js";

/** @typedef {[number, import("./costs.js").Sums]} Row a function, and the cost of those calls */

export const CHOOSE_ONE = "Choose a function, in the graph or the table.";

/** @param {import("./selection.js").Selection} selection @returns {import("./panels.js").Panel} */
export function callsPanel(selection) {
  /** @type {List<Row>[] | undefined} */
  let lists;
  /** @param {HTMLElement} box @param {string} label */
  const makeList = (box, label) => new List(box, {
    label,
    columns: [
      ...costColumns(selection, "Total", (/** @type {Row} */ [, sums]) => sums.total),
      nameColumn(selection, label, (/** @type {Row} */ [func]) => func),
    ],
    onOpen: ([func]) => selection.choose(func),
  });
  /** @param {Row} row */
  const size = ([, { total }]) => Math.abs(total[0] - total[1]);

  return {
    name: "calls",
    title: "Calls",
    needs: [...SELECTING, "chosen"],
    draw(box) {
      const { costs, chosen, tree: { parent, func } } = selection;
      /** @type {((node: number) => number | null)[]} */
      const others = [
        (node) => (func[node] === chosen && func[parent[node]]) || null,
        (node) => (func[parent[node]] === chosen ? func[node] : null),
      ];
      lists ??= [makeList(box, "Callers"), makeList(box, "Callees")];
      lists.forEach((list, i) => {
        const rows = chosen ? [...costs.tally(others[i])] : [];
        list.show(rows.sort((a, b) => size(b) - size(a) || a[0] - b[0]),
          chosen ? "None in view." : CHOOSE_ONE);
      });
    },
  };
}
