// The data that pkflame writes into the page: every section is described here, and nowhere else.
//
// A section is a script element named by data-section, which holds JSON or a table. A table has a
// line for each column: its name, its coding and its codes. A code has five bits a character, from
// "?" on and lowest first, with 32 added to all but the last. "*" and a count repeat the code
// before, which at first is 0. A "plain" code is the value. One of "steps" is twice the rise from
// the value before, or twice the fall less one. A baseline's tables are named base-NAME.
//
// Names are as a terminal shows them, with escapes for odd bytes. Where there are any,
// `raw` has it for commands, with U+DC00 plus the byte in place of each that is not plain ASCII.

/**
 * @typedef {object} JsonSections
 * @property {About} about
 * @property {FlameEvent[]} events
 * @property {Func[]} functions in the order of their names; the first stands for the root
 * @property {Side[]} sides the recording, then its baseline if it has one
 * @property {OtherName[]} otherNames
 * @property {Command} command
 * @property {{ event: number, sampled: boolean, list: Block[] }[] | null} blocks as in pkblocks.
 *   Those that are not `sampled` come from branch records. A large recording has none
 * @property {Source | null} source only with --source
 * @property {Verdict[]} verdicts of a comparison
 * @property {SpanNames} spanNames only with spans
 */

/**
 * @typedef {object} About
 * @property {string} title
 * @property {string[]} notes
 * @property {boolean} inverted at first
 * @property {boolean} noInline inlined functions are to count as part of their callers
 * @property {boolean} byShare the two sides' totals cannot be compared
 * @property {number} sliceNs 0 when the recording has no times
 * @property {{ name: string, hue: number }[]} legend
 *
 * @typedef {object} FlameEvent
 * @property {string} name
 * @property {string} [raw]
 * @property {string} unit of its period
 * @property {boolean} traced it is made of calls, not samples
 * @property {boolean} waits each sample covers the time before it
 * @property {boolean} [records] it is made of trace records
 * @property {number[]} runs how many recorded it, on each side
 *
 * @typedef {object} Func
 * @property {string} name
 * @property {string} [raw]
 * @property {string} [brief] a long name without its parameters and template arguments, or a
 *   made-up one without the suffixes of its object
 * @property {string | null} dso
 * @property {number | null} hue
 * @property {number} shade
 * @property {string} [language]
 * @property {"marker" | "process"} [kind] where it is no code
 *
 * @typedef {{ func: number, name: string, alias: boolean }} OtherName a raw name that patterns
 *   match for a function: an alias, or else what one side of a comparison calls it
 *
 * @typedef {object} Command how the page was made, in raw text
 * @property {Option[]} options the selection
 * @property {string | null} weight
 * @property {{ path: string | null, time: string }[]} inputs by side, each with its part of --time
 * @property {string[]} events all that the recording has
 * @property {number | null} firstNs since the run's start. --time kept all from here to `lastNs`
 * @property {number | null} lastNs
 *
 * @typedef {{ name: string, value: string }} Option
 * @typedef {{ func: number, range: string, share: number, count: number,
 *   cycles: number | null }} Block `share` is of 10,000, `count` of samples or executions, and
 *   `cycles` the average
 * @typedef {{ lines: { file: string, line: number, text: string }[],
 *   problems: { file: string, problem: string }[] }} Source
 * @typedef {{ event: number, func: number, of: "self" | "total", name: string, direction: number,
 *   low: number | null, high: number | null }} Verdict with the sign of the change if that is sure,
 *   and its interval. Function 0 is the whole
 * @typedef {{ runs: number, files: string[], tasks: Task[] }} Side
 * @typedef {{ run: number, host: string, pid: number, tid: number, comm: string | null,
 *   raw?: string }} Task a thread under one name
 *
 * @typedef {object} SpanNames
 * @property {{ text: string, raw?: string }[]} texts the first is ""
 * @property {string[]} kinds as pklatency has them. The kind after the last is of joined spans
 * @property {string[]} states likewise
 * @property {{ number: number, name: string | null }[]} errors
 * @property {number} joinedNs briefer spans were joined, as there were too many
 * @property {boolean} marksInterrupts else a waker may be the thread that an interrupt came over
 */

