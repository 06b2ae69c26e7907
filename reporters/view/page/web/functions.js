// How the address and the commands' patterns name functions.

import { json } from "./sections.js";
import { quoteForPattern } from "./text.js";

/** @typedef {import("./sections.js").Func} Func */

/** A short word that stays the same when the page is made again. @param {Func} func */
function makeKey({ name, dso }) {
  const text = `${name}\n${dso}`;
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x1000193);
  return hash >>> 0;
}

export class Functions {
  /** @param {Func[]} list it gains [hidden], and its root may gain the name of the one process */
  constructor(list) {
    this.list = list;
    this.hidden = list.findIndex(({ name, kind }) => kind === "marker" && name === "[hidden]");
    if (this.hidden < 0) {
      this.hidden = list.push({ name: "[hidden]", dso: null, hue: null, shade: 4, kind: "marker" });
      this.hidden--;
    }
    const processes = list.filter(({ kind }) => kind === "process");
    this.hasOneProcess = processes.length === 1;
    if (this.hasOneProcess) list[0] = processes[0];
    this.otherNames = json("otherNames");
    /** @type {{ keys: number[], ids: Map<number, number> } | null} */
    this.index = null;
  }

  get indexed() {
    if (this.index) return this.index;
    const ids = new Map();
    const keys = this.list.map((func, id) => {
      let key = id && makeKey(func);
      while (ids.has(key)) key++;
      ids.set(key, id);
      return key;
    });
    return (this.index = { keys, ids });
  }

  /** @param {number} id */
  keyOf(id) {
    return id ? this.indexed.keys[id].toString(36) : "";
  }

  /** @param {string} key @returns 0 if no function has it */
  find(key) {
    return key ? this.indexed.ids.get(parseInt(key, 36)) ?? 0 : 0;
  }

  /** Whether it is code, which can be focused on or hidden. @param {number} id */
  isCode(id) {
    return id > 0 && !this.list[id].kind;
  }

  /**
   * The exact names that the recordings have for the functions shown under a name.
   * @param {string} shown
   */
  spellings(shown) {
    const { list } = this;
    const own = list.filter(({ name }, id) => name === shown && this.isCode(id));
    const others = this.otherNames.filter(({ func, alias }) => !alias && own.includes(list[func]));
    return [...new Set([...own.map(({ name, raw }) => raw ?? name),
      ...others.map(({ name }) => name)])];
  }

  /**
   * Marks what --focus or --hide would match, given the patterns of these names.
   * @param {string[]} shown @returns null if the page has no such function
   */
  mark(shown) {
    const names = new Set(shown.flatMap((name) => this.spellings(name)));
    if (!names.size) return null;
    const marked = Uint8Array.from(this.list, ({ name, raw }, id) =>
      Number(this.isCode(id) && names.has(raw ?? name)));
    for (const { func, name } of this.otherNames) {
      if (this.isCode(func) && names.has(name)) marked[func] = 1;
    }
    return marked;
  }

  /** The POSIX patterns that match just these functions. @param {string[]} shown */
  patterns(shown) {
    return shown.flatMap((name) => this.spellings(name))
      .map((name) => `^${quoteForPattern(name)}$`);
  }
}
