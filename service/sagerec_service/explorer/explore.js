// The views that list items beside the map: the most taken, an item's neighbours, and the basket.

import { BasketSide } from "./basket.js";
import { GenreChips } from "./chips.js";
import { byId, html } from "./dom.js";
import { itemHeader } from "./item.js";
import { ItemList } from "./list.js";
import { MapPanel } from "./map/panel.js";
import { notice } from "./notices.js";
import { Region } from "./region.js";
import * as requests from "./requests.js";
import { Slider } from "./slider.js";
import { current } from "./state.js";
import { fullNameOf } from "./words.js";

const QUERIES = {
  home: { heading: "Most taken", plain: ({ k }) => requests.search("", k) },
  item: { heading: "Similar items", plain: requests.similar, masked: requests.contextQuery },
  basket: { heading: "Recommended", plain: requests.recommend, masked: requests.recommendInContext },
};

export class Explore {
  element = byId("explore");
  #subject = null;
  #version = null;
  #header = new Region(byId("item"), { rows: 1, draw: header, settled: nameTab });
  #sides = [
    new BasketSide("like", "Liked", "Add a liked item"),
    new BasketSide("unlike", "Disliked", "Add a disliked item"),
  ];
  #chips = new GenreChips();
  #sliders = [
    new Slider("likeness", 0.5, ["Taken next", "Most alike"]),
    new Slider("diversity", 0, ["Close", "Varied"]),
  ];
  #map = new MapPanel();
  #plain = this.#list("plain");
  #masked = this.#list("masked");

  constructor() {
    byId("basket").append(
      html(
        "div",
        { class: "sides" },
        this.#sides.map((side) => side.element),
      ),
    );
    byId("controls").append(this.#chips.element, ...this.#sliders.map((slider) => slider.element));
    byId("board").append(this.#plain.element, this.#masked.element, this.#map.element);
  }

  show(state) {
    const subject = state.view ?? (state.item ? "item" : "home");
    if (subject !== this.#subject) this.#enter(subject);
    if (subject === "item") this.#header.load(requests.item(state.item));
    if (subject === "basket") for (const side of this.#sides) side.show(state);
    if (subject !== "home") for (const control of [this.#chips, ...this.#sliders]) control.show(state);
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

  #showLists({ heading, plain, masked }, state) {
    this.#plain.show(heading, plain(state));
    if (masked && state.genre.length) this.#masked.show(`Through ${state.genre.join(" + ")}`, masked(state));
    else this.#masked.clear();
  }

  #list(name) {
    const onAnswer = (answer) => {
      if (name === "plain") this.#plain.note = rankedBy(answer?.model);
      if (answer?.version) this.#follow(answer.version);
      this.#compare();
    };
    return new ItemList(name, { onAnswer, onPoint: (id) => this.#map.point(id) });
  }

  /** A new version has another map, and may have more genres. */
  #follow(version) {
    const known = this.#version ?? this.#map.version ?? version;
    this.#version = version;
    if (known === version) return;
    for (const part of [this.#map, this.#chips]) {
      part.clear();
      part.show();
    }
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

function header(answer) {
  const item = requests.itemIn(answer);
  return item ? itemHeader(item) : notice("alert", "Not found", "This item is unknown or hidden.");
}

function nameTab(answer) {
  const item = answer && requests.itemIn(answer);
  document.title = item ? `${fullNameOf(item)} · sagerec` : "sagerec";
}

function rankedBy(model) {
  if (model === "popular") return "Popular, until you like something";
  return model ? `by ${model}` : "";
}
