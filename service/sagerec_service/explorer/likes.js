// The buttons that put an item into the basket, as liked or as disliked.

import { html, iconButton } from "./dom.js";
import { current, go, onChange } from "./state.js";
import { fullNameOf } from "./format.js";

const VERBS = { like: "Like", unlike: "Dislike" };

/** An item is on one side at most. A side of null takes it out. */
export function putInBasket(id, side) {
  const state = current();
  const lists = Object.keys(VERBS).map((name) => {
    const others = state[name].filter((other) => other !== id);
    return [name, name === side ? [...others, id] : others];
  });
  go(Object.fromEntries(lists));
}

export function likeButtons(item) {
  const state = current();
  const buttons = Object.entries(VERBS).map(([side, verb]) =>
    iconButton(side, `${verb} ${fullNameOf(item)}`, {
      title: verb,
      value: item.id,
      "data-side": side,
      "aria-pressed": state[side].includes(item.id),
      onclick: () => putInBasket(item.id, current()[side].includes(item.id) ? null : side),
    }),
  );
  return html("span", { class: "like-buttons" }, buttons);
}

onChange(() => {
  const state = current();
  for (const button of document.querySelectorAll(".like-buttons button")) {
    button.ariaPressed = state[button.dataset.side].includes(button.value);
  }
});
