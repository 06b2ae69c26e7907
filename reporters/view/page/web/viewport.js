// A scrolling area of rows, with a canvas the size of the part that shows.

export class Viewport {
  /** @param {HTMLElement} box @param {number} rowHeight @param {() => void} draw */
  constructor(box, rowHeight, draw) {
    this.box = box;
    this.rowHeight = rowHeight;
    this.content = box.appendChild(document.createElement("div"));
    this.canvas = this.content.appendChild(document.createElement("canvas"));
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.style = getComputedStyle(box);
    box.addEventListener("scroll", draw);
    new ResizeObserver(() => requestAnimationFrame(draw)).observe(box);
    addEventListener("themechange", draw);
  }

  get width() {
    return this.box.clientWidth;
  }

  get firstRow() {
    return Math.floor(this.box.scrollTop / this.rowHeight);
  }

  get endRow() {
    return Math.ceil((this.box.scrollTop + this.box.clientHeight) / this.rowHeight);
  }

  /** @param {string} name of a custom property of the style sheet */
  setting(name) {
    return this.style.getPropertyValue(`--${name}`);
  }

  /** Clears the canvas, for drawing in the coordinates of all the rows. @param {number} rowCount */
  begin(rowCount) {
    const { box, canvas, pen } = this;
    const scale = devicePixelRatio;
    this.content.style.height = `${rowCount * this.rowHeight}px`;
    const height = Math.min(box.clientHeight, rowCount * this.rowHeight);
    canvas.style.height = `${height}px`;
    canvas.style.width = `${this.width}px`;
    canvas.height = Math.round(height * scale);
    canvas.width = Math.round(this.width * scale);
    pen.setTransform(scale, 0, 0, scale, 0, -box.scrollTop * scale);
    pen.font = `12px ${this.style.fontFamily}`;
    pen.textBaseline = "middle";
    return pen;
  }

  /**
   * Writes as much of `text` as fits before `ending`.
   * @param {string} text @param {number} x @param {number} row @param {number} wholeRoom
   */
  write(text, x, row, wholeRoom, ending = "") {
    const room = wholeRoom - (ending ? this.pen.measureText(ending).width : 0);
    let shown = text.slice(0, Math.max(0, room / 3));
    const width = this.pen.measureText(shown).width;
    if (width > room || shown !== text) {
      shown = shown.slice(0, Math.max(0, shown.length * Math.min(1, room / width)));
      while (shown && this.pen.measureText(`${shown}…`).width > room) shown = shown.slice(0, -1);
      if (shown.length < 2) return;
      shown += "…";
    }
    this.pen.fillText(shown + ending, x, (row + 0.5) * this.rowHeight);
  }

  /** @param {MouseEvent} event */
  locate(event) {
    const { left, top } = this.box.getBoundingClientRect();
    const row = Math.floor((event.clientY - top + this.box.scrollTop) / this.rowHeight);
    return { x: event.clientX - left, row };
  }

  /** Scrolls a row into view, and returns its bottom edge in the window. @param {number} row */
  reveal(row) {
    const { box, rowHeight } = this;
    const bottom = (row + 1) * rowHeight;
    box.scrollTop = Math.min(row * rowHeight, Math.max(box.scrollTop, bottom - box.clientHeight));
    return box.getBoundingClientRect().top + bottom - box.scrollTop;
  }
}
