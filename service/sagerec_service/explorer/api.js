// Sends requests to the service, and turns every failure into one kind of error.

import { remembered } from "./storage.js";

// Taken from this file's own address, so that a proxy may put the service under any prefix.
const ROOT = new URL("../", import.meta.url);
const PATIENCE_MS = 30_000;

export const key = remembered("sessionStorage", "key");

/** `status` is 0 where no answer came. `option` names what a 422 refused. */
export class ApiError extends Error {
  constructor(status, message, option) {
    super(message);
    Object.assign(this, { status, option });
  }

  /** Whether the same request might succeed later. */
  get mayPass() {
    return this.status < 400 || this.status === 401 || this.status >= 429;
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
  const foreign = `The answer has status ${response.status} and is not sagerec's, so a proxy may have sent it.`;
  throw new ApiError(response.status, detailOf(answer) ?? foreign, answer?.detail?.[0]?.loc?.at(-1));
}

/** Sends requests of which only the newest matters. The promise of an overtaken one never settles. */
export class Newest {
  isWaiting = false;
  #controller = new AbortController();

  cancel() {
    this.isWaiting = false;
    this.#controller.abort();
    this.#controller = new AbortController();
  }

  send(request) {
    this.cancel();
    const { signal } = this.#controller;
    this.isWaiting = true;
    return send(request, signal).finally(() => {
      if (signal.aborted) return new Promise(() => {});
      this.isWaiting = false;
    });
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
