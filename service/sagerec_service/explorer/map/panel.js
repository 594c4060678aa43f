// The map's panel: the plot, its zoom buttons and its legend.

import { Newest } from "../api.js";
import { html, iconButton } from "../dom.js";
import { notice } from "../notices.js";
import { Panel } from "../region.js";
import * as requests from "../requests.js";
import { count } from "../format.js";
import { colourGroups } from "./colours.js";
import { Plot } from "./plot.js";

export class MapPanel {
  #panel = new Panel("map", {
    rows: 1,
    draw: ({ points }) => this.#draw(points),
    settled: () => this.#update(),
  });
  #plot = null;
  /** By id: its point, or null if the service can't place it. */
  #points = new Map();
  #newest = new Newest();
  #highlighted = { plain: [], masked: [], seed: [] };
  element = this.#panel.frame;

  constructor() {
    this.#panel.heading.textContent = "Map";
    addEventListener("connected", () => this.#newest.isWaiting || this.#placeResults());
  }

  show() {
    this.#panel.load(requests.map());
  }

  /** Takes the ids of the seeds and of the two lists. */
  highlight(ids) {
    if (JSON.stringify(ids) === JSON.stringify(this.#highlighted)) return;
    this.#highlighted = ids;
    this.#update();
  }

  point(id) {
    this.#plot?.name(this.#points.get(id) ?? null);
  }

  #draw(points) {
    this.#plot = null;
    if (!points.length) return notice("frame", "No map", "This version holds no points to show.");
    const groups = colourGroups(points);
    this.#points = new Map(points.map((point) => [point.id, point]));
    this.#plot = new Plot(groups);
    const size = `${count(points.length)} items`;
    this.#panel.note.textContent = size;
    this.#plot.element.ariaLabel = `A map of ${size}, with pins on the listed ones. Similar items lie together.`;
    const stage = html("div", { class: "stage" }, this.#plot.element);
    return [zoomButtons(this.#plot), stage, groups[0].genre !== null && legend(groups, points, this.#plot)];
  }

  #update() {
    if (!this.#plot) return;
    this.#pin();
    this.#placeResults();
  }

  /** A large catalogue's map is a sample, so the service places the results that it lacks. */
  #placeResults() {
    const lacking = [...new Set(Object.values(this.#highlighted).flat()).difference(this.#points)];
    if (!this.#plot || !lacking.length) return;
    const add = ({ points }) => {
      for (const id of lacking) this.#points.set(id, null);
      for (const point of points) this.#points.set(point.id, point);
      this.#pin();
    };
    this.#newest.send(requests.mapOf(lacking)).then(add, (error) => error.mayPass || add({ points: [] }));
  }

  #pin() {
    const placed = (ids) => ids.map((id) => this.#points.get(id)).filter(Boolean);
    const { plain, masked, seed } = this.#highlighted;
    this.#plot?.pin({ plain: placed(plain), masked: placed(masked), seed: placed(seed) });
  }
}

function zoomButtons(plot) {
  return html(
    "div",
    { class: "zoom" },
    iconButton("plus", "Zoom in", { onclick: () => plot.camera.zoomTowards(1.6, plot.pinned) }),
    iconButton("minus", "Zoom out", { onclick: () => plot.camera.zoomBy(1 / 1.6) }),
    iconButton("target", "Zoom to the results", { onclick: () => plot.camera.frame(plot.pinned) }),
    iconButton("frame", "Show the whole map", { onclick: () => plot.camera.frame() }),
  );
}

/** Pressing a genre picks out every item that has it, whichever colour the item wears. */
function legend(groups, points, plot) {
  const buttons = groups.map(({ genre, colour, points: wearing }) => {
    const members = genre === null ? wearing : points.filter((point) => point.genres.includes(genre));
    const onclick = ({ currentTarget: pressed }) => {
      for (const button of buttons) button.ariaPressed = button === pressed && button.ariaPressed !== "true";
      plot.spotlight(pressed.ariaPressed === "true" ? { points: members, colour } : null);
    };
    return html("button", { "aria-pressed": false, "--colour": colour, onclick }, genre ?? "Other");
  });
  return html(
    "div",
    { class: "legend", role: "group", "aria-label": "Pick out a genre on the map" },
    buttons,
  );
}
