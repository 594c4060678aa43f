// Which square of the map is in view, and the gestures that move it.

const WHOLE = 1.1; // the map runs from 0 to 1, and has a margin
const CLOSEST = 0.04;
const DRAG_PIXELS = 4;

export class Camera {
  x = 0.5;
  y = 0.5;
  span = WHOLE;
  /** Whether the latest press moved the map, and so is no click. */
  dragged = false;

  constructor(element, onMove) {
    Object.assign(this, { element, onMove });
    element.addEventListener("pointerdown", (event) => this.#drag(event));
    element.addEventListener("wheel", (event) => this.#pinch(event), { passive: false });
  }

  get left() {
    return this.x - this.span / 2;
  }

  get top() {
    return this.y - this.span / 2;
  }

  get zoom() {
    return WHOLE / this.span;
  }

  /** The place on the map under a pointer. */
  under({ clientX, clientY }) {
    const box = this.element.getBoundingClientRect();
    return {
      x: this.left + ((clientX - box.left) / box.width) * this.span,
      y: this.top + ((clientY - box.top) / box.height) * this.span,
    };
  }

  zoomBy(factor, pivot = this) {
    const kept = clamp(this.span / factor, CLOSEST, WHOLE) / this.span;
    this.#moveTo(pivot.x + (this.x - pivot.x) * kept, pivot.y + (this.y - pivot.y) * kept, this.span * kept);
  }

  /** With no points, shows the whole map. */
  frame(points = []) {
    if (!points.length) return this.#moveTo(0.5, 0.5, WHOLE);
    const [xs, ys] = [points.map((point) => point.x), points.map((point) => point.y)];
    const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    const span = clamp(1.4 * Math.max(right - left, bottom - top), 2 * CLOSEST, WHOLE);
    this.#moveTo((left + right) / 2, (top + bottom) / 2, span);
  }

  #moveTo(x, y, span) {
    const room = (WHOLE - span) / 2;
    Object.assign(this, { x: clamp(x, 0.5 - room, 0.5 + room), y: clamp(y, 0.5 - room, 0.5 + room), span });
    this.onMove();
  }

  #drag(press) {
    this.dragged = false;
    if (press.button !== 0 || !press.isPrimary) return;
    const held = this.under(press);
    const released = new AbortController();
    const move = (event) => {
      this.dragged ||= Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > DRAG_PIXELS;
      const now = this.under(event);
      if (this.dragged) this.#moveTo(this.x + held.x - now.x, this.y + held.y - now.y, this.span);
    };
    addEventListener("pointermove", move, { signal: released.signal });
    for (const type of ["pointerup", "pointercancel"]) {
      addEventListener(type, () => released.abort(), { signal: released.signal });
    }
  }

  /** A touchpad's pinch arrives as a wheel with Ctrl. The plain wheel still scrolls the page. */
  #pinch(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoomBy(Math.exp(-clamp(event.deltaY, -30, 30) / 100), this.under(event));
  }
}

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
