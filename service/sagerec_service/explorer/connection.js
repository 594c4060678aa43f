// Follows the service's status. Until there is a model to ask, it stands in for the views and says why.
// After that it warns of trouble in a banner, and tells the page when to ask again.

import { Newest, key } from "./api.js";
import { byId, html, icon, redraw } from "./dom.js";
import { moment, sentence } from "./format.js";
import { failure, headlineOf, notice } from "./notices.js";
import * as requests from "./requests.js";

const POLL_MS = 2000;

export class Connection {
  isReady = false;
  /** The latest answer of GET /status. */
  status = null;
  #element = byId("connection");
  #newest = new Newest();
  #poll;
  #shown;

  constructor(onChange) {
    this.onChange = onChange;
    addEventListener("locked", () => this.#askForKey());
    addEventListener("tryagain", () => this.check());
    document.addEventListener("visibilitychange", () => this.#shown !== "key" && this.check());
    byId("forget-key").addEventListener("click", () => {
      key.set(null);
      location.reload();
    });
  }

  async check() {
    clearTimeout(this.#poll);
    try {
      this.#accept(await this.#newest.send(requests.status()));
    } catch (error) {
      if (error.status === 401) return;
      const warning = `${headlineOf(error)}. ${sentence(error.message)} This page keeps trying.`;
      this.#show(warning, this.isReady ? null : failure(error), this.isReady && warning);
    }
    if (!document.hidden) this.#poll = setTimeout(() => this.check(), POLL_MS);
  }

  #accept(status) {
    const isNewVersion = this.status?.version && status.version && status.version !== this.status.version;
    this.status = status;
    if (isNewVersion) dispatchEvent(new Event("newversion"));
    if (status.version) this.#show(JSON.stringify(status), null, warningIn(status));
    else this.#show(JSON.stringify(status), whyNoModel(status));
    dispatchEvent(new Event("connected"));
  }

  #askForKey() {
    const wasWrong = key.get() !== null;
    if (this.#shown === "key" && !wasWrong) return;
    clearTimeout(this.#poll);
    key.set(null);
    const field = keyField(wasWrong);
    const onsubmit = (event) => {
      event.preventDefault();
      key.set(field.value.trim());
      this.check();
    };
    const form = html("form", { onsubmit }, field, html("button", { class: "button primary" }, "Unlock"));
    const name = html("code", {}, "SAGEREC_API_KEY");
    const advice = html("p", {}, "Enter its ", name, ". It is kept in this tab only.");
    const fault =
      wasWrong && html("p", { class: "fault", id: "key-fault", role: "alert" }, "That key was refused.");
    this.#shown = null;
    this.#show("key", notice("key", "This service needs a key", advice, form, fault));
    field.focus();
  }

  /** Nothing is redrawn while `situation` stays the same. An obstacle takes the place of the views. */
  #show(situation, obstacle, warning) {
    if (situation === this.#shown) return;
    this.#shown = situation;
    this.isReady = this.#element.hidden = obstacle === null;
    byId("forget-key").hidden = key.get() === null;
    redraw(this.#element, obstacle && [html("h1", { class: "unseen" }, "sagerec"), obstacle]);
    redraw(byId("banner"), warning ? html("p", { role: "alert" }, icon("alert"), warning) : null);
    this.onChange();
  }
}

function warningIn({ version, live, problem }) {
  if (!problem) return null;
  const fallback = live && live !== version ? ` Version ${version} answers in its place.` : "";
  return sentence(problem) + fallback;
}

function whyNoModel({ problem, last_run: run }) {
  const ending = "This page then opens by itself.";
  if (problem)
    return notice("alert", "No model can be loaded", sentence(problem), `Repair the store. ${ending}`);
  const advice = html("p", {}, "Publish one with ", html("code", {}, "sagerec train DATA"), `. ${ending}`);
  if (!run?.reason) return notice("clock", "No model yet", advice);
  const headline = run.outcome === "rejected" ? "The last run was rejected" : "The last run failed";
  return notice("alert", headline, `${moment(run.finished)}: ${sentence(run.reason)}`, advice);
}

// It has no name, so that not even a plain submission could put the key into a URL.
function keyField(wasWrong) {
  const faulty = wasWrong && { "aria-invalid": true, "aria-describedby": "key-fault" };
  const labels = { "aria-label": "API key", placeholder: "API key" };
  return html("input", {
    class: "field",
    type: "password",
    required: "",
    autocomplete: "off",
    ...labels,
    ...faulty,
  });
}
