// The recording's spans: threads' states, system calls, requests, calls and regions.

import { json, rowCount, table } from "./sections.js";

/**
 * @typedef {import("./sections.js").Task} Task
 * @typedef {import("./state.js").TimeRange} TimeRange
 * @typedef {import("./recording.js").Track} Track
 * @typedef {{ track: number, depth: number, ids: Uint32Array }} Lane depth 0 has a thread's states
 * @typedef {{ name: string, place: string, kernel: boolean }} SpanFrame
 * @typedef {{ kind: string, name: string, count: number, totalNs: number, maxNs: number }} SpanSum
 * @typedef {ReturnType<Spans["get"]>} Span
 */

/** The kind of brief spans that pkflame joined, as there were too many. */
export const JOINED = "joined";

export const NO_SPANS = new Uint32Array(0);

/**
 * Turns gaps into starts, in place, and returns the earliest start and the latest end.
 * @param {import("./sections.js").Column} gaps @param {import("./sections.js").Column} durations
 */
function findStarts(gaps, durations) {
  let firstNs = Infinity;
  let lastNs = 0;
  for (let id = 0, endNs = 0; id < gaps?.length; id++) {
    const half = Math.ceil(gaps[id] / 2);
    gaps[id] = endNs + (half * 2 === gaps[id] ? half : -half);
    endNs = gaps[id] + durations[id];
    if (gaps[id] < firstNs) firstNs = gaps[id];
    if (endNs > lastNs) lastNs = endNs;
  }
  return { startNs: firstNs, endNs: lastNs };
}

/** A span's id is its row. Those of a lane follow each other, in order of time. */
export class Spans {
  /** @param {Task[]} tasks */
  constructor(tasks) {
    this.traitsOf = new Uint32Array(rowCount("spans", 0));
    const { count, gap, duration } = table("spans", 0, { traits: this.traitsOf });
    this.count = count;
    this.tasks = tasks;
    this.names = json("spanNames");
    this.texts = count ? this.names.texts.map(({ text }) => text) : [];
    this.traits = table("spanTraits");
    this.frames = table("spanFrames");
    this.duration = duration;
    this.start = gap;
    this.extent = findStarts(gap, duration);
    /** @type {Track[]} each thread and CPU that has spans, as a scope takes them */
    this.tracks = [];
    this.trackOfTraits = this.findTracks();
    this.lanes = this.findLanes();
    const kinds = new Set(this.traits.kind?.subarray(1));
    this.kinds = count ? this.names.kinds.filter((_, kind) => kinds.has(kind)) : [];
  }

  findTracks() {
    const { count, task, cpu } = this.traits;
    const known = new Map();
    const tracks = new Uint32Array(count);
    for (let traits = 1; traits < count; traits++) {
      const key = cpu[traits] * this.tasks.length + task[traits];
      if (!known.has(key)) {
        known.set(key, this.tracks.length);
        this.tracks.push({ event: -1, task: this.tasks[task[traits]], cpu: cpu[traits] - 1,
          base: false });
      }
      tracks[traits] = known.get(key);
    }
    return tracks;
  }

  /** @returns {Lane[]} */
  findLanes() {
    const { count, depth, spans } = table("lanes");
    const ids = new Uint32Array(this.count);
    for (let id = 0; id < ids.length; id++) ids[id] = id;
    let end = 0;
    return Array.from({ length: count }, (_, lane) => ({
      track: this.trackOfTraits[this.traitsOf[end]],
      depth: depth[lane],
      ids: ids.subarray(end, (end += spans[lane])),
    }));
  }

  /** The turns of threads on each CPU, in no order. */
  findTurns() {
    /** @type {Map<number, number[]>} */
    const turns = new Map();
    const listOfTraits = Array.from({ length: this.traits.count }, (_, traits) => {
      const cpu = this.traits.cpu[traits] - 1;
      if (this.kindOf(traits) !== "running") return null;
      return turns.get(cpu) ?? turns.set(cpu, []).get(cpu);
    });
    for (let id = 0; id < this.count; id++) listOfTraits[this.traitsOf[id]]?.push(id);
    return new Map([...turns].map(([cpu, ids]) => [cpu, Uint32Array.from(ids)]));
  }

  /** @param {number} traits */
  kindOf(traits) {
    return this.names.kinds[this.traits.kind[traits]] ?? JOINED;
  }

  /** @param {number} traits */
  nameOf(traits) {
    return this.texts[this.traits.name[traits]];
  }

  /** @param {number} id */
  get(id) {
    const { names, traits, tasks } = this;
    const row = this.traitsOf[id];
    const error = traits.error[row];
    return {
      id,
      startNs: this.start[id],
      endNs: this.start[id] + this.duration[id],
      durationNs: this.duration[id],
      kind: this.kindOf(row),
      name: this.nameOf(row),
      state: names.states[traits.state[row]],
      partial: !!traits.partial[row],
      error: error ? names.errors.find(({ number }) => number === error)?.name ?? `${error}` : "",
      task: tasks[traits.task[row]],
      cpu: traits.cpu[row] - 1,
      stack: traits.stack[row],
      waker: traits.waker[row] ? tasks[traits.waker[row]] : null,
      interrupt: this.texts[traits.interrupt[row]],
      wakerStack: traits.wakerStack[row],
      ranInstead: traits.ranInstead[row] ? tasks[traits.ranInstead[row]] : null,
    };
  }

  /** @param {string} text an id from the address */
  find(text) {
    return /^\d+$/.test(text) && Number(text) < this.count ? this.get(Number(text)) : null;
  }

