// The model page: the served version's figures and training, the experiment, and the store's versions.

import { CurlLine } from "../curl.js";
import { byId, html, redraw } from "../dom.js";
import { count, duration, moment } from "../format.js";
import { notice } from "../notices.js";
import { Panel, Region } from "../region.js";
import * as requests from "../requests.js";
import { curves } from "./curves.js";
import { experimentReport } from "./experiments.js";
import { FigureChart } from "./figures.js";
import { liftOf } from "./methods.js";
import { signalChart } from "./signals.js";
import { lastRun, versionTable } from "./versions.js";

const REPLAY = "future ";
const QUERIES = {
  users: "Items for a person",
  items: "Similar items",
  repeats: "Items for a person, with repeats",
  baskets: "Completing a cart",
  histories: "Items for a history",
};
const INTRODUCTIONS = {
  replay: [
    "Replay",
    "The models were trained without the latest events, which were then replayed in order. These figures come closest to what a site would have seen.",
  ],
  heldOut: [
    "Held-out users",
    "The same sample of users is left out of every training, so the gate can compare these figures between versions.",
  ],
  training: ["Training", "How the graph models learned."],
};

export class ModelPage {
  element = byId("model");
  #status = null;
  #charts = [];
  #heading = html("h1", {});
  #top = html("div", {});
  #served = new Region(html("div", {}), { rows: 6, draw: (version) => this.#draw(version) });
  #experiment = new Panel("experiments", { rows: 1, draw: experimentReport });
  #versions = new Panel("versions", {
    rows: 2,
    draw: (answer) => [lastRun(answer.last_run), versionTable(answer.versions, this.#status)],
  });

  constructor() {
    this.#experiment.heading.textContent = "Experiment";
    this.#versions.heading.textContent = "Versions";
    addEventListener("connected", () => this.#experiment.refresh());
    this.element.append(this.#top, this.#experiment.frame, this.#served.element, this.#versions.frame);
  }

  show(state, status) {
    document.title = "Model · sagerec";
    if (JSON.stringify(status) !== JSON.stringify(this.#status)) this.#versions.clear();
    this.#status = status;
    this.#heading.textContent = status.version === status.live ? "Live model" : "Fallback model";
    this.#served.load(requests.model());
    this.#experiment.load(requests.experiments());
    this.#versions.load(requests.versions());
    for (const chart of this.#charts) chart.show(state);
  }

  clear() {
    for (const region of [this.#served, this.#experiment, this.#versions]) region.clear();
  }

  #draw(version) {
    this.#charts = [];
    const trained = Object.values(version.models).filter(({ curve }) => curve.length);
    const groups = {
      replay: this.#reports(version.evaluations, REPLAY),
      heldOut: this.#reports(version.evaluations, ""),
      training: trained.map(({ name, curve }) => section(name, curves(curve))),
    };
    const unevaluated = notice("search", "Not evaluated", "The data was too small to hold any of it out.");
    redraw(
      this.#top,
      html("div", { class: "subject" }, this.#heading, provenance(version)),
      summary(version),
    );
    return [
      this.#charts.length === 0 && section("Evaluation", unevaluated),
      Object.entries(groups).map(
        ([name, panels]) => panels.length > 0 && group(...INTRODUCTIONS[name], panels),
      ),
    ];
  }

  #reports(evaluations, prefix) {
    return Object.entries(QUERIES).flatMap(([query, heading]) => {
      const evaluation = evaluations[prefix + query];
      if (!evaluation) return [];
      const chart = new FigureChart(evaluation);
      this.#charts.push(chart);
      return section(
        heading,
        html("div", { class: "report" }, chart.element, signalChart(evaluation.signals)),
      );
    });
  }
}

function group(heading, introduction, panels) {
  const parts = [html("h2", {}, heading), html("p", {}, introduction), panels];
  return html("section", { class: "model-group", "aria-label": heading }, parts);
}

function section(heading, content) {
  const header = html("header", {}, html("h2", {}, heading));
  return html("section", { class: "panel", "aria-label": heading }, header, content);
}

function provenance({ version, created, seconds }) {
  const training = seconds ? `, after ${duration(seconds)} of training` : "";
  return html("p", {}, html("code", {}, version), ` Published ${moment(created)}${training}`);
}

function summary({ data, evaluations }) {
  const lift = evaluations.items && liftOf(evaluations.items);
  const facts = [
    lift ? fact("Similar items' hit rate", `${lift.toFixed(2)}×`, "popularity's") : null,
    fact("Interactions", count(data.interactions)),
    fact("Users", count(data.users)),
    fact("Items", count(data.items), `${count(data.active_items)} taken`),
  ];
  const curl = new CurlLine();
  curl.show(requests.model());
  const attributes = { class: "panel", "aria-label": "Summary" };
  return html("section", attributes, html("dl", { class: "facts" }, facts), curl.element);
}

function fact(name, value, aside) {
  const details = html("dd", {}, value, aside && [" ", html("small", {}, aside)]);
  return html("div", {}, html("dt", {}, name), details);
}
