// One side of the basket: the items on it, and a search that adds more.

import { send } from "./api.js";
import { html, icon, iconButton, redraw } from "./dom.js";
import { itemName } from "./item.js";
import * as requests from "./requests.js";
import { SearchBox } from "./search.js";
import { link, toItem } from "./state.js";
import { vote } from "./votes.js";
import { fullNameOf } from "./words.js";

export class BasketSide {
  #tokens = new Map();
  #list = html("ul", { class: "tokens" });

  constructor(side, heading, prompt) {
    this.side = side;
    const search = new SearchBox(prompt, (item) => vote(item.id, side));
    const attributes = { class: `side ${side}`, "aria-label": heading };
    this.element = html(
      "section",
      attributes,
      html("h2", {}, icon(side), heading),
      search.element,
      this.#list,
    );
  }

  show(state) {
    this.#tokens = new Map(state[this.side].map((id) => [id, this.#tokens.get(id) ?? token(id)]));
    redraw(this.#list, [...this.#tokens.values()]);
  }
}

/** The URL holds only ids, so each token shows its id until it has fetched its title. */
function token(id) {
  const name = link(toItem(id), {}, id);
  const remove = iconButton("close", `Remove ${id}`, { title: "Remove", onclick: () => vote(id, null) });
  const describe = (item) => {
    name.replaceChildren(item ? itemName(item) : html("span", {}, html("s", {}, id), " unknown"));
    if (item) remove.ariaLabel = `Remove ${fullNameOf(item)}`;
  };
  send(requests.item(id)).then(
    (answer) => describe(requests.itemIn(answer)),
    (error) => error.status === 404 && describe(null),
  );
  return html("li", {}, name, remove);
}
