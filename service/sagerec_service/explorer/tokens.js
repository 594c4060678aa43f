// A box of collected items, with a search that adds more: one side of the basket, or a visitor's history.

import { send } from "./api.js";
import { html, icon, iconButton, redraw } from "./dom.js";
import { fullNameOf } from "./format.js";
import { itemName } from "./item.js";
import * as requests from "./requests.js";
import { SearchBox } from "./search.js";
import { link, toItem } from "./state.js";

export class TokenBox {
  #ids = [];
  /** By id: its item, null if it is unknown, and undefined while it is being fetched. */
  #items = new Map();
  #list = html("ul", { class: "tokens" });

  /** `kind` names the icon and the colour. `onRemove` is given the id and its place. */
  constructor(kind, { heading, prompt, onAdd, onRemove }) {
    this.onRemove = onRemove;
    const parts = [html("h2", {}, icon(kind), heading), new SearchBox(prompt, onAdd).element, this.#list];
    this.element = html("section", { class: `token-box ${kind}`, "aria-label": heading }, parts);
    addEventListener("connected", () => this.#fetchNames());
    addEventListener("newversion", () => this.#items.clear());
  }

  show(ids) {
    this.#ids = ids;
    this.#fetchNames();
    this.#draw();
  }

  /** The URL holds only ids, so a token shows its id until its title has arrived. */
  #fetchNames() {
    for (const id of new Set(this.#ids).difference(this.#items)) {
      this.#items.set(id, undefined);
      send(requests.item(id)).then(
        (answer) => this.#name(id, requests.itemIn(answer) ?? null),
        (error) => (error.mayPass ? this.#items.delete(id) : this.#name(id, null)),
      );
    }
  }

  #name(id, item) {
    this.#items.set(id, item);
    this.#draw();
  }

  #draw() {
    redraw(
      this.#list,
      this.#ids.map((id, place) => token(id, this.#items.get(id), () => this.onRemove(id, place))),
    );
  }
}

function token(id, item, onclick) {
  const unnamed = item === null ? html("span", {}, html("s", {}, id), " unknown") : id;
  const remove = iconButton("close", `Remove ${item ? fullNameOf(item) : id}`, { title: "Remove", onclick });
  return html("li", {}, link(toItem(id), {}, item ? itemName(item) : unnamed), remove);
}
