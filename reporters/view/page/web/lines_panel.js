// The lines and the blocks of the chosen function. In a comparison they are the new side's.

import { CHOOSE_ONE } from "./calls_panel.js";
import { shareCell } from "./columns.js";
import { element } from "./dom.js";
import { List } from "./list.js";
import { json } from "./sections.js";
import { SELECTING } from "./selection.js";
import { showCounted } from "./text.js";

/**
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./sections.js").Block} Block
 * @typedef {{ file: string, line: number, self: number, total: number }} Line
 */

const CONTEXT_LINES = 2;

/** @param {{ file: string, line: number }} place */
const keyOf = ({ file, line }) => `${file}:${line}`;

/** @param {Selection} selection @returns {Line[]} the dearest first */
function findLines({ recording: { places, nodes }, costs, tree, chosen }) {
  const tally = costs.tally((node) => {
    if (tree.func[node] !== chosen || tree.side[node] || node >= nodes.count) return null;
    const place = places[nodes.place[node]];
    return place.file ? keyOf(place) : null;
  });
  const lines = [...tally].map(([key, { self, total }]) => {
    const colon = key.lastIndexOf(":");
    const [file, line] = [key.slice(0, colon), Number(key.slice(colon + 1))];
    return { file, line, self: self[0], total: total[0] };
  });
  return lines.sort((a, b) => b.total - a.total || a.line - b.line);
}

/**
 * The lines and those around them, as they stand in their files, the dearest file first.
 * @param {Line[]} lines @param {Map<string, string>} texts
 */
function withContext(lines, texts) {
  const listed = new Map(lines.map((line) => [keyOf(line), line]));
  for (const { file, line } of lines) {
    for (let near = line - CONTEXT_LINES; near <= line + CONTEXT_LINES; near++) {
      const row = { file, line: near, self: 0, total: 0 };
      if (texts.has(keyOf(row)) && !listed.has(keyOf(row))) listed.set(keyOf(row), row);
    }
  }
  const files = [...new Set(lines.map(({ file }) => file))];
  return [...listed.values()].sort((a, b) =>
    files.indexOf(a.file) - files.indexOf(b.file) || a.line - b.line);
}

/** @param {Block} block @param {boolean} sampled */
function describeBlock({ count, cycles }, sampled) {
  const [number, noun] = cycles === null ? [count, sampled ? "sample" : "run"] : [cycles, "cycle"];
  return count ? showCounted(number, noun) : "";
}

/** Returns what draws it. @param {Selection} selection @param {HTMLElement} box */
function makePanel(selection, box) {
  const source = json("source");
  const texts = new Map(source?.lines.map((line) => [keyOf(line), line.text]));
  const events = json("blocks");
  const blocksOfEvent = () => events?.find(({ event }) => event === selection.event);

  /** @param {Line} row */
  function place(row) {
    const name = row.file.replace(/.*\//, "") + (row.line ? `:${row.line}` : "");
    const text = texts.get(keyOf(row));
    const parts = text === undefined ? [name]
      : [element("span", [String(row.line)], "number"), element("code", [text])];
    return Object.assign(element("span", parts), { title: `${keyOf(row)}\n${text ?? ""}` });
  }
  /** @type {(title: string, of: "self" | "total") => import("./list.js").Column<Line>} */
  const share = (title, of) =>
    ({ title, className: "share", cell: (row) => shareCell(row[of], selection.costs.whole[0]) });
  const lineList = new List(box, { label: "Lines",
    columns: [share("Self", "self"), share("Total", "total"),
      { title: "Line", className: "name", cell: place }] });
  const note = box.appendChild(element("p", [], "note"));
  /** @type {List<Block>} */
  const blockList = new List(box, { label: "Blocks",
    columns: [
      { title: "Share", className: "share", cell: (block) => shareCell(block.share, 10000) },
      { title: "",
        className: "count",
        cell: (block) => describeBlock(block, blocksOfEvent()?.sampled ?? true) },
      { title: "Block, in the whole recording", className: "name", cell: ({ range }) => range },
    ] });

  return () => {
    const { chosen } = selection;
    const lines = chosen ? findLines(selection) : [];
    const hasText = lines.some((line) => texts.has(keyOf(line)));
    const rows = hasText ? withContext(lines, texts) : lines;
    const blocks = (blocksOfEvent()?.list ?? []).filter(({ func }) => func === chosen);
    const problem = source?.problems.find(({ file }) => file === lines[0]?.file)?.problem;
    note.textContent = [
      lines.length && (problem ?? (source ? lines[0].file : "pkflame --source adds their text.")),
      chosen && !events && "pkflame --blocks adds the blocks of a recording this large.",
    ].filter(Boolean).join(" ");
    blockList.box.hidden = !blocks.length;
    blockList.show(blocks.sort((a, b) => b.share - a.share), "");
    lineList.show(rows, chosen ? "No lines are known here." : CHOOSE_ONE, rows.indexOf(lines[0]));
  };
}

/** @param {Selection} selection @returns {import("./panels.js").Panel} */
export function linesPanel(selection) {
  /** @type {(() => void) | undefined} */
  let draw;
  return {
    name: "lines",
    title: "Lines",
    needs: [...SELECTING, "chosen"],
    draw: (box) => (draw ??= makePanel(selection, box))(),
  };
}
