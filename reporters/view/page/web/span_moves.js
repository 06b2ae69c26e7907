// The views that a span leads to.

import { JOINED } from "./spans.js";

/**
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./sections.js").Task} Task
 * @typedef {import("./spans.js").Span} Span
 * @typedef {import("./state.js").View} View
 */

/** A window with as much again on each side. @param {number} startNs @param {number} endNs */
function around(startNs, endNs) {
  const marginNs = Math.max(endNs - startNs, 50);
  return { startNs: Math.max(0, startNs - marginNs), endNs: endNs + marginNs };
}

/** @param {Selection} selection @param {Task} task */
export function scopeOfThread({ scopes }, task) {
  return scopes.threads.find(({ has }) => has({ event: -1, task, cpu: -1, base: false }));
}

/**
 * A thread's samples in a stretch of time: its waits, if it was mostly off the CPU.
 * @param {Selection} selection @param {Task} task
 * @param {{ startNs: number, endNs: number }} stretch
 * @returns {Partial<View>}
 */
function narrowed(selection, task, { startNs, endNs }) {
  const { recording: { events, spans }, state } = selection;
  const { event, scope, range, rows, window, back } = state.view;
  const { knownNs, runningNs } = spans.timeIn(spans.statesOf(task), { startNs, endNs });
  const waits = runningNs < knownNs / 2;
  const suited = !knownNs || events[selection.event]?.waits === waits ? -1
    : events.findIndex((each) => each.waits === waits);
  const hasInstants = !events[suited < 0 ? selection.event : suited]?.waits;
  return {
    back: back || state.format({ ...state.initial, event, scope, range, rows, window }),
    event: suited < 0 ? event : selection.eventKey(suited),
    scope: scopeOfThread(selection, task)?.key ?? "",
    range: { startNs: Math.max(0, startNs), endNs: Math.max(1, endNs + Number(hasInstants)) },
    zoom: "",
    invertedZoom: "",
    panel: "spans",
  };
}

/**
 * Chooses a span, in rows that have it. Those of CPUs have only what ran.
 * @param {Selection} selection @param {Span} span
 */
const showing = ({ state }, { id, kind }) =>
  ({ span: `${id}`, rows: kind === "running" ? state.view.rows : "" });

/**
 * Narrows the graph to a span, and brings it into view.
 * @param {Selection} selection @param {Span} span
 */
export function visit(selection, span) {
  selection.state.set({ ...narrowed(selection, span.task, span), ...showing(selection, span),
    moment: "", window: around(span.startNs, span.endNs) });
}

/** When a wait ended, or the delay after it began. @param {Span} span */
export const wakeTime = (span) => (span.kind === "wait" ? span.endNs : span.startNs);

/**
 * Goes to another thread at a moment of a span. The graph has what it did during the span.
 * @param {Selection} selection @param {Span} span @param {Task} task @param {number} ns
 */
export function follow(selection, span, task, ns) {
  const { spans } = selection.recording;
  const there = spans.nearest(spans.statesOf(task), ns);
  const reachNs = Math.min(span.durationNs, there?.durationNs ?? Infinity);
  selection.state.set({
    ...narrowed(selection, task, span),
    ...(there && there.kind !== JOINED ? showing(selection, there) : { span: "" }),
    moment: `${ns}`,
    window: around(ns - Math.ceil(reachNs / 2), ns + Math.ceil(reachNs / 2)),
  });
}

/** The view in which the spans were listed, before any was visited. @param {Selection} selection */
export const origin = ({ state }) => (state.view.back ? state.parse(state.view.back) : state.view);

/** Lets go of the span, and returns to that view. @param {Selection} selection */
export function leave(selection) {
  const { event, scope, range, rows, window } = origin(selection);
  selection.state.set({ event, scope, range, rows, window, span: "", moment: "", back: "" });
}
