// Draws the map: a dot for each item, pins on the results, and the name of what is pointed at.

import { html, svg } from "../dom.js";
import { itemName } from "../item.js";
import { go, toItem } from "../state.js";
import { Camera } from "./camera.js";

const REACH_PIXELS = 14;
const UNITS = 10_000; // browsers round the ends of very short paths badly
const FEW_POINTS = 500;

export class Plot {
  #points;
  #pinned = [];
  #named = null;
  #spotlight = svg("g", { class: "spotlight" });
  #links = svg("g", { class: "links" });
  #canvas = svg("svg", { preserveAspectRatio: "none" });
  #pins = html("div", {});
  #label = html("div", {});
  element = html("div", { class: "plot", role: "img" }, this.#canvas, this.#pins, this.#label);
  camera = new Camera(this.element, () => this.#project());

  constructor(groups) {
    this.#points = groups.flatMap((group) => group.points);
    const bySize = groups.toSorted((a, b) => b.points.length - a.points.length);
    this.#canvas.append(svg("g", { class: "dots" }, bySize.map(dots)), this.#spotlight, this.#links);
    this.element.classList.toggle("sparse", this.#points.length < FEW_POINTS);
    this.element.addEventListener("pointermove", (event) => this.#hover(event, this.#nearest(event)));
    this.element.addEventListener("pointerleave", (event) => this.#hover(event, null));
    this.element.addEventListener("click", (event) => this.#click(event));
    this.#project();
  }

  get pinned() {
    return this.#pinned;
  }

  /** `kinds` maps seed, plain and masked to points. A lone seed is tied to each result. */
  pin(kinds) {
    this.#pinned = Object.values(kinds).flat();
    const pins = Object.entries(kinds).flatMap(([kind, points]) => points.map((point) => pin(kind, point)));
    const tied = kinds.seed.length === 1 ? ["plain", "masked"] : [];
    this.#pins.replaceChildren(...pins);
    this.#links.replaceChildren(...tied.map((kind) => links(kind, kinds.seed[0], kinds[kind])));
    if (this.camera.zoom > 1) this.camera.frame(this.#pinned);
    this.#placePins();
    this.name(null);
  }

  /** Dims all but one group of points, or none. */
  spotlight(group) {
    this.#spotlight.replaceChildren(...(group ? [dots(group)] : []));
  }

  name(point) {
    if (point === this.#named) return;
    this.#named = point;
    this.element.classList.toggle("pointing", Boolean(point));
    const shown = point && { ...point, ...this.camera.nearestInView(point) };
    this.#label.replaceChildren(...(shown ? [pin("pointed", shown), label(shown)] : []));
  }

  #project() {
    const { left, top, span, zoom } = this.camera;
    this.#canvas.setAttribute("viewBox", [left, top, span, span].map((length) => length * UNITS).join(" "));
    for (const [name, value] of Object.entries({ left, top, span, zoom })) {
      this.element.style.setProperty(`--${name}`, value);
    }
    this.element.classList.toggle("zoomed", zoom > 1);
    this.#placePins();
  }

  /** A pin whose item lies outside the view waits at the edge, on that side. */
  #placePins() {
    this.#pinned.forEach((point, place) => {
      const { x, y } = this.camera.nearestInView(point);
      const { style, classList } = this.#pins.children[place];
      style.setProperty("--x", x);
      style.setProperty("--y", y);
      classList.toggle("outside", x !== point.x || y !== point.y);
    });
  }

  #hover(event, point) {
    if (event.pointerType !== "touch") this.name(point);
  }

  /** A finger can't hover, so its first tap names a point and its second opens it. */
  #click(event) {
    const point = this.#nearest(event);
    if (this.camera.dragged) return;
    if (point && point === this.#named) go(toItem(point.id));
    else this.name(point);
  }

  /** Pins lie on top, so they win over the dots under them. */
  #nearest(event) {
    const { x, y } = this.camera.under(event);
    const [across, down] = [this.element.clientWidth, this.element.clientHeight].map(
      (size) => size / this.camera.span,
    );
    const toDot = (point) => Math.hypot((point.x - x) * across, (point.y - y) * down);
    const toPin = (point) => toDot(this.camera.nearestInView(point));
    const closest = (points, pixels, reach) =>
      points.filter((point) => pixels(point) < reach).sort((a, b) => pixels(a) - pixels(b))[0];
    return (
      closest(this.#pinned, toPin, REACH_PIXELS / 2) ?? closest(this.#points, toDot, REACH_PIXELS) ?? null
    );
  }
}

const at = ({ x, y }) => `${Math.round(x * UNITS)} ${Math.round(y * UNITS)}`;

/** One path draws all the dots of a colour, as the round ends of lines too short to see. */
function dots({ points, colour }) {
  return svg("path", { d: points.map((point) => `M${at(point)}h1`).join(""), "--colour": colour });
}

function links(kind, seed, points) {
  return svg("path", { class: kind, d: points.map((point) => `M${at(seed)}L${at(point)}`).join("") });
}

function pin(kind, { id, x, y }) {
  return html("i", { class: `placed pin ${kind}`, "data-id": id, "--x": x, "--y": y });
}

function label(point) {
  const genres = html("small", {}, point.genres.join(", "));
  return html("div", { class: "placed map-label", "--x": point.x, "--y": point.y }, itemName(point), genres);
}
