// A panel that lists items.

import { announce, html } from "./dom.js";
import { itemRow } from "./item.js";
import { notice } from "./notices.js";
import { Panel } from "./region.js";
import { MAX_RESULTS, PAGE, current, go } from "./state.js";

export class ItemList {
  #panel;

  /** `onAnswer` hears of each answer, and `onPoint` of the id under the pointer or the focus. */
  constructor(name, { onAnswer, onPoint }) {
    const settled = (answer) => {
      if (answer) announce(`${this.#panel.heading.textContent}: ${answer.items.length} listed.`);
      onAnswer(answer);
    };
    this.#panel = new Panel(`list ${name}`, { rows: PAGE, draw: ({ items }) => rows(items, name), settled });
    this.element = this.#panel.frame;
    for (const type of ["pointerover", "focusin"]) {
      this.element.addEventListener(type, (event) => onPoint(event.target.closest("li")?.dataset.id));
    }
    for (const type of ["pointerleave", "focusout"]) this.element.addEventListener(type, () => onPoint());
  }

  get items() {
    return this.#panel.answer?.items ?? [];
  }

  set note(text) {
    this.#panel.note.textContent = text;
  }

  show(heading, request) {
    this.element.hidden = false;
    this.#panel.heading.textContent = this.#panel.heading.title = heading;
    this.#panel.load(request);
  }

  clear() {
    this.element.hidden = true;
    this.#panel.clear();
  }
}

function rows(items, name) {
  const { view, genre, like, k } = current();
  if (!items.length) return notice("search", "Nothing fits", "No other item is left with these choices.");
  const style = { mask: name === "masked" ? genre : [], namesSeed: view === "basket" && like.length > 1 };
  const hasMore = items.length >= (k ?? PAGE) && items.length < MAX_RESULTS;
  const onclick = () => go({ k: Math.min(MAX_RESULTS, items.length + PAGE) });
  return [
    html(
      "ol",
      { class: "items" },
      items.map((item) => itemRow(item, style)),
    ),
    hasMore && html("button", { class: "text-button more", onclick }, "Show more"),
  ];
}
