// The filter box. A filter is tried before it is applied, so a mistake shows here and the lists stay.

import { Newest } from "./api.js";
import { html, redraw } from "./dom.js";
import { sentence } from "./format.js";
import { Region } from "./region.js";
import * as requests from "./requests.js";
import { current, go } from "./state.js";

const PAUSE_MS = 600;
const MAX_LENGTH = 4000;
const MAX_NAMES = 12;
let boxes = 0;

export class FilterBox {
  #query;
  #applied;
  #pause;
  #newest = new Newest();
  #fault = html("div", { class: "filter-fault", id: `filter-fault-${++boxes}` });
  #input = html("input", {
    class: "field",
    id: `filter-${boxes}`,
    type: "search",
    maxlength: MAX_LENGTH,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: false,
    "aria-describedby": this.#fault.id,
    oninput: () => this.#tryAfter(PAUSE_MS),
    onkeydown: (event) => event.key === "Enter" && this.#tryAfter(0),
  });
  #names = new Region(html("span", { class: "filter-names" }), {
    rows: 0,
    draw: (answer) => this.#offer(answer),
  });
  element = html(
    "div",
    { class: "filter" },
    html(
      "div",
      { class: "control-head" },
      html("label", { class: "label", for: this.#input.id }, "Filter"),
      this.#names.element,
    ),
    this.#input,
    this.#fault,
  );

  /** `query` makes the view's request from a state. What is valid depends on it: only an item has a `seed`. */
  show(state, query) {
    this.#names.load(requests.attributes());
    if (state.filter === this.#applied && query === this.#query) return;
    this.#applied = state.filter;
    this.#query = query;
    this.#input.value = state.filter ?? "";
    this.#tryAfter(0);
  }

  #tryAfter(milliseconds) {
    clearTimeout(this.#pause);
    this.#newest.cancel();
    this.#pause = setTimeout(() => this.#try(), milliseconds);
  }

  async #try() {
    const filter = this.#input.value.trim() ? this.#input.value : null;
    let error;
    try {
      if (filter) await this.#newest.send(this.#query({ ...current(), filter, k: 1 }));
    } catch (refusal) {
      error = refusal;
    }
    const isRefused = error?.option === "filter";
    this.#input.ariaInvalid = isRefused ? true : null;
    redraw(this.#fault, isRefused && fault(filter, error.message));
    if (!isRefused && filter !== this.#applied) go({ filter: (this.#applied = filter) });
  }

  #offer({ attributes }) {
    this.#input.placeholder = `For example: ${example(attributes)}`;
    return [...attributes.slice(0, MAX_NAMES), { name: "year", type: "number" }].map(({ name, type }) => {
      const onclick = () => {
        this.#input.setRangeText(
          `${spelled(name)} `,
          this.#input.selectionStart,
          this.#input.selectionEnd,
          "end",
        );
        this.#input.focus();
      };
      return html("button", { class: "text-button", title: `Insert ${name} (${type})`, onclick }, name);
    });
  }
}

/** A filter that works on this catalogue. */
function example(attributes) {
  const number = attributes.find(({ type, min }) => type === "number" && min != null);
  const text = attributes.find(({ type, common }) => type === "text" && common.length);
  const parts = [
    number && `${spelled(number.name)} <= ${Number(((number.min + number.max) / 2).toPrecision(1))}`,
    text && `${spelled(text.name)} != '${text.common[0].value.replaceAll("'", "''")}'`,
  ];
  return parts.filter(Boolean).join(" and ") || "year >= 1990 and year < 2000";
}

const spelled = (name) => (/^[\p{L}_][\p{L}\p{N}_]*$/u.test(name) ? name : `"${name.replaceAll('"', '""')}"`);

/** The service names the place of a mistake, and the filter is shown again with that place marked. */
function fault(filter, message) {
  const place = Number(message.match(/at character (\d+)/)?.[1]) - 1;
  const before = [...filter].slice(0, place).join("");
  const [, wrong, after] = filter.slice(before.length).match(/^(\S*)(.*)$/s);
  const marked = place >= 0 && html("code", {}, before, html("mark", {}, wrong || " "), after);
  return [marked, html("p", { role: "alert" }, sentence(message))];
}
