// Searches titles as you type. Follows the ARIA pattern of a combobox with a listbox.

import { Newest } from "./api.js";
import { announce, html, icon, redraw } from "./dom.js";
import { itemName } from "./item.js";
import * as requests from "./requests.js";
import { sentence } from "./format.js";

const SUGGESTIONS = 8;
const MAX_LENGTH = 200;
let boxes = 0;

export class SearchBox {
  #items = [];
  #active = 0;
  #newest = new Newest();
  #arrival = Promise.resolve();
  #list = html("ul", {
    id: `suggestions-${++boxes}`,
    role: "listbox",
    "aria-label": "Suggestions",
    tabindex: -1,
  });
  #message = html("p", {});
  #popup = html("div", { class: "suggestions", hidden: "" }, this.#message, this.#list);
  #input;

  constructor(label, onPick) {
    this.onPick = onPick;
    this.#input = html("input", {
      class: "field",
      role: "combobox",
      placeholder: label,
      maxlength: MAX_LENGTH,
      autocomplete: "off",
      spellcheck: false,
      "aria-label": label,
      "aria-autocomplete": "list",
      "aria-controls": this.#list.id,
      "aria-expanded": false,
      oninput: () => this.#search(),
      onclick: () => this.#search(),
      onkeydown: (event) => this.#press(event),
      onblur: () => this.#close(),
    });
    this.#popup.addEventListener("mousedown", (event) => event.preventDefault()); // keeps the focus
    this.element = html("div", { class: "search" }, icon("search"), this.#input, this.#popup);
  }

  focusOn(key) {
    this.#input.ariaKeyShortcuts = key;
    this.#input.after(html("kbd", { "aria-hidden": true }, key));
    addEventListener("keydown", (event) => {
      if (event.key !== key || event.ctrlKey || event.metaKey || event.target.matches(".field")) return;
      event.preventDefault();
      this.#input.focus();
    });
  }

  #search() {
    const text = this.#input.value.trim();
    this.#arrival = this.#newest.send(requests.search(text, SUGGESTIONS)).then(
      ({ items }) =>
        this.#offer(items, items.length ? (text ? "" : "Most taken") : `Nothing matches “${text}”.`),
      (error) => this.#offer([], `The search failed. ${sentence(error.message)}`),
    );
  }

  #offer(items, message) {
    this.#items = items;
    this.#message.textContent = message;
    redraw(
      this.#list,
      items.map((item, place) => this.#option(item, place)),
    );
    this.#setOpen(true);
    this.#activate(0);
    announce(items.length ? `${items.length} suggested.` : message);
  }

  #option(item, place) {
    const events = { onclick: () => this.#pick(item), onmousemove: () => this.#activate(place) };
    const facts = [
      item.title && `id ${item.id}`,
      item.available === false && "unavailable",
      item.genres.join(", "),
    ];
    const details = html("span", { class: "details" }, facts.filter(Boolean).join(" · "));
    return html(
      "li",
      { id: `${this.#list.id}-${place}`, role: "option", ...events },
      itemName(item),
      details,
    );
  }

  #activate(place) {
    const options = [...this.#list.children];
    this.#active = (place + options.length) % options.length;
    options.forEach((option, index) => (option.ariaSelected = index === this.#active));
    options[this.#active]?.scrollIntoView({ block: "nearest" });
    this.#input.setAttribute("aria-activedescendant", options[this.#active]?.id ?? "");
  }

  #press(event) {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      if (this.#popup.hidden) this.#search();
      else this.#activate(this.#active + step);
    } else if (event.key === "Enter") {
      // A quick typist means the first match of the whole text, which may still be on its way.
      this.#arrival.then(() => this.#pick(this.#items[this.#active]));
    } else if (event.key === "Escape") {
      if (this.#popup.hidden) this.#input.value = "";
      this.#close();
    }
  }

  #pick(item) {
    if (!item) return;
    this.#input.value = "";
    this.#close();
    this.onPick(item);
  }

  #close() {
    this.#newest.cancel();
    this.#items = [];
    this.#setOpen(false);
    this.#input.removeAttribute("aria-activedescendant");
  }

  #setOpen(isOpen) {
    this.#popup.hidden = !isOpen;
    this.#input.ariaExpanded = isOpen;
  }
}