  /** Innermost first. @param {number} stack @returns {SpanFrame[]} */
  framesOf(stack) {
    const { caller, symbol, dso, file, line, kernel } = this.frames;
    const { texts } = this;
    const frames = [];
    for (let at = stack; at; at = caller[at]) {
      const place = file[at] && line[at] ? `${texts[file[at]]}:${line[at]}` : texts[dso[at]];
      frames.push({ name: texts[symbol[at]] || "[unknown]", place, kernel: !!kernel[at] });
    }
    return frames;
  }

  /**
   * The span that holds a time, or else the nearest within `slackNs`. Of two, the briefer.
   * @param {Uint32Array} ids @param {number} ns
   */
  nearest(ids, ns, slackNs = 0) {
    const { start, duration } = this;
    let best = -1;
    for (let i = 0, least = slackNs; i < ids.length; i++) {
      const id = ids[i];
      if (start[id] - ns > least || ns - start[id] - duration[id] > least) continue;
      const distance = Math.max(0, start[id] - ns, ns - start[id] - duration[id]);
      if (best >= 0 && distance === least && duration[id] >= duration[best]) continue;
      best = id;
      least = distance;
    }
    return best < 0 ? null : this.get(best);
  }

  /**
   * The span that starts next after, or before, a time. Ids settle ties.
   * @param {Uint32Array} ids @param {{ startNs: number, id: number }} from
   * @param {1 | -1} direction
   */
  next(ids, from, direction) {
    let best = -1;
    for (let i = 0; i < ids.length; i++) {
      const id = ids[i];
      if (direction * (this.start[id] - from.startNs || id - from.id) <= 0) continue;
      if (best < 0 || direction * (this.start[id] - this.start[best] || id - best) < 0) best = id;
    }
    return best < 0 ? null : this.get(best);
  }

  /** The ids of a thread's states. @param {Task} task */
  statesOf({ run, tid }) {
    const lane = this.lanes.find(({ track, depth }) =>
      !depth && this.tracks[track].task.tid === tid && this.tracks[track].task.run === run);
    return lane?.ids ?? NO_SPANS;
  }

  /** How much of a range some states are known for, and run. @param {Uint32Array} ids */
  timeIn(ids, { startNs, endNs } = { startNs: -Infinity, endNs: Infinity }) {
    const { start, duration, traitsOf, traits: { kind } } = this;
    const running = this.names?.kinds.indexOf("running");
    let knownNs = 0;
    let runningNs = 0;
    for (let i = 0; i < ids.length; i++) {
      const id = ids[i];
      const ns = Math.min(endNs, start[id] + duration[id]) - Math.max(startNs, start[id]);
      if (ns <= 0) continue;
      knownNs += ns;
      if (kind[traitsOf[id]] === running) runningNs += ns;
    }
    return { knownNs, runningNs };
  }

  /** The order of pklatency --worst. @param {number} left @param {number} right */
  compare(left, right) {
    const [one, other] = [this.traitsOf[left], this.traitsOf[right]];
    const { kind, task } = this.traits;
    return this.duration[right] - this.duration[left] ||
      this.tasks[task[one]].run - this.tasks[task[other]].run ||
      this.start[left] - this.start[right] || kind[one] - kind[other] ||
      this.tasks[task[one]].tid - this.tasks[task[other]].tid;
  }

  /**
   * Sums up the whole spans of a scope within a range, both ends included, and lists the worst.
   * @param {import("./scopes.js").Scope} scope @param {TimeRange} range
   * @param {(kind: string, name: string) => boolean} isListed @param {number} most to list
   */
  survey(scope, { startNs, endNs }, isListed, most) {
    const { start, duration, traitsOf, traits } = this;
    const inScope = this.tracks.map((track) => scope.has(track));
    const wanted = Uint8Array.from(traits.partial, (partial, row) => {
      const kind = this.kindOf(row);
      if (partial || kind === JOINED || !inScope[this.trackOfTraits[row]]) return 0;
      return isListed(kind, this.nameOf(row)) ? 2 : 1;
    });
    const counts = new Float64Array(traits.count);
    const totals = new Float64Array(traits.count);
    const longest = new Float64Array(traits.count);
    /** @type {number[]} the first `most` are in order, once there are so many */
    let worst = [];
    for (let id = 0, leastNs = 0; id < this.count; id++) {
      const row = traitsOf[id];
      const ns = duration[id];
      if (!wanted[row] || start[id] < startNs || start[id] + ns > endNs) continue;
      counts[row]++;
      totals[row] += ns;
      if (ns > longest[row]) longest[row] = ns;
      if (wanted[row] < 2 || ns < leastNs) continue;
      if (ns === leastNs && worst.length >= most && this.compare(id, worst[most - 1]) > 0) continue;
      if (worst.push(id) % most === 0) {
        worst = this.rank(worst, most);
        leastNs = duration[worst[most - 1]];
      }
    }
    return { worst: this.rank(worst, most).map((id) => this.get(id)),
      sums: this.sumUp(counts, totals, longest) };
  }

  /** @param {number[]} ids @param {number} most to keep */
  rank(ids, most) {
    return ids.sort((left, right) => this.compare(left, right)).slice(0, most);
  }

  /** By kind and name. @param {Float64Array[]} byTraits counts, totals and maxima */
  sumUp(...[counts, totals, longest]) {
    /** @type {Map<number, SpanSum>} */
    const sums = new Map();
    counts.forEach((count, row) => {
      if (!count) return;
      const key = this.traits.name[row] * this.names.kinds.length + this.traits.kind[row];
      const sum = sums.get(key) ??
        { kind: this.kindOf(row), name: this.nameOf(row), count: 0, totalNs: 0, maxNs: 0 };
      sum.count += count;
      sum.totalNs += totals[row];
      sum.maxNs = Math.max(sum.maxNs, longest[row]);
      sums.set(key, sum);
    });
    return [...sums.values()].sort((left, right) => right.totalNs - left.totalNs);
  }
}
