// What stands in for content: while it loads, when there is none, and when it failed.

import { html, icon } from "./dom.js";
import { sentence } from "./format.js";

const HEADLINES = {
  0: "The service doesn't answer",
  404: "Not found",
  422: "The request was refused",
  503: "The service is unavailable",
};

export function skeleton(rows) {
  const bars = Array.from({ length: rows }, () => html("div", {}));
  return html("div", { class: "skeleton", role: "img", "aria-label": "Loading" }, bars);
}

export function notice(symbol, headline, ...content) {
  return html(
    "div",
    { class: symbol === "alert" ? "notice failure" : "notice" },
    html("span", { class: "emblem" }, icon(symbol)),
    html("h2", {}, headline),
    content.map((part) => (typeof part === "string" ? html("p", {}, part) : part)),
  );
}

export const headlineOf = (error) => HEADLINES[error.status] ?? "The request failed";

/** The page tries again by itself. The button only spares the wait. */
export function failure(error) {
  const onclick = () => dispatchEvent(new Event("tryagain"));
  const button = error.mayPass && html("button", { class: "button", onclick }, "Try again");
  const element = notice("alert", headlineOf(error), sentence(error.message), button);
  element.role = "alert";
  return element;
}
