// The model page: the live version, each model's figures and training, and the store's versions.

import { CurlLine } from "../curl.js";
import { byId, html } from "../dom.js";
import { notice } from "../notices.js";
import { Panel, Region } from "../region.js";
import * as requests from "../requests.js";
import { count, duration, moment } from "../words.js";
import { curves } from "./curves.js";
import { FigureChart } from "./figures.js";
import { lastRun, versionTable } from "./versions.js";

const TASKS = { items: "Similar items", users: "Items for a user", histories: "Items for a history" };

export class ModelPage {
  element = byId("model");
  #charts = [];
  #live = new Region(html("div", { class: "live" }), { rows: 6, draw: (version) => this.#draw(version) });
  #versions = new Panel("versions", {
    rows: 2,
    draw: ({ versions }) => versionTable(versions),
    settled: (answer) => (this.#versions.note.textContent = lastRun(answer?.last_run)),
  });

  constructor() {
    this.#versions.heading.textContent = "Versions";
    this.element.append(this.#live.element, this.#versions.frame);
  }

  show(state) {
    document.title = "Model · sagerec";
    this.#live.load(requests.model());
    this.#versions.load(requests.versions());
    for (const chart of this.#charts) chart.show(state);
  }

  clear() {
    this.#live.clear();
    this.#versions.clear();
  }

  #draw(version) {
    this.#charts = [];
    const models = Object.entries(version.models).map(([task, model]) => this.#model(task, model));
    return [header(version), summary(version), models];
  }

  #model(task, { name, evaluation, curve }) {
    const chart = evaluation && new FigureChart(evaluation);
    if (chart) this.#charts.push(chart);
    const figures =
      chart?.element ?? notice("search", "Not evaluated", "The data was too small to spare a holdout.");
    return html(
      "section",
      { class: "panel", "aria-label": TASKS[task] },
      html("header", {}, html("h2", {}, TASKS[task]), html("span", { class: "note" }, `by ${name}`)),
      html("div", { class: "report" }, figures, curves(curve)),
    );
  }
}

function header({ version, created, seconds }) {
  const trained =
    `Published ${moment(created)}` + (seconds ? `, after ${duration(seconds)} of training` : "");
  const facts = html("p", {}, html("code", {}, version), " ", trained);
  return html("div", { class: "subject" }, html("h1", {}, "Live model"), facts);
}

function summary({ data, models }) {
  const lift = models.items.evaluation?.lift;
  const facts = [
    lift &&
      fact(
        "Lift over popularity",
        `${lift.value.toFixed(2)}×`,
        `${lift.low.toFixed(2)} to ${lift.high.toFixed(2)}`,
      ),
    fact("Interactions", count(data.interactions)),
    fact("Users", count(data.users)),
    fact("Items", count(data.items), `${count(data.active_items)} taken`),
  ];
  const curl = new CurlLine();
  curl.show(requests.model());
  return html(
    "section",
    { class: "panel", "aria-label": "Summary" },
    html("dl", { class: "facts" }, facts),
    curl.element,
  );
}

function fact(name, value, aside) {
  return html(
    "div",
    {},
    html("dt", {}, name),
    html("dd", {}, value, aside && [" ", html("small", {}, aside)]),
  );
}
