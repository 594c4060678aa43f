// How one item is shown: by name, as the subject of a page, and as a row with its reasons.

import { html } from "./dom.js";
import { link, toItem } from "./state.js";
import { voteButtons } from "./votes.js";
import { count, fullNameOf, nameOf } from "./words.js";

const MAX_TAGS = 2;

export function itemName(item) {
  const year = item.year !== null && [" ", html("span", { class: "year" }, item.year)];
  return html("span", { class: "name" }, html("bdi", {}, nameOf(item)), year);
}

export function itemHeader(item) {
  const facts = html("p", {}, html("code", {}, `id ${item.id}`), " ", item.genres.join(", "));
  return html("div", { class: "item-header" }, html("h1", {}, itemName(item)), facts, voteButtons(item));
}

/** `mask` holds the genres to pick out. `namesSeed` is for lists that have more than one seed. */
export function itemRow(item, { mask, namesSeed }) {
  const evidence = item.explanation;
  const why = [evidence && reasons(evidence, namesSeed), genres(item, mask)].flat().filter(Boolean);
  return html(
    "li",
    { "data-id": item.id },
    link(toItem(item.id), { title: `${fullNameOf(item)}\n${item.genres.join(", ")}` }, itemName(item)),
    html(
      "p",
      { class: "why" },
      why.flatMap((part) => [part, " "]),
    ),
    "score" in item && html("span", { class: "score" }, item.score.toFixed(3)),
    voteButtons(item),
  );
}

function reasons({ seed, same_series, shared_tags, taken_together, taken_by }, namesSeed) {
  const crowd = taken_together
    ? `${count(taken_together)} took both`
    : taken_by && `${count(taken_by)} took it`;
  return [
    same_series && html("span", { class: "badge" }, "Same series"),
    namesSeed && seed && html("span", { class: "reason origin" }, "Like ", html("bdi", {}, nameOf(seed))),
    crowd && html("span", { class: "reason" }, crowd),
    ...shared_tags.slice(0, MAX_TAGS).map((tag) => html("bdi", { class: "tag" }, tag)),
  ];
}

/** The mask's genres come first, then those shared with the seed. */
function genres(item, mask) {
  const shared = item.explanation?.shared_genres ?? [];
  const weight = (genre) => 2 * mask.includes(genre) + shared.includes(genre);
  const ordered = item.genres.toSorted((a, b) => weight(b) - weight(a));
  const names = ordered.map((genre) => {
    if (mask.includes(genre)) return html("mark", {}, genre);
    return shared.includes(genre) ? html("b", {}, genre) : genre;
  });
  return (
    names.length > 0 && html("span", { class: "genres" }, names.flatMap((name) => [", ", name]).slice(1))
  );
}
