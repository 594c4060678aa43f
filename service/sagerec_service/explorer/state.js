// The URL is the only state. Everything that changes what is shown goes through `go`.

import { html } from "./dom.js";
import { remembered } from "./storage.js";

export const PAGE = 10;
export const MAX_RESULTS = 1000;

/** These belong to the tab, and not to one entry of its history, so Back never undoes them. */
const COLLECTED = ["like", "unlike", "history"];

const collected = remembered("sessionStorage", "collected");
const destinations = new WeakMap();

/** What the URL leaves out is null, so that the service's own default applies. */
export function current() {
  const query = new URLSearchParams(location.search);
  const list = (name) => [...new Set(query.getAll(name))].filter(Boolean);
  const k = within(query.get("k"), 1, MAX_RESULTS);
  return {
    view: ["basket", "visitor", "model"].find((view) => view === query.get("view")) ?? null,
    item: query.get("item") || null,
    genre: list("genre"),
    match: query.get("match") === "all" ? "all" : null,
    strict: query.get("strict") === "false" ? false : null,
    filter: query.get("filter") || null,
    likeness: within(query.get("likeness"), 0, 1),
    diversity: within(query.get("diversity"), 0, 1),
    k: k && Math.round(k),
    like: list("like"),
    unlike: list("unlike"),
    history: query.getAll("history").filter(Boolean),
    figure: query.get("figure"),
  };
}

/** Moving to another view or item makes an entry in the history. Adjusting this one doesn't. */
export function go(changes) {
  const isMove = "view" in changes;
  const url = urlWith(changes);
  if (isMove) dispatchEvent(new Event("leave"));
  if (isMove && url !== location.href) history.pushState(null, "", url);
  else history.replaceState(history.state, "", url);
  saveCollected();
  dispatchEvent(new CustomEvent("statechange", { detail: { isMove } }));
}

export function onChange(listener) {
  addEventListener("statechange", (event) => listener(event.detail.isMove));
  addEventListener("popstate", () => listener(false));
}

export const toView = (view) => ({ view, k: null });
export const toItem = (item) => ({ ...toView(null), item });

export function link(changes, attributes, ...children) {
  return leadTo(html("a", attributes, children), changes);
}

/** The anchor stays a real link, which can be copied or opened in a new tab. */
export function leadTo(anchor, changes) {
  destinations.set(anchor, changes);
  anchor.href = urlWith(changes);
  anchor.addEventListener("click", (event) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(changes);
  });
  return anchor;
}

export function toggled(list, value) {
  return list.includes(value) ? list.filter((other) => other !== value) : [...list, value];
}

/** A list repeats its name, and null is left out: the API's spelling too. */
export function queryString(fields) {
  const pairs = Object.entries(fields).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => [name, one]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

function urlWith(changes) {
  return location.origin + location.pathname + queryString({ ...current(), ...changes });
}

function within(text, low, high) {
  const number = Number.parseFloat(text);
  return Number.isNaN(number) ? null : Math.min(high, Math.max(low, number));
}

function saveCollected() {
  collected.set(JSON.stringify(current(), COLLECTED));
}

function restoreCollected() {
  history.replaceState(history.state, "", urlWith(JSON.parse(collected.get())));
}

// A link that someone opens brings its own basket, if it has one.
const isOpenedLink = performance.getEntriesByType("navigation")[0]?.type === "navigate";
if (isOpenedLink && COLLECTED.some((name) => current()[name].length)) saveCollected();
else restoreCollected();

addEventListener("popstate", restoreCollected);
onChange(() => {
  for (const anchor of document.links) {
    if (destinations.has(anchor)) anchor.href = urlWith(destinations.get(anchor));
  }
});