/**
 * The columns of each table. Ids are row numbers, within the side.
 * @typedef {object} Tables
 * @property {"func" | "file" | "line" | "inlined"} places a line of a function
 * @property {"up" | "place"} nodes the tree of stacks: 0 is the root, a parent is `up` rows back
 * @property {"event" | "task" | "cpu"} tracks where samples were taken; `event` and `cpu` are plus
 *   1, and 0 for none
 *
 * @property {"slice" | "track" | "node" | "samples" | "each" | "rest"} cells the samples of one
 *   stack in a slice of time. Their period is `samples * each + rest`
 * @property {"slice" | "earlier" | "track" | "node" | "samples" | "entering" | "each"} waitCells
 *   waits that fill `earlier` slices before theirs too, with a period of `each` in each. `samples`
 *   of them begin in the first of these, and `entering` go on into it
 *
 * @property {"depth" | "spans"} lanes each has the next so many spans, all of one thread.
 *   Depth 0 has its states, and a span lies deeper than those around it
 * @property {"gap" | "duration" | "traits"} spans in nanoseconds. `gap` leads from the end of the
 *   row before, or the run's start, and is twice a rise or twice a fall less one
 * @property {"kind" | "state" | "partial" | "error" | "cpu" | "name" | "interrupt" | "stack" |
 *   "wakerStack" | "task" | "waker" | "ranInstead"} spanTraits what many spans share. `cpu` is plus
 *   1; `name` and `interrupt` are texts, and the last three tasks. 0 is none, but for `task`
 * @property {"caller" | "symbol" | "dso" | "file" | "line" | "kernel"} spanFrames a stack, as its
 *   innermost frame under the stack of its callers. Row 0 is no stack
 */

/** @param {string} name */
const find = (name) => document.querySelector(`script[data-section="${name}"]`);

/**
 * @template {keyof JsonSections} Name
 * @param {Name} name @returns {JsonSections[Name]} null if the page lacks it
 */
export const json = (name) => JSON.parse(find(name)?.textContent ?? "null");

/** @typedef {Float64Array | Uint32Array} Column */

/**
 * Decodes a column up to the end of its line, and returns where that is.
 * @param {Uint8Array} digits @param {number} at @param {boolean} steps
 * @param {Column} values all 0
 */
function decode(digits, at, steps, values) {
  for (let row = 0, step = 0, value = 0; digits[at] > 10;) {
    const repeats = digits[at] === 42;
    if (repeats) at++;
    let digit = digits[at++] - 63;
    const falls = digit & 1;
    let number = digit & 31;
    for (let weight = 32; digit & 32; weight *= 32) {
      digit = digits[at++] - 63;
      number += (digit & 31) * weight;
    }
    if (!repeats) {
      step = !steps ? 0 : falls ? -(number + 1) / 2 : number / 2;
      values[row++] = value = steps ? value + step : number;
    } else if (value || step) {
      for (const end = row + number; row < end;) values[row++] = value += step;
    } else {
      row += number;
    }
  }
  return at;
}

/** @param {keyof Tables} name @param {number} side 1 for the baseline */
export const rowCount = (name, side) =>
  Number(find(side ? `base-${name}` : name)?.getAttribute("data-rows") ?? 0);

/**
 * Decodes a table. One that the page lacks has a count of 0, and no columns.
 * @template {keyof Tables} Name
 * @param {Name} name @param {number} side 1 for the baseline
 * @param {Partial<Record<Tables[Name], Column>>} into arrays of zeros, in place of new ones
 * @returns {{ count: number } & Record<Tables[Name], Column>}
 */
export function table(name, side = 0, into = {}) {
  const count = rowCount(name, side);
  const text = find(side ? `base-${name}` : name)?.textContent ?? "";
  const digits = new Uint8Array(text.length + 1);
  new TextEncoder().encodeInto(text, digits);
  const heading = /(\w+) (\w+) /y;
  /** @type {any} */
  const columns = { count, ...into };
  for (let found; (found = heading.exec(text));) {
    const values = (columns[found[1]] ??= new Float64Array(count));
    heading.lastIndex = decode(digits, heading.lastIndex, found[2] === "steps", values) + 1;
  }
  return columns;
}
