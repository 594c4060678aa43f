// Which square of the map is in view, and the gestures that move it.

const WHOLE = 1.1; // the map runs from 0 to 1, and has a margin
const CLOSEST = 0.04;
const EDGE = 0.02; // of the view, so that a pin there is whole
const DRAG_PIXELS = 4;

export class Camera {
  x = 0.5;
  y = 0.5;
  span = WHOLE;
  /** Whether the latest press moved the map, and so is no click. */
  dragged = false;
  /** The latest event of each pointer that is down. */
  #pointers = new Map();
  #firstPress;

  constructor(element, onMove) {
    Object.assign(this, { element, onMove });
    element.addEventListener("pointerdown", (event) => this.#press(event));
    element.addEventListener("pointermove", (event) => this.#move(event));
    element.addEventListener("lostpointercapture", (event) => this.#pointers.delete(event.pointerId));
    element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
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

  /** Zooms in, and brings the middle of the points to the middle of the view. */
  zoomTowards(factor, points) {
    const { x, y } = points.length ? boundsOf(points) : this;
    this.#moveTo(x, y, clamp(this.span / factor, CLOSEST, WHOLE));
  }

  /** With no points, shows the whole map. */
  frame(points = []) {
    if (!points.length) return this.#moveTo(0.5, 0.5, WHOLE);
    const { x, y, size } = boundsOf(points);
    this.#moveTo(x, y, clamp(1.4 * size, 2 * CLOSEST, WHOLE));
  }

  /** The place itself if it is in view, or else the nearest one on the edge. */
  nearestInView({ x, y }) {
    const reach = (0.5 - EDGE) * this.span;
    return { x: clamp(x, this.x - reach, this.x + reach), y: clamp(y, this.y - reach, this.y + reach) };
  }

  #moveTo(x, y, span) {
    const room = (WHOLE - span) / 2;
    Object.assign(this, { x: clamp(x, 0.5 - room, 0.5 + room), y: clamp(y, 0.5 - room, 0.5 + room), span });
    this.onMove();
  }

  #press(event) {
    if (event.button !== 0) return;
    if (!this.#pointers.size) [this.dragged, this.#firstPress] = [false, event];
    this.#pointers.set(event.pointerId, event);
    this.element.setPointerCapture(event.pointerId);
  }

  /** The place between the pointers stays under them, so one of them drags and two also pinch. */
  #move(event) {
    if (!this.#pointers.has(event.pointerId)) return;
    this.dragged ||= this.#pointers.size > 1 || distance(event, this.#firstPress) > DRAG_PIXELS;
    if (!this.dragged) return;
    const before = gestureOf(this.#pointers);
    const after = gestureOf(this.#pointers.set(event.pointerId, event));
    const [held, now] = [this.under(before), this.under(after)];
    this.#moveTo(this.x + held.x - now.x, this.y + held.y - now.y, this.span);
    if (before.spread && after.spread) this.zoomBy(after.spread / before.spread, this.under(after));
  }

  /** A touchpad's pinch arrives as a wheel with Ctrl. The plain wheel still scrolls the page. */
  #wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoomBy(Math.exp(-clamp(event.deltaY, -30, 30) / 100), this.under(event));
  }
}

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const distance = (one, other) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);

function gestureOf(pointers) {
  const [one, other = one] = pointers.values();
  const [clientX, clientY] = [(one.clientX + other.clientX) / 2, (one.clientY + other.clientY) / 2];
  return { clientX, clientY, spread: distance(one, other) };
}

function boundsOf(points) {
  const [xs, ys] = [points.map((point) => point.x), points.map((point) => point.y)];
  const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
  return { x: (left + right) / 2, y: (top + bottom) / 2, size: Math.max(right - left, bottom - top) };
}
