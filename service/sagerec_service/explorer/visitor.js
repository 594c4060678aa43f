// A site's lists as one visitor sees them. The clicks travel as `history`, so a real store keeps none of them.

import { send } from "./api.js";
import { byId } from "./dom.js";
import { FilterBox } from "./filter.js";
import { clickableRow } from "./item.js";
import { ItemList, rankedBy } from "./list.js";
import { notice } from "./notices.js";
import * as requests from "./requests.js";
import { current, go } from "./state.js";
import { TokenBox } from "./tokens.js";

const MAX_HISTORY = 50;

export class VisitorPage {
  element = byId("visitor");
  #isDemo = false;
  #visitorId = newVisitorId();
  #filter = new FilterBox();
  #history = new TokenBox("clock", {
    heading: "Taken so far",
    prompt: "Take an item",
    onAdd: (item) => this.#take(item),
    onRemove: (_, place) => go({ history: current().history.toSpliced(place, 1) }),
  });
  #forYou = this.#list((answer) => (this.#forYou.note = rankedBy(answer, "you take something")));
  #buyAgain = this.#list(undefined, nothingToRepeat);
  #trending = this.#list();

  constructor() {
    byId("visit").append(this.#history.element, this.#filter.element);
    byId("site-lists").append(this.#forYou.element, this.#buyAgain.element, this.#trending.element);
    byId("new-visitor").addEventListener("click", () => {
      this.#visitorId = newVisitorId();
      go({ history: [] });
    });
    // Other people's events move it. It holds still under the pointer, so that a click takes what was meant.
    addEventListener("connected", () => this.#trending.element.matches(":hover") || this.#trending.refresh());
  }

  show(state, { demo }) {
    document.title = "Visitor · sagerec";
    this.#isDemo = demo;
    byId("clicks-stored").hidden = !demo;
    byId("clicks-not-stored").hidden = demo;
    byId("new-visitor").disabled = state.history.length === 0;
    this.#history.show(state.history);
    this.#filter.show(state, requests.forVisitor);
    this.#forYou.show("For you", requests.forVisitor(state));
    this.#buyAgain.show("Buy again", requests.buyAgain(state));
    this.#trending.show("Trending", requests.trending(state));
  }

  clear() {
    for (const list of [this.#forYou, this.#buyAgain, this.#trending]) list.clear();
  }

  #list(onAnswer, empty) {
    return new ItemList("site", {
      row: (item) => clickableRow(item, () => this.#take(item)),
      onAnswer,
      empty,
    });
  }

  #take({ id }) {
    go({ history: [...current().history, id].slice(-MAX_HISTORY) });
    // The banner reports a service that is away, and the history holds the click in any case.
    if (this.#isDemo) send(requests.event(this.#visitorId, id)).catch(() => {});
  }
}

function nothingToRepeat() {
  const { history, filter } = current();
  if (history.length && filter) return null;
  return notice("clock", "Nothing yet", "Items that this visitor has taken appear here.");
}

function newVisitorId() {
  return `explorer-${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`;
}
