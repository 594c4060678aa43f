// Wires the top bar, and shows the view that the URL names.

import { Connection } from "./connection.js";
import { byId } from "./dom.js";
import { ExplorePage } from "./explore.js";
import { ModelPage } from "./model/page.js";
import "./scrolling.js";
import { SearchBox } from "./search.js";
import { current, go, leadTo, onChange, toItem, toView } from "./state.js";
import { VisitorPage } from "./visitor.js";

const tabs = new Map([
  [null, byId("to-explore")],
  ["basket", byId("to-basket")],
  ["visitor", byId("to-visitor")],
  ["model", byId("to-model")],
]);
const connection = new Connection(show);
const pages = { explore: new ExplorePage(), visitor: new VisitorPage(), model: new ModelPage() };
const search = new SearchBox("Search titles and ids", (item) => go(toItem(item.id)));

function show(isMove) {
  const state = current();
  showTabs(state);
  byId("search").inert = !connection.isReady;
  const chosen = pages[state.view] ?? pages.explore;
  for (const page of Object.values(pages)) {
    page.element.hidden = !connection.isReady || page !== chosen;
    if (page.element.hidden) page.clear();
    else page.show(state, connection.status);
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

/** The first click changes the list, so the second would land on another item. */
function ignoreDoubleClick(event) {
  if (event.detail < 2 || !event.target.closest(".items, .tokens, .like-buttons")) return;
  event.preventDefault();
  event.stopPropagation();
}

for (const [view, tab] of tabs) leadTo(tab, toView(view));
leadTo(byId("to-home"), { ...toItem(null), genre: [], filter: null });
byId("search").append(search.element);
search.focusOn("/");
addEventListener("click", ignoreDoubleClick, { capture: true });
onChange(show);
connection.check();
