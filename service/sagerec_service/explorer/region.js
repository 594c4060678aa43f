// Parts of the page that show the answer to one request at a time.

import { Newest } from "./api.js";
import { CurlLine } from "./curl.js";
import { html, redraw } from "./dom.js";
import { failure, skeleton } from "./notices.js";

let panels = 0;

/**
 * An old answer stays, dimmed, until the next one arrives. Asking again for what is shown does nothing.
 * A region asks again by itself when a new version is served, and after a failure that may pass.
 */
export class Region {
  answer = null;
  #error = null;
  #request = null;
  #newest = new Newest();

  /** `draw` turns an answer into elements, and `settled` is called after each answer or failure. */
  constructor(element, { rows, draw, settled = () => {} }) {
    Object.assign(this, { element, rows, draw, settled });
    addEventListener("newversion", () => this.#request && this.#send());
    addEventListener("connected", () => this.#error?.mayPass && this.refresh());
  }

  load(request) {
    if (same(request, this.#request)) return;
    this.#request = request;
    if (!this.answer) redraw(this.element, skeleton(this.rows));
    this.element.ariaBusy = true;
    this.#send();
  }

  /** Asks again without dimming anything, and redraws only if the answer has changed. */
  refresh() {
    if (this.#request && !this.#newest.isWaiting) this.#send();
  }

  /** The next `load` starts afresh. */
  clear() {
    this.#newest.cancel();
    this.#request = this.#error = this.answer = this.element.ariaBusy = null;
    this.element.replaceChildren();
  }

  #send() {
    this.#newest.send(this.#request).then(
      (answer) => this.#settle(answer, null),
      (error) => this.#settle(null, error),
    );
  }

  #settle(answer, error) {
    const isNews = !same([answer, error?.message], [this.answer, this.#error?.message]);
    if (!isNews && !this.element.ariaBusy) return;
    this.answer = answer;
    this.#error = error;
    this.element.ariaBusy = null;
    redraw(this.element, error ? failure(error) : this.draw(answer));
    this.settled(answer, error);
    dispatchEvent(new Event("settled"));
  }
}

/** A region in a frame, with a heading above and its request below. */
export class Panel extends Region {
  heading = html("h2", { id: `panel-${++panels}` });
  note = html("span", { class: "note" });
  #curl = new CurlLine();

  constructor(name, options) {
    super(html("div", { class: "panel-body" }), options);
    const header = html("header", {}, this.heading, this.note);
    const attributes = { class: `panel ${name}`, "aria-labelledby": this.heading.id };
    this.frame = html("section", attributes, header, this.element, this.#curl.element);
  }

  load(request) {
    this.#curl.show(request);
    super.load(request);
  }
}

const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
