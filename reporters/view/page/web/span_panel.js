// The panel of spans: the worst, their sums by name, and the chosen one.

import { spanCommandFor, whereOption } from "./command.js";
import { copyOnClick } from "./copy_button.js";
import { byId, element } from "./dom.js";
import { bindKeysIn } from "./keys.js";
import { spanDetails } from "./span_details.js";
import { origin, visit } from "./span_moves.js";
import { KIND_TITLES, showMoment, showThread } from "./span_text.js";
import { showCount, showTime } from "./text.js";

/**
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {{ key: string, cells: string[], title?: string, act: () => void }} Line
 */

const MOST_LISTED = 20;
const MOST_SUMS = 50;

/**
 * A table that is one stop of Tab. Arrows move in it, and Enter or a click acts on a line.
 * @param {string} id @param {string[]} headings @param {Line[]} lines
 */
function lineTable(id, headings, lines) {
  const rows = lines.map(({ key, cells, title, act }, index) => {
    const row = element("tr", cells.map((text) =>
      Object.assign(element("td", [text]), { title: title ?? text })));
    Object.assign(row, { tabIndex: index ? -1 : 0, onclick: act }).dataset.key = key;
    bindKeysIn(row, { Enter: act, " ": act,
      ArrowUp: () => rows[index - 1]?.focus(), ArrowDown: () => rows[index + 1]?.focus() });
    return row;
  });
  const head = element("thead", [element("tr", headings.map((text) => element("th", [text])))]);
  return Object.assign(element("table", [head, element("tbody", rows)], "span-lines"), { id });
}

/** What the lists hold. Visiting a span leaves them as they are. @param {Selection} selection */
function listing(selection) {
  const { recording: { spans, cells }, state: { view } } = selection;
  const from = origin(selection);
  const scope = selection.findScope(from.scope);
  const kind = spans.kinds.includes(view.kind) ? view.kind : "";
  const name = kind && spans.texts.includes(view.name) ? view.name : "";
  const raw = spans.names.texts[spans.texts.indexOf(name)]?.raw;
  const options = [...(name ? [whereOption("name", raw ?? name)] : []), ...scope.options];
  const program = `pklatency --worst ${MOST_LISTED}${kind && ` --kind ${kind}`}`;
  return { scope, kind, name, range: cells.covered(from.range),
    command: spanCommandFor(selection, options, from.range, program) };
}

/** @param {string} command */
function showCommand(command) {
  const code = Object.assign(element("code", [command]), { id: "span-command" });
  const button = Object.assign(element("button", ["Copy"]), { id: "copy-span-command" });
  copyOnClick(button, code);
  return element("div", [code, button], "span-bar");
}

/** @param {Selection} selection @param {ReturnType<typeof listing>} listed */
function drawLists(selection, { scope, kind, name, range, command }) {
  const { recording: { spans }, state } = selection;
  /** @type {(other: string) => boolean} */
  const hasKind = (other) => (kind ? other === kind : other !== "running");
  const { worst, sums } = spans.survey(scope, range,
    (its, called) => hasKind(its) && (!name || called === name), MOST_LISTED);
  const worstLines = worst.map((span) => ({
    key: `${span.id}`,
    cells: [showTime(span.durationNs), span.kind, span.name, showThread(span.task)],
    title: `${span.name} on ${showThread(span.task)}, from ${showMoment(span.startNs)}`,
    act: () => visit(selection, span),
  }));
  const kept = sums.filter((sum) => hasKind(sum.kind));
  const sumLines = kept.slice(0, MOST_SUMS).map((sum) => ({
    key: `${sum.kind} ${sum.name}`,
    cells: [showTime(sum.totalNs), sum.kind, sum.name, showCount(sum.count), showTime(sum.maxNs)],
    act: () => state.set({ kind: sum.kind, name: sum.name === name ? "" : sum.name }),
  }));
  const { joinedNs } = spans.names;
  /** @type {(holds: unknown, text: string) => HTMLElement[]} */
  const remark = (holds, text) => (holds ? [element("p", [text])] : []);
  return [
    ...remark(joinedNs, `There were too many spans, so those under ${showTime(joinedNs)} ` +
      "are left out. A page made with --time has them."),
    ...remark(!worst.length, "No whole span lies in this view."),
    ...(worst.length ? [lineTable("worst-spans", ["Lasts", "Kind", "Name", "Thread"], worstLines),
      element("h3", ["By name"]),
      lineTable("span-sums", ["Total", "Kind", "Name", "Count", "Longest"], sumLines)] : []),
    ...remark(kept.length > MOST_SUMS, `${showCount(kept.length - MOST_SUMS)} more names.`),
    showCommand(command),
  ];
}

/**
 * Replaces what a box holds, and keeps the focus in it.
 * @param {HTMLElement} box @param {Node[]} parts
 */
function refill(box, parts) {
  const hadFocus = box.contains(document.activeElement);
  box.replaceChildren(...parts);
  box.scrollTop = 0;
  if (!hadFocus) return;
  const next = box.querySelector("#to-waker") ?? box.querySelector("button, [tabindex]");
  (next instanceof HTMLElement ? next : byId("span-kind")).focus({ preventScroll: true });
}

/** @param {Selection} selection @returns {import("./panels.js").Panel[]} none without spans */
export function spanPanels(selection) {
  const { recording: { spans }, state } = selection;
  if (!spans.count) return [];
  const menu = Object.assign(document.createElement("select"), { id: "span-kind" });
  menu.append(new Option(spans.kinds.includes("running") ? "All but running" : "All kinds", ""),
    ...spans.kinds.map((kind) => new Option(`${KIND_TITLES[kind]} (${kind})`, kind)));
  menu.onchange = () => state.set({ kind: menu.value, name: "" });
  const named = Object.assign(element("button", []), { id: "span-name", title: "List every name" });
  named.onclick = () => state.set({ name: "" });
  const bar = element("div", [element("label", ["The worst of ", menu]), named], "span-bar");
  const lists = Object.assign(element("div", []), { id: "span-lists" });
  const details = Object.assign(element("section", []), { id: "span-details" });
  let command = "";

  /** @type {import("./panels.js").Panel["draw"]} */
  const draw = (box, view) => {
    if (!box.firstChild) box.append(bar, lists, details);
    const listed = listing(selection);
    menu.value = listed.kind;
    Object.assign(named, { hidden: !listed.name, textContent: `${listed.name} ×` });
    if (listed.command !== command) refill(lists, drawLists(selection, listed));
    command = listed.command;
    const span = spans.find(view.span);
    refill(details, span ? spanDetails(selection, span) : []);
    details.hidden = !span;
    for (const row of lists.querySelectorAll("tr")) {
      row.ariaCurrent = String(row.dataset.key === view.span);
      if (row === document.activeElement) row.scrollIntoView({ block: "nearest" });
    }
  };
  return [{ name: "spans", title: "Spans", draw,
    needs: ["scope", "range", "span", "back", "kind", "name"] }];
}
