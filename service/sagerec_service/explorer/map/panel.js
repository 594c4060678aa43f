// The map's panel: the plot, its zoom buttons and its legend.

import { html, iconButton } from "../dom.js";
import { notice } from "../notices.js";
import { Panel } from "../region.js";
import * as requests from "../requests.js";
import { count } from "../words.js";
import { colourGroups } from "./colours.js";
import { Plot } from "./plot.js";

export class MapPanel {
  #panel = new Panel("map", {
    rows: 1,
    draw: ({ points }) => this.#draw(points),
    settled: () => this.#pin(),
  });
  #plot = null;
  #points = new Map();
  #highlighted = { plain: [], masked: [], seed: [] };
  element = this.#panel.frame;

  constructor() {
    this.#panel.heading.textContent = "Map";
  }

  get version() {
    return this.#panel.answer?.version;
  }

  show() {
    this.#panel.load(requests.map());
  }

  clear() {
    this.#panel.clear();
    this.#plot = null;
  }

  /** Takes the ids of the seeds and of the two lists. */
  highlight(ids) {
    if (JSON.stringify(ids) === JSON.stringify(this.#highlighted)) return;
    this.#highlighted = ids;
    this.#pin();
  }

  point(id) {
    this.#plot?.name(this.#points.get(id) ?? null);
  }

  #draw(points) {
    if (!points.length) return notice("frame", "No map", "This version holds no points to show.");
    const groups = colourGroups(points);
    this.#points = new Map(points.map((point) => [point.id, point]));
    this.#plot = new Plot(groups);
    const stage = html("div", { class: "stage" }, this.#plot.element);
    return [zoomButtons(this.#plot), stage, groups[0].genre !== null && legend(groups, points, this.#plot)];
  }

  #pin() {
    if (!this.#plot) return;
    const placed = (ids) => ids.map((id) => this.#points.get(id)).filter(Boolean);
    const { plain, masked, seed } = this.#highlighted;
    this.#plot.pin({ plain: placed(plain), masked: placed(masked), seed: placed(seed) });
    const results = [...new Set([...plain, ...masked])];
    const absent = results.length - placed(results).length;
    const size = `${count(this.#points.size)} items`;
    this.#panel.note.textContent = absent ? `${size}, without ${absent} of the results` : size;
    this.#plot.element.ariaLabel = `A map of ${size}, with pins on the listed ones. Similar items lie together.`;
  }
}

function zoomButtons(plot) {
  return html(
    "div",
    { class: "zoom" },
    iconButton("plus", "Zoom in", { onclick: () => plot.camera.zoomBy(1.6) }),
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
