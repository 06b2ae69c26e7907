// The parts of a recording that can be shown alone: processes, threads, names and CPUs.

import { whereOption } from "./command.js";

/**
 * @typedef {import("./recording.js").Recording} Recording
 * @typedef {import("./recording.js").Track} Track
 * @typedef {Identity & { has: (track: Track) => boolean }} Scope
 * @typedef {Scope & { period: number, tracks: number[], spanTracks: number[] }} Group
 * @typedef {{ key: string, label: string, options: Option[], cpu?: number }} Identity
 * @typedef {import("./sections.js").Option} Option
 */

/** @type {Scope} */
export const EVERYTHING = { key: "", label: "All threads", options: [], has: () => true };

/** @param {Track} track @returns {Identity | null} */
function nameOf({ task: { comm, raw } }) {
  if (comm === null) return null;
  const value = raw ?? comm;
  // --comm would split it at a comma, and take a long name for the 15 bytes that the kernel keeps.
  const isPlain = !value.includes(",") && new TextEncoder().encode(value).length <= 15;
  const option = isPlain ? { name: "--comm", value } : whereOption("COMM", value);
  return { key: `name ${comm}`, label: comm, options: [option] };
}

/** @param {Track} track @returns {Identity | null} */
function cpuOf({ cpu }) {
  const options = [{ name: "--cpu", value: String(cpu) }];
  return cpu < 0 ? null : { key: `cpu ${cpu}`, label: `CPU ${cpu}`, options, cpu };
}

/**
 * A thread or a process.
 * @param {Track} track @param {"tid" | "pid"} by @param {boolean} severalRuns
 * @returns {Identity | null}
 */
function taskOf({ task }, by, severalRuns) {
  const { run, host, comm, [by]: id } = task;
  if (id < 0) return null;
  const noun = by === "tid" ? "thread" : "process";
  const options = [{ name: "--run", value: String(run) }, { name: `--${by}`, value: String(id) }];
  return {
    key: `${noun} ${run} ${id}`,
    label: `${comm ?? noun} ${id}` + (by === "pid" ? ", all threads" : "") +
      (severalRuns ? ` (${host || "run"} #${run})` : ""),
    options: options.slice(severalRuns ? 0 : 1),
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
 * Those of several threads, unless one is all there is.
 * @param {Recording} recording @param {number} event
 */
function findProcesses(recording, event) {
  const { tracks, sides } = recording;
  /** @param {Track} track */
  const identify = (track) => taskOf(track, "pid", sides[0].runs > 1);
  const processes = gather(recording, event, identify);
  return processes.filter((group) => {
    const members = group.tracks.map((id) => tracks[id]);
    const main = members.reverse().find(({ task }) => task.pid === task.tid);
    if (main) group.label = identify(main)?.label ?? "";
    return processes.length > 1 && members.some(({ task }) => task.tid !== members[0].task.tid);
  });
}

/**
 * Two recordings share no thread ids, so a comparison has only names.
 * @param {Recording} recording @param {number} event
 */
export function findScopes(recording, event) {
  const severalRuns = recording.sides[0].runs > 1;
  return {
    processes: recording.isDiff ? [] : findProcesses(recording, event),
    names: gather(recording, event, nameOf),
    threads: gather(recording, event, (track) =>
      recording.isDiff ? null : taskOf(track, "tid", severalRuns)),
    cpus: gather(recording, event, cpuOf).sort((left, right) => (left.cpu ?? 0) - (right.cpu ?? 0)),
  };
}
