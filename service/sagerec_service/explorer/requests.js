// Every request that the explorer makes, as data: the same object is sent and shown as a curl line.

import { queryString } from "./state.js";

export const status = () => get("status");
export const genres = () => get("genres");
export const attributes = () => get("attributes");
export const map = () => get("map");
export const mapOf = (ids) => post("map", { ids });
export const model = () => get("model");
export const versions = () => get("versions");
export const experiments = () => get("experiments");
export const search = (text, k) => get("items", { q: text || null, k });

export const item = (id) => (fitsPath(id) ? get(`items/${encodeURIComponent(id)}`) : search(id, 1));

/** The item in an answer to `item`. */
export const itemIn = (answer) => (answer.items ? answer.items[0] : answer);

export function similar(state) {
  if (!fitsPath(state.item)) return post("similar", { item_id: state.item, ...options(state) });
  return get(`similar/${encodeURIComponent(state.item)}`, options(state));
}

export function contextQuery(state) {
  return post("context-query", { item_id: state.item, ...mask(state), ...options(state) });
}

export function recommend(state) {
  return post("recommend", { ...likes(state), ...options(state) });
}

export function recommendInContext(state) {
  return post("recommend", { ...likes(state), ...mask(state), ...options(state) });
}

export const forVisitor = (state) => post("recommend", { history: state.history, ...common(state) });
export const buyAgain = (state) =>
  post("recommend", { history: state.history, seen: "only", ...common(state) });
export const trending = (state) => get("trending", common(state));
export const event = (user_id, item_id) => post("events", { events: [{ user_id, item_id }] });

const likes = ({ like, unlike }) => ({ like, unlike: unlike.length ? unlike : null });
const mask = ({ genre, match, strict }) => ({
  genre_mask: genre,
  match: strict === false ? null : match,
  strict,
});
const common = ({ k, filter }) => ({ k, filter, explain: true });
const options = (state) => ({ likeness: state.likeness, diversity: state.diversity, ...common(state) });

// A browser reads these two as folders, however they are escaped.
const fitsPath = (id) => id !== "." && id !== "..";

function get(path, fields = {}) {
  return { method: "GET", path: path + queryString(fields) };
}

function post(path, fields) {
  return { method: "POST", path, body: JSON.stringify(fields, (_, value) => value ?? undefined) };
}
