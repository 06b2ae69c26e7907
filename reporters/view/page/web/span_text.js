// What a span says about itself.

import { figures } from "./dom.js";
import { JOINED } from "./spans.js";
import { showTime } from "./text.js";

/**
 * @typedef {import("./spans.js").Span} Span
 * @typedef {import("./spans.js").Spans} Spans
 */

/** @type {Record<string, string>} */
export const KIND_TITLES = { running: "Running", runqueue: "Runnable", wait: "Blocked",
  syscall: "System call", io: "Request", call: "Call", region: "Region", [JOINED]: "Brief spans" };

/** @param {import("./sections.js").Task} task */
export const showThread = ({ comm, tid }) =>
  (tid > 0 ? `${comm ?? "thread"} ${tid}` : tid ? "an unknown thread" : "the idle thread");

/** Since the run's start, to the nanosecond. @param {number} ns */
export const showMoment = (ns) => showTime(ns, 15);

/** @param {Span} span */
export function spanTitle({ kind, name }) {
  if (kind === "wait") return /^\[(sleep|wait)ing]$/.test(name) ? "Blocked" : `Blocked in ${name}`;
  return ["running", "runqueue", JOINED].includes(kind) ? KIND_TITLES[kind]
    : `${KIND_TITLES[kind]} ${name}`;
}

/** "" if the recording does not say. @param {Span} span */
function showWaker({ waker, interrupt }) {
  const cause = interrupt === "interrupt" ? "an interrupt" : `an interrupt (${interrupt})`;
  if (!waker) return interrupt && cause;
  return showThread(waker) + (interrupt && `, in ${interrupt}`);
}

/**
 * Headings and their values, of which the empty ones are left out.
 * @param {Spans} spans @param {Span} span @returns {[string, string | Node][]}
 */
export function spanFacts(spans, span) {
  const { kind, partial, durationNs, ranInstead } = span;
  return [
    ["Lasts", (partial ? "at least " : "") + showTime(durationNs)],
    ["From", showMoment(span.startNs)],
    ["Thread", showThread(span.task)],
    ["CPU", span.cpu < 0 ? "" : `${span.cpu}`],
    ["State", span.state],
    ["Error", span.error],
    ["Woken by", showWaker(span)],
    ["Ran instead", ranInstead ? showThread(ranInstead) : ""],
    ["Each", kind === JOINED ? `under ${showTime(spans.names.joinedNs)}` : ""],
  ];
}

/** @param {[string, string | Node][]} facts */
export const factTable = (facts) => figures(facts.filter(([, value]) => value));
