// Wires the top bar, and shows the view that the URL names.

import { byId } from "./dom.js";
import { Door } from "./door.js";
import { Explore } from "./explore.js";
import { ModelPage } from "./model/page.js";
import { SearchBox } from "./search.js";
import { current, go, leadTo, onChange, toItem, toView } from "./state.js";

const tabs = new Map([
  [null, byId("to-explore")],
  ["basket", byId("to-basket")],
  ["model", byId("to-model")],
]);
const explore = new Explore();
const modelPage = new ModelPage();
const search = new SearchBox("Search titles", (item) => go(toItem(item.id)));
const door = new Door(show);

function show(isMove) {
  const state = current();
  showTabs(state);
  byId("search").inert = !door.isOpen;
  const chosen = state.view === "model" ? modelPage : explore;
  for (const page of [explore, modelPage]) {
    page.element.hidden = !door.isOpen || page !== chosen;
    if (page.element.hidden) page.clear();
    else page.show(state);
  }
  if (isMove) {
    byId("main").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

function showTabs({ view, like, unlike }) {
  for (const [name, tab] of tabs) tab.ariaCurrent = name === view ? "page" : null;
  const size = like.length + unlike.length;
  Object.assign(byId("basket-count"), { textContent: size, hidden: size === 0 });
}

for (const [view, tab] of tabs) leadTo(tab, toView(view));
leadTo(byId("to-home"), { ...toItem(null), genre: [] });
byId("search").append(search.element);
search.focusOn("/");
onChange(show);
door.knock();
