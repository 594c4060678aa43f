// Offers a request as a command for a POSIX shell.

import { key, urlOf } from "./api.js";
import { announce, html, icon, iconButton } from "./dom.js";

const CONFIRMATION_MS = 1500;

export class CurlLine {
  #summary = html("span", { class: "endpoint" });
  #command = html("code", {});
  #details = html(
    "details",
    {},
    html("summary", {}, icon("chevron"), html("b", {}, "curl"), this.#summary),
    html("pre", {}, this.#command),
  );
  #button = iconButton("copy", "Copy as curl", { onclick: () => this.#copy() });
  element = html("footer", { class: "curl" }, this.#details, this.#button);

  show(request) {
    this.#summary.textContent = `${request.method} /${request.path}`;
    this.#command.textContent = command(request);
  }

  async #copy() {
    try {
      await navigator.clipboard.writeText(this.#command.textContent);
    } catch {
      // Pages served over plain HTTP have no clipboard, so leave the line ready for the keyboard.
      this.#details.open = true;
      getSelection().selectAllChildren(this.#command);
      return announce("The command is selected.");
    }
    announce("Copied.");
    this.#button.replaceChildren(icon("check"));
    setTimeout(() => this.#button.replaceChildren(icon("copy")), CONFIRMATION_MS);
  }
}

function command(request) {
  const parts = [`curl ${quoted(urlOf(request))}`];
  if (key.get()) parts.push('-H "Authorization: Bearer $SAGEREC_API_KEY"');
  if (request.body)
    parts.push("-H 'Content-Type: application/json'", `-d ${quoted(pasteable(request.body))}`);
  return parts.join(" \\\n  ");
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** JSON leaves some control characters bare, and a terminal would act on them. */
function pasteable(json) {
  return json.replace(/\p{Cc}/gu, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
