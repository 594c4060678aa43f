// How one item is shown: by name, as the subject of a page, and as a row with its reasons.

import { html, icon } from "./dom.js";
import { attributeValue, count, fullNameOf, nameOf } from "./format.js";
import { likeButtons } from "./likes.js";
import { current, link, toItem } from "./state.js";

const MAX_TAGS = 2;
const MAX_ATTRIBUTES = 3;
const BADGES = {
  bought_before: "Bought before",
  bought_together: "Bought together",
  same_series: "Same series",
  trending: "Trending",
};

export function itemName(item) {
  const year = item.year !== null && [" ", html("span", { class: "year" }, item.year)];
  return html("span", { class: "name" }, html("bdi", {}, nameOf(item)), year);
}

export function itemHeader(item) {
  const id = html("code", {}, `id ${item.id}`);
  const genres = item.genres.length > 0 && html("span", {}, item.genres.join(", "));
  const facts = spaced([id, unavailable(item), genres, Object.entries(item.attributes ?? {}).map(attribute)]);
  return html(
    "div",
    { class: "item-header" },
    html("h1", {}, itemName(item)),
    html("p", {}, facts),
    likeButtons(item),
  );
}

/** A row that opens its item. `mask` holds the genres to pick out. `namesSeed` is for lists with several seeds. */
export function linkedRow(item, { mask, namesSeed }) {
  const name = link(toItem(item.id), { class: "whole-row", title: hint(item) }, itemName(item));
  return row(item, name, details(item, mask, namesSeed), likeButtons(item));
}

/** A row that a visitor takes by clicking it. */
export function clickableRow(item, onclick) {
  const name = html("button", { class: "whole-row", title: hint(item), onclick }, itemName(item));
  const labels = { title: "Explore this item", "aria-label": `Explore ${fullNameOf(item)}` };
  const open = link(toItem(item.id), { class: "icon-button", ...labels }, icon("chevron"));
  return row(item, name, details(item, [], new Set(current().history).size > 1), open);
}

function row(item, name, details, actions) {
  const score = "score" in item && html("span", { class: "score" }, item.score.toFixed(3));
  return html("li", { "data-id": item.id }, name, details, score, actions);
}

const hint = (item) => `${fullNameOf(item)}\n${item.genres.join(", ")}`.trim();
const spaced = (parts) => parts.flat().flatMap((part) => (part ? [part, " "] : []));
const unavailable = (item) =>
  item.available === false && html("span", { class: "badge unavailable" }, "Unavailable");

function details(item, mask, namesSeed) {
  const why = item.explanation && reasons(item, namesSeed);
  return html(
    "p",
    { class: "why" },
    spaced([unavailable(item), why, listedAttributes(item), genres(item, mask)]),
  );
}

/** The service rounds its counts down, so that they give no single person away. */
function reasons({ id, explanation }, namesSeed) {
  const { seed, shared_tags, taken_together, taken_by } = explanation;
  const badges = Object.keys(BADGES).filter((name) => explanation[name]);
  const isOtherItem = seed && seed.id !== id;
  const crowd =
    isOtherItem && taken_together
      ? `${count(taken_together)}+ took both`
      : taken_by && `${count(taken_by)}+ took it`;
  const relation = explanation.bought_together ? "With " : "Like ";
  return [
    ...badges.map((name) => html("span", { class: `badge ${name}` }, BADGES[name])),
    namesSeed && isOtherItem && html("span", { class: "reason" }, relation, html("bdi", {}, nameOf(seed))),
    crowd && html("span", { class: "reason" }, crowd),
    ...shared_tags.slice(0, MAX_TAGS).map((tag) => html("bdi", { class: "tag" }, tag)),
  ];
}

/** Those that the filter names come first. */
function listedAttributes({ attributes = {} }) {
  const filter = current().filter ?? "";
  const ordered = Object.entries(attributes).sort(([a], [b]) => filter.includes(b) - filter.includes(a));
  return ordered.slice(0, MAX_ATTRIBUTES).map(attribute);
}

function attribute([name, value]) {
  return html("span", { class: "attribute" }, `${name} `, html("bdi", {}, attributeValue(value)));
}

/** The mask's genres always show. Of the rest, those shared with the seed come first, as far as there is room. */
function genres(item, mask) {
  const shared = item.explanation?.shared_genres ?? [];
  const marked = item.genres.filter((genre) => mask.includes(genre)).map((genre) => html("mark", {}, genre));
  const others = item.genres
    .filter((genre) => !mask.includes(genre))
    .sort((a, b) => shared.includes(b) - shared.includes(a))
    .map((genre) => html(shared.includes(genre) ? "b" : "span", {}, genre));
  return [...marked, others.length > 0 && html("span", { class: "genres" }, spaced(others))];
}
