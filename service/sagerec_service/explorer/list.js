// A panel that lists items.

import { announce, html } from "./dom.js";
import { notice } from "./notices.js";
import { Panel } from "./region.js";
import { MAX_RESULTS, PAGE, current, go } from "./state.js";

export class ItemList {
  #panel;

  /**
   * `row` draws an item, and `empty` may say why there is none.
   * `onAnswer` hears of each answer, and `onPoint` of the id under the pointer or the focus.
   */
  constructor(name, { row, empty, onAnswer, onPoint }) {
    const draw = ({ items }) => (items.length ? rows(items, row) : (empty?.() ?? nothingFits()));
    const settled = (answer) => {
      if (answer) announce(`${this.#panel.heading.textContent}: ${answer.items.length} listed.`);
      onAnswer?.(answer);
    };
    this.#panel = new Panel(`list ${name}`, { rows: PAGE, draw, settled });
    this.element = this.#panel.frame;
    for (const type of ["pointerover", "focusin"]) {
      this.element.addEventListener(type, (event) => onPoint?.(event.target.closest("li")?.dataset.id));
    }
    for (const type of ["pointerleave", "focusout"]) this.element.addEventListener(type, () => onPoint?.());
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

  refresh() {
    this.#panel.refresh();
  }

  clear() {
    this.element.hidden = true;
    this.#panel.clear();
  }
}

/** `until` says what would make a stranger's list personal. */
export function rankedBy(answer, until) {
  if (answer?.model === "popular" && until) return `Popular, until ${until}`;
  return answer?.model ? `by ${answer.model}` : "";
}

const nothingFits = () => notice("search", "Nothing fits", "No other item is left with these choices.");

function rows(items, row) {
  const hasMore = items.length >= (current().k ?? PAGE) && items.length < MAX_RESULTS;
  const onclick = () => go({ k: Math.min(MAX_RESULTS, items.length + PAGE) });
  return [
    html("ol", { class: "items" }, items.map(row)),
    hasMore && html("button", { class: "text-button more", onclick }, "Show more"),
  ];
}
