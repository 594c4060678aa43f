// A slider for an option that runs from 0 to 1.

import { html } from "./dom.js";
import { go } from "./state.js";
import { capitalised } from "./format.js";

const PAUSE_MS = 120;

export class Slider {
  #input;
  #output = html("span", { class: "value", "aria-hidden": true });
  #pending = null;

  /** `usual` is the service's default, and `ends` say what 0 and 1 mean. */
  constructor(option, usual, ends) {
    Object.assign(this, { option, usual });
    const range = { type: "range", min: 0, max: 1, step: 0.05 };
    this.#input = html("input", { id: option, ...range, "aria-describedby": `${option}-ends` });
    this.#input.addEventListener("input", () => this.#move());
    const label = html("label", { class: "label", for: option }, capitalised(option));
    this.element = html(
      "div",
      { class: "slider" },
      html("div", { class: "control-head" }, label, this.#output),
      this.#input,
      html(
        "div",
        { class: "ends", id: `${option}-ends` },
        ends.map((end) => html("span", {}, end)),
      ),
    );
  }

  show(state) {
    if (this.#pending === null) this.#display(state[this.option] ?? this.usual);
  }

  #move() {
    this.#display(this.#input.valueAsNumber);
    this.#pending ??= setTimeout(() => {
      const value = this.#input.valueAsNumber;
      this.#pending = null;
      go({ [this.option]: value === this.usual ? null : value });
    }, PAUSE_MS);
  }

  #display(value) {
    this.#input.value = value;
    this.#input.style.setProperty("--value", value);
    this.#output.textContent = value.toFixed(2);
  }
}
