// The timeline's rows: one for each thread, name or CPU, and under a thread those of its spans.

import { EVERYTHING } from "./scopes.js";
import { NO_SPANS } from "./spans.js";

/**
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./spans.js").Lane} Lane
 *
 * @typedef {object} Row
 * @property {string} key of its scope
 * @property {string} label
 * @property {"states" | "turns" | "nested"} holds which spans
 * @property {Uint32Array} ids of those spans
 * @property {number[]} tracks whose samples it shows
 */

const FOLDED_DEPTH = 2; // of a thread that is not chosen

/**
 * Each thread's lanes by the key of its scope, and the rest under "".
 * @param {Selection} selection
 */
function lanesByThread({ recording: { spans }, scopes: { threads } }) {
  const keyOfTrack = new Map(threads.flatMap(({ key, spanTracks }) =>
    spanTracks.map((track) => [track, key])));
  /** @type {Map<string, Lane[]>} */
  const lanes = new Map();
  for (const lane of spans.lanes) {
    const key = keyOfTrack.get(lane.track) ?? EVERYTHING.key;
    if (!lanes.get(key)?.push(lane)) lanes.set(key, [lane]);
  }
  return lanes;
}

/**
 * @param {Selection} selection @param {{ key: string, label: string, tracks: number[] }} group
 * @param {Lane[]} lanes @returns {Row[]}
 */
function rowsOfThread({ recording: { spans }, state: { view } }, { key, label, tracks }, lanes) {
  const chosen = spans.find(view.span)?.id ?? -1;
  const states = lanes.find(({ depth }) => !depth);
  const nested = lanes.filter(({ depth }) => depth);
  const holdsChosen = lanes.some(({ ids }) => ids[0] <= chosen && chosen < ids[0] + ids.length);
  const shown = key === view.scope || holdsChosen ? nested : nested.slice(0, FOLDED_DEPTH);
  const folded = nested.length - shown.length;
  return [
    { key, label, tracks, holds: "states", ids: states?.ids ?? NO_SPANS },
    ...shown.map(({ ids }, level) => /** @type {Row} */ ({ key, tracks: [], holds: "nested", ids,
      label: folded && level === shown.length - 1 ? `and ${folded} deeper` : "" })),
  ];
}

/** @param {Selection} selection @returns {Row[]} */
export function findRows(selection) {
  const { recording: { tracks, spans }, event, state } = selection;
  const { names, threads, cpus } = selection.scopes;
  const all = { ...EVERYTHING, cpu: undefined,
    tracks: [...tracks.keys()].filter((id) => tracks[id].event === event) };
  if (state.view.rows === "cpu") {
    const turns = selection.keep("turns", [], () => spans.findTurns());
    return (cpus.length === 1 ? cpus : [all, ...cpus]).map((group) => ({ ...group, holds: "turns",
      ids: turns.get(group.cpu ?? NaN) ?? NO_SPANS }));
  }
  const lanes = selection.keep("lanes", [], () => lanesByThread(selection));
  // Threads with states keep their order whichever the event: those that ran longest come first.
  const ranks = selection.keep("ranks", [], () => new Map([...lanes].map(([key, own]) => {
    const { knownNs, runningNs } = spans.timeIn(own.find(({ depth }) => !depth)?.ids ?? NO_SPANS);
    return [key, knownNs && 1 + runningNs];
  })));
  const groups = [...(threads.length ? threads : names)].sort((left, right) =>
    (ranks.get(right.key) ?? 0) - (ranks.get(left.key) ?? 0));
  return (groups.length === 1 && !lanes.has(all.key) ? groups : [all, ...groups]).flatMap((group) =>
    rowsOfThread(selection, group, lanes.get(group.key) ?? []));
}
