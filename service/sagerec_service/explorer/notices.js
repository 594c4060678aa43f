// What stands in for content: while it loads, when there is none, and when it failed.

import { html, icon } from "./dom.js";
import { sentence } from "./words.js";

const HEADLINES = { 0: "The service doesn't answer", 404: "Not found", 422: "The request was refused" };

export function skeleton(rows) {
  const bars = Array.from({ length: rows }, () => html("div", {}));
  return html("div", { class: "skeleton", role: "img", "aria-label": "Loading" }, bars);
}

export function notice(symbol, headline, ...content) {
  return html(
    "div",
    { class: "notice" },
    html("span", { class: "emblem" }, icon(symbol)),
    html("h2", {}, headline),
    content.map((part) => (typeof part === "string" ? html("p", {}, part) : part)),
  );
}

export function failure(error, retry) {
  const mayPass = error.status < 400 || error.status >= 429;
  const button = mayPass && html("button", { class: "button", onclick: retry }, "Try again");
  const element = notice(
    "alert",
    HEADLINES[error.status] ?? "The request failed",
    sentence(error.message),
    button,
  );
  element.classList.add("failure");
  element.role = "alert";
  return element;
}
