// The parts of a recording that can be shown alone: threads, names and CPUs.

import { quoteForShell } from "./text.js";

/**
 * @typedef {import("./recording.js").Recording} Recording
 * @typedef {import("./recording.js").Track} Track
 * @typedef {Identity & { has: (track: Track) => boolean }} Scope
 * @typedef {Scope & { period: number, tracks: number[], spanTracks: number[] }} Group
 * @typedef {{ key: string, label: string, options: string, cpu?: number }} Identity
 */

/** @type {Scope} */
export const EVERYTHING = { key: "", label: "All threads", options: "", has: () => true };

/** @param {Track} track @returns {Identity | null} */
function nameOf({ task: { comm, word } }) {
  if (comm === null) return null;
  return { key: `name ${comm}`, label: comm, options: `--comm ${word ?? quoteForShell(comm)}` };
}

/** @param {Track} track @returns {Identity | null} */
function cpuOf({ cpu }) {
  return cpu < 0 ? null : { key: `cpu ${cpu}`, label: `CPU ${cpu}`, options: `--cpu ${cpu}`, cpu };
}

/** @param {Track} track @param {boolean} severalRuns @returns {Identity | null} */
function threadOf({ task: { run, host, tid, comm } }, severalRuns) {
  if (tid < 0) return null;
  return {
    key: `thread ${run} ${tid}`,
    label: `${comm ?? "thread"} ${tid}` + (severalRuns ? ` (${host || "run"} #${run})` : ""),
    options: (severalRuns ? `--run ${run} ` : "") + `--tid ${tid}`,
  };
}

/**
 * The event's tracks and those of the spans, gathered by identity, the busiest first.
 * @param {Recording} recording @param {number} event
 * @param {(track: Track) => Identity | null} identify
 */
function gather(recording, event, identify) {
  /** @type {Map<string, Group>} */
  const groups = new Map();
  /** @param {Track} track */
  const groupOf = (track) => {
    const identity = identify(track);
    if (!identity) return null;
    const { key } = identity;
    const has = (/** @type {Track} */ other) => identify(other)?.key === key;
    const group = groups.get(key) ?? { ...identity, has, period: 0, tracks: [], spanTracks: [] };
    group.label = identity.label; // a thread goes by its latest name
    groups.set(key, group);
    return group;
  };
  recording.spans.tracks.forEach((track, id) => groupOf(track)?.spanTracks.push(id));
  recording.tracks.forEach((track, id) => {
    const group = track.event === event && groupOf(track);
    if (!group) return;
    group.period += recording.trackPeriods[id];
    group.tracks.push(id);
  });
  return [...groups.values()].sort((left, right) => right.period - left.period);
}

/**
 * Two recordings share no thread ids, so a comparison has only names.
 * @param {Recording} recording @param {number} event
 */
export function findScopes(recording, event) {
  const severalRuns = recording.sides[0].runs > 1;
  return {
    names: gather(recording, event, nameOf),
    threads: gather(recording, event, (track) =>
      recording.isDiff ? null : threadOf(track, severalRuns)),
    cpus: gather(recording, event, cpuOf).sort((left, right) => (left.cpu ?? 0) - (right.cpu ?? 0)),
  };
}
