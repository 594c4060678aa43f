// The genre chips, which make the mask. Of many genres, only those that match a filter are offered.

import { html, redraw } from "./dom.js";
import { Region } from "./region.js";
import * as requests from "./requests.js";
import { current, go, toggled } from "./state.js";
import { count, listed } from "./format.js";

const MAX_OFFERED = 24;

export class GenreChips {
  #genres = [];
  #filter = html("input", {
    class: "field",
    type: "search",
    "aria-label": "Find a genre",
    oninput: () => this.#draw(),
  });
  #strict = html("input", {
    type: "checkbox",
    onchange: () => go({ strict: this.#strict.checked ? null : false }),
  });
  #clear = html("button", { class: "text-button", onclick: () => this.#empty() }, "Clear");
  #match = html("span", { class: "switch", role: "group", "aria-label": "Genres that an item needs" });
  #options = html(
    "span",
    { class: "mask-options" },
    this.#match,
    html("label", { title: "When off, the mask only steers" }, this.#strict, "Only these genres"),
    this.#clear,
  );
  #chips = html("div", { class: "chips" });
  #region = new Region(html("div", {}), {
    rows: 1,
    draw: ({ genres }) => this.#offer(genres),
    settled: () => this.#reveal(),
  });
  element = html(
    "div",
    { class: "mask", role: "group", "aria-label": "Genre mask" },
    html("div", { class: "control-head" }, html("span", { class: "label" }, "Genre mask"), this.#options),
    this.#region.element,
  );

  show() {
    this.#region.load(requests.genres());
    this.#draw();
  }

  #offer(genres) {
    this.#genres = genres.toSorted(new Intl.Collator(undefined, { numeric: true }).compare);
    this.#filter.placeholder = `Find among ${count(genres.length)} genres`;
    this.#draw();
    return [genres.length > MAX_OFFERED && this.#filter, this.#chips];
  }

  #draw() {
    const { genre: chosen, match, strict } = current();
    const wanted = this.#filter.value.trim().toLowerCase();
    const matches = this.#genres.filter((genre) => genre.toLowerCase().includes(wanted));
    const offered = new Set([...matches.slice(0, MAX_OFFERED), ...chosen]);
    const rest = matches.filter((genre) => !offered.has(genre)).length;
    const none = this.#genres.length ? "No genre matches." : "This catalogue has no genres.";
    const note = matches.length ? rest > 0 && `and ${count(rest)} more` : none;
    const chips = [...offered].map((genre) => chip(genre, chosen.includes(genre)));
    redraw(this.#chips, chips, note && html("span", { class: "note" }, note));
    this.#options.hidden = chosen.length === 0;
    this.#strict.checked = strict === null;
    this.#match.hidden = chosen.length < 2 || strict === false;
    redraw(this.#match, matchButton("Any of them", null, match), matchButton("All of them", "all", match));
  }

  /** On a phone the chips are one row that scrolls. */
  #reveal() {
    const chosen = this.#chips.querySelector("[aria-pressed=true]");
    if (chosen) this.#chips.scrollLeft = chosen.offsetLeft - this.#chips.clientWidth / 3;
  }

  #empty() {
    go({ genre: [], match: null, strict: null });
    this.#chips.querySelector("button")?.focus();
  }
}

export function maskHeading({ genre, match, strict }) {
  if (strict === false) return `Towards ${listed(genre)}`;
  return `Through ${listed(genre, match === "all" ? "and" : "or")}`;
}

function matchButton(label, match, chosen) {
  return html("button", { "aria-pressed": match === chosen, onclick: () => go({ match }) }, label);
}

function chip(genre, isChosen) {
  const onclick = () => go({ genre: toggled(current().genre, genre) });
  return html("button", { class: "chip", "aria-pressed": isChosen, onclick }, genre);
}
