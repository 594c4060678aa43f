// Parts of the page that show the answer to one request at a time.

import { Newest } from "./api.js";
import { CurlLine } from "./curl.js";
import { html, redraw } from "./dom.js";
import { failure, skeleton } from "./notices.js";

let panels = 0;

/** An old answer stays, dimmed, until the next one arrives. Asking again for what is shown does nothing. */
export class Region {
  answer = null;
  #request = null;
  #newest = new Newest();

  /** `draw` turns an answer into elements, and `settled` is called after each answer or failure. */
  constructor(element, { rows, draw, settled = () => {} }) {
    Object.assign(this, { element, rows, draw, settled });
  }

  load(request) {
    if (JSON.stringify(request) === JSON.stringify(this.#request)) return;
    this.#request = request;
    if (!this.answer) redraw(this.element, skeleton(this.rows));
    this.element.ariaBusy = true;
    this.#newest.send(request).then(
      (answer) => this.#settle(answer, this.draw(answer)),
      (error) => {
        this.#request = null;
        this.#settle(
          null,
          failure(error, () => this.load(request)),
        );
      },
    );
  }

  /** The next `load` starts afresh. */
  clear() {
    this.#newest.cancel();
    this.#request = this.answer = this.element.ariaBusy = null;
    this.element.replaceChildren();
  }

  #settle(answer, content) {
    this.answer = answer;
    this.element.ariaBusy = null;
    redraw(this.element, content);
    this.settled(answer);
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
