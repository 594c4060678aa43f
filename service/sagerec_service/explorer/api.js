// Sends requests to the service, and turns every failure into one kind of error.

import { remembered } from "./storage.js";

// Taken from this file's own address, so that a proxy may put the service under any prefix.
const ROOT = new URL("../", import.meta.url);
const PATIENCE_MS = 30_000;

export const key = remembered("sessionStorage", "key");

/** `status` is 0 where no answer came. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const urlOf = (request) => ROOT.origin + ROOT.pathname + request.path;

export async function send(request, ...signals) {
  const { method, body } = request;
  const signal = AbortSignal.any([...signals, AbortSignal.timeout(PATIENCE_MS)]);
  const sentKey = key.get();
  const response = await fetch(urlOf(request), { method, body, signal, headers: headers(request) }).catch(
    () => {
      throw new ApiError(0, "Check that it is running, and that this device can reach it.");
    },
  );
  const answer = await response.json().catch(() => null); // a proxy's error page is no JSON
  if (response.ok && answer) return answer;
  if (response.status === 401 && sentKey === key.get()) dispatchEvent(new Event("locked"));
  throw new ApiError(
    response.status,
    detailOf(answer) ?? `The answer, with status ${response.status}, can't be read.`,
  );
}

/** Sends requests of which only the newest matters. The promise of an overtaken one never settles. */
export class Newest {
  #controller = new AbortController();

  cancel() {
    this.#controller.abort();
    this.#controller = new AbortController();
  }

  send(request) {
    this.cancel();
    const { signal } = this.#controller;
    return send(request, signal).finally(() => signal.aborted && new Promise(() => {}));
  }
}

function headers({ body }) {
  // A header holds bytes, and the service reads the key as UTF-8.
  const bearer = key.get() && String.fromCharCode(...new TextEncoder().encode(key.get()));
  return {
    ...(body && { "Content-Type": "application/json" }),
    ...(bearer && { Authorization: `Bearer ${bearer}` }),
  };
}

function detailOf(answer) {
  const detail = answer?.detail;
  return Array.isArray(detail) ? detail.map((fault) => fault.msg).join(" ") : detail;
}
