// The chosen span: its stack, its waker, and the ways on from there.

import { element } from "./dom.js";
import { follow, leave, scopeOfThread, visit, wakeTime } from "./span_moves.js";
import { factTable, spanFacts, spanTitle } from "./span_text.js";

/**
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./spans.js").Span} Span
 * @typedef {import("./spans.js").SpanFrame} SpanFrame
 */

/** @param {string} id @param {string | Node} label @param {() => void} onclick */
const button = (id, label, onclick) => Object.assign(element("button", [label]), { id, onclick });

/** The kernel's frames are folded away, unless they are all. @param {SpanFrame[]} frames */
function showStack(frames) {
  /** @type {(some: SpanFrame[]) => HTMLElement} */
  const list = (some) => element("ol", some.map(({ name, place }) => {
    const where = Object.assign(element("small", [place.replace(/.*\//, "")]), { title: place });
    return element("li", [element("span", [name]), " ", where]);
  }));
  const own = frames.findIndex(({ kernel }) => !kernel);
  if (own <= 0) return [list(frames)];
  const summary = element("summary", [`${own} in the kernel`]);
  return [element("details", [summary, list(frames.slice(0, own))]), list(frames.slice(own))];
}

/** @param {string} id @param {string} title @param {SpanFrame[]} frames */
const stackSection = (id, title, frames) => (frames.length
  ? [Object.assign(element("div", [element("h3", [title]), ...showStack(frames)]), { id })] : []);

/** Makes links of the other threads. @param {Selection} selection @param {Span} span */
function linkedFacts(selection, span) {
  const links = new Map([
    ["Woken by", { id: "to-waker", task: span.waker, ns: wakeTime(span) }],
    ["Ran instead", { id: "to-ran-instead", task: span.ranInstead, ns: span.endNs - 1 }],
  ]);
  const facts = spanFacts(selection.recording.spans, span);
  for (const fact of facts) {
    const link = links.get(fact[0]);
    const task = link?.task;
    if (!task || task.tid <= 0 || !scopeOfThread(selection, task)) continue;
    fact[1] = button(link.id, fact[1], () => follow(selection, span, task, link.ns));
  }
  return facts;
}

/** @param {Selection} selection @param {Span} span */
function remarks({ recording: { spans } }, { kind, partial, waker, interrupt }) {
  return [
    partial && "The recording holds only a part of it.",
    kind === "wait" && !partial && !waker && !interrupt &&
      "It lasts until the thread runs, as its wake-up is missing. Root's pkrec --sched has those.",
    waker && !interrupt && !spans.names.marksInterrupts &&
      "The input does not mark interrupts, so the waker may be only the thread that one came over.",
  ].flatMap((remark) => (remark ? [element("p", [remark])] : []));
}

/** @param {Selection} selection @param {Span} span */
export function spanDetails(selection, span) {
  const { spans } = selection.recording;
  return [
    element("div", [
      element("h2", [spanTitle(span)]),
      button("to-span", "Narrow to it", () => visit(selection, span)),
      button("leave-span", "Close", () => leave(selection)),
    ], "span-heading"),
    factTable(linkedFacts(selection, span)),
    ...remarks(selection, span),
    ...stackSection("span-stack", "Stack", spans.framesOf(span.stack)),
    ...stackSection("waker-stack", "Woken from", spans.framesOf(span.wakerStack)),
  ];
}
