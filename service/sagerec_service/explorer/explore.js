// The views that list items beside the map: the most taken, an item's neighbours, and the basket.

import { byId } from "./dom.js";
import { FilterBox } from "./filter.js";
import { fullNameOf } from "./format.js";
import { GenreChips, maskHeading } from "./genres.js";
import { itemHeader, linkedRow } from "./item.js";
import { putInBasket } from "./likes.js";
import { ItemList, rankedBy } from "./list.js";
import { MapPanel } from "./map/panel.js";
import { notice } from "./notices.js";
import { Region } from "./region.js";
import * as requests from "./requests.js";
import { Slider } from "./slider.js";
import { current, go } from "./state.js";
import { TokenBox } from "./tokens.js";

const QUERIES = {
  home: { heading: "Most taken", plain: ({ k }) => requests.search("", k) },
  item: { heading: "Similar items", plain: requests.similar, masked: requests.contextQuery },
  basket: { heading: "Recommended", plain: requests.recommend, masked: requests.recommendInContext },
};

export class ExplorePage {
  element = byId("explore");
  #subject = null;
  #header = new Region(byId("item"), { rows: 1, draw: header, settled: nameTab });
  #liked = basketSide("like", "Liked", "Add a liked item");
  #disliked = basketSide("unlike", "Disliked", "Add a disliked item");
  #filter = new FilterBox();
  #controls = [
    new GenreChips(),
    new Slider("likeness", 0.5, ["Taken next", "Most alike"]),
    new Slider("diversity", 0, ["Close", "Varied"]),
  ];
  #map = new MapPanel();
  #plain = this.#list("plain");
  #masked = this.#list("masked");

  constructor() {
    byId("basket-sides").append(this.#liked.element, this.#disliked.element);
    byId("empty-basket").addEventListener("click", () => go({ like: [], unlike: [] }));
    byId("controls").append(...this.#controls.map((control) => control.element), this.#filter.element);
    byId("board").append(this.#plain.element, this.#masked.element, this.#map.element);
  }

  show(state) {
    const subject = state.view ?? (state.item ? "item" : "home");
    if (subject !== this.#subject) this.#enter(subject);
    if (subject === "item") this.#header.load(requests.item(state.item));
    if (subject === "basket") this.#showBasket(state);
    if (subject !== "home") {
      for (const control of this.#controls) control.show(state);
      this.#filter.show(state, QUERIES[subject].plain);
    }
    this.#showLists(QUERIES[subject], state);
    this.#map.show();
    this.#compare();
  }

  clear() {
    this.#subject = null;
    for (const part of [this.#header, this.#plain, this.#masked]) part.clear();
  }

  #enter(subject) {
    this.clear();
    this.#subject = subject;
    for (const name of Object.keys(QUERIES)) byId(name).hidden = name !== subject;
    byId("controls").hidden = subject === "home";
    document.title = subject === "basket" ? "Basket · sagerec" : "sagerec";
  }

  #showBasket({ like, unlike }) {
    this.#liked.show(like);
    this.#disliked.show(unlike);
    byId("empty-basket").disabled = like.length + unlike.length === 0;
  }

  #showLists({ heading, plain, masked }, state) {
    this.#plain.show(heading, plain(state));
    if (masked && state.genre.length) this.#masked.show(maskHeading(state), masked(state));
    else this.#masked.clear();
  }

  #list(name) {
    const row = (item) => {
      const { view, genre, like } = current();
      return linkedRow(item, { mask: name === "masked" ? genre : [], namesSeed: view && like.length > 1 });
    };
    const onAnswer = (answer) => {
      if (name === "plain")
        this.#plain.note = rankedBy(answer, this.#subject === "basket" && "you like something");
      this.#compare();
    };
    return new ItemList(name, { row, onAnswer, onPoint: (id) => this.#map.point(id) });
  }

  #compare() {
    const [plain, masked] = [this.#plain, this.#masked].map((list) => list.items.map((item) => item.id));
    const brought = masked.filter((id) => !plain.includes(id)).length;
    this.#masked.note = plain.length && masked.length ? `${brought} of ${masked.length} are new` : "";
    const { item, like } = current();
    const seeds = { home: [], item: [item], basket: like }[this.#subject];
    this.#map.highlight({ plain, masked, seed: seeds });
  }
}

function basketSide(side, heading, prompt) {
  const actions = { onAdd: (item) => putInBasket(item.id, side), onRemove: (id) => putInBasket(id, null) };
  return new TokenBox(side, { heading, prompt, ...actions });
}

function header(answer) {
  const item = requests.itemIn(answer);
  return item ? itemHeader(item) : notice("alert", "Not found", "This item is unknown or hidden.");
}

function nameTab(answer) {
  const item = answer && requests.itemIn(answer);
  document.title = item ? `${fullNameOf(item)} · sagerec` : "sagerec";
}
