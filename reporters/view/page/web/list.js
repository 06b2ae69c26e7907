// A table of any length. Only the rows in sight are elements.

import { element } from "./dom.js";
import { bindKeysIn } from "./keys.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} className for its width and alignment
 * @property {(row: Row) => string | Node} cell
 * @property {string} [sort] its key, if the rows can be ordered by it
 */

/**
 * @template Row
 * @typedef {object} ListOptions
 * @property {string} label
 * @property {Column<Row>[]} columns
 * @property {(row: Row) => void} [onMove] the cursor went to a row
 * @property {(row: Row) => void} [onOpen] by Enter; and by a click, or with onMove a double one
 * @property {(sort: string) => void} [onSort]
 */

const ROW_HEIGHT = 22;

/** @template Row */
export class List {
  /** @param {HTMLElement} parent @param {ListOptions<Row>} options */
  constructor(parent, options) {
    const { label, columns, onMove, onOpen } = options;
    this.options = options;
    /** @type {Row[]} */
    this.rows = [];
    this.cursor = -1;
    this.headings = columns.map((column) => this.makeHeading(column));
    this.body = element("div", [], "rows");
    this.empty = element("p", [], "empty");
    this.scroller = element("div", [this.body, this.empty], "scroller");
    const head = element("div", this.headings, "row head");
    this.box = parent.appendChild(element("div", [head, this.scroller], "list"));
    Object.assign(this.box, { role: "grid", ariaLabel: label });
    Object.assign(head, { role: "row" });
    Object.assign(this.scroller, { role: "rowgroup", tabIndex: 0, onscroll: () => this.draw() });
    new ResizeObserver(() => this.draw()).observe(this.scroller);

    const open = () => this.cursor >= 0 && onOpen?.(this.rows[this.cursor]);
    const page = () => Math.max(1, Math.floor(this.scroller.clientHeight / ROW_HEIGHT) - 1);
    this.body.onclick = ({ clientY, detail }) => {
      this.move(Math.floor((clientY - this.body.getBoundingClientRect().top) / ROW_HEIGHT));
      if (detail === (onMove ? 2 : 1)) open();
    };
    bindKeysIn(this.scroller, {
      ArrowDown: () => this.move(this.cursor + 1),
      ArrowUp: () => this.move(this.cursor - 1),
      PageDown: () => this.move(this.cursor + page()),
      PageUp: () => this.move(this.cursor - page()),
      Home: () => this.move(0),
      End: () => this.move(Infinity),
      Enter: open,
    });
  }

  /** @param {Column<Row>} column */
  makeHeading({ title, className, sort }) {
    const button = element("button", [title]);
    button.onclick = () => this.options.onSort?.(sort ?? "");
    const heading = element("div", [sort ? button : title], className);
    return Object.assign(heading, { role: "columnheader" });
  }

  /** @param {string} sort @param {boolean} rising */
  markOrder(sort, rising) {
    this.options.columns.forEach((column, i) => {
      const order = rising ? "ascending" : "descending";
      this.headings[i].setAttribute("aria-sort", column.sort === sort ? order : "none");
    });
  }

  /** @param {Row[]} rows @param {string} ifEmpty @param {number} cursor */
  show(rows, ifEmpty, cursor = -1) {
    const hasMoved = rows[cursor] !== this.rows[this.cursor];
    this.rows = rows;
    this.cursor = cursor;
    this.body.style.height = `${rows.length * ROW_HEIGHT}px`;
    this.empty.textContent = rows.length ? "" : ifEmpty;
    this.box.setAttribute("aria-rowcount", String(rows.length));
    if (hasMoved && cursor >= 0) this.scrollToCursor();
    this.draw();
  }

  scrollToCursor() {
    const { scroller, cursor } = this;
    const least = (cursor + 1) * ROW_HEIGHT - scroller.clientHeight;
    scroller.scrollTop = Math.min(cursor * ROW_HEIGHT, Math.max(scroller.scrollTop, least));
  }

  /** @param {number} index */
  move(index) {
    if (!this.rows.length) return;
    this.cursor = Math.max(0, Math.min(index, this.rows.length - 1));
    this.options.onMove?.(this.rows[this.cursor]);
    this.scrollToCursor();
    this.draw();
  }

  /** @param {number} index */
  makeRow(index) {
    const cells = this.options.columns.map(({ className, cell }) =>
      Object.assign(element("div", [cell(this.rows[index])], className), { role: "gridcell" }));
    const row = element("div", cells, "row");
    row.style.top = `${index * ROW_HEIGHT}px`;
    row.setAttribute("aria-selected", String(index === this.cursor));
    return Object.assign(row, { role: "row" });
  }

  draw() {
    const { scrollTop, clientHeight } = this.scroller;
    const first = Math.floor(scrollTop / ROW_HEIGHT);
    const end = Math.min(this.rows.length, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT));
    this.body.replaceChildren(...Array.from({ length: Math.max(0, end - first) }, (_, i) =>
      this.makeRow(first + i)));
  }
}
