// Stands in for the views until the service can answer: it may be away, want a key, or have no model.

import { Newest, key } from "./api.js";
import { byId, html, redraw } from "./dom.js";
import { failure, notice } from "./notices.js";
import * as requests from "./requests.js";

const POLL_MS = 2000;

export class Door {
  isOpen = false;
  #element = byId("door");
  #newest = new Newest();
  #poll;

  constructor(onChange) {
    this.onChange = onChange;
    addEventListener("locked", () => this.#askForKey());
    byId("forget-key").addEventListener("click", () => {
      key.set(null);
      location.reload();
    });
  }

  knock() {
    clearTimeout(this.#poll);
    this.#newest.send(requests.genres()).then(
      () => this.#show(null),
      (error) => {
        if (error.status === 503) this.#waitForModel();
        else if (error.status !== 401) this.#show(failure(error, () => this.knock()));
      },
    );
  }

  #waitForModel() {
    const command = html("code", {}, "sagerec train DATA");
    const advice = html("p", {}, "Publish one with ", command, ". This page then opens by itself.");
    this.#show(notice("clock", "No model yet", advice));
    this.#poll = setTimeout(() => this.knock(), POLL_MS);
  }

  #askForKey() {
    const wasWrong = key.get() !== null;
    key.set(null);
    const field = keyField(wasWrong);
    const onsubmit = (event) => {
      event.preventDefault();
      key.set(field.value.trim());
      this.knock();
    };
    const form = html("form", { onsubmit }, field, html("button", { class: "button primary" }, "Unlock"));
    const advice = html(
      "p",
      {},
      "Enter its ",
      html("code", {}, "SAGEREC_API_KEY"),
      ". It is kept in this tab only.",
    );
    const fault =
      wasWrong && html("p", { class: "fault", id: "key-fault", role: "alert" }, "That key was refused.");
    this.#show(notice("key", "This service needs a key", advice, form, fault));
    field.focus();
  }

  #show(obstacle) {
    this.isOpen = this.#element.hidden = obstacle === null;
    byId("forget-key").hidden = key.get() === null;
    redraw(this.#element, obstacle && [html("h1", { class: "unseen" }, "sagerec"), obstacle]);
    this.onChange();
  }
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
