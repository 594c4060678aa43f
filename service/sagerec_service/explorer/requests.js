// Every request that the explorer makes, as data: the same object is sent and shown as a curl line.

import { queryString } from "./state.js";

export const genres = () => get("genres");
export const map = () => get("map");
export const model = () => get("model");
export const versions = () => get("versions");
export const search = (text, k) => get("items", { q: text || null, k });

/** Answers with a list of that one item, or with an empty list. */
export const withId = (id) => post("recommend", { among: [id] });

export function item(id) {
  return fitsPath(id) ? get(`items/${encodeURIComponent(id)}`) : withId(id);
}

/** The item in an answer to `item`. */
export const itemIn = (answer) => (answer.items ? answer.items[0] : answer);

export function similar(state) {
  if (!fitsPath(state.item)) return contextQuery({ ...state, genre: [] });
  return get(`similar/${encodeURIComponent(state.item)}`, options(state));
}

export function contextQuery(state) {
  return post("context-query", { movie_id: state.item, ...mask(state), ...options(state) });
}

export function recommend(state) {
  return post("recommend", { ...basket(state), ...options(state) });
}

export function recommendInContext(state) {
  return post("recommend", { ...basket(state), ...mask(state), ...options(state) });
}

const basket = ({ like, unlike }) => ({ like, unlike: unlike.length ? unlike : null });
const mask = ({ genre, strict }) => ({ genre_mask: genre, strict });
const options = ({ k, likeness, diversity }) => ({ k, likeness, diversity, explain: true });

// A browser reads these two as folders, however they are escaped.
const fitsPath = (id) => id !== "." && id !== "..";

function get(path, fields = {}) {
  return { method: "GET", path: path + queryString(fields) };
}

function post(path, fields) {
  return { method: "POST", path, body: JSON.stringify(fields, (_, value) => value ?? undefined) };
}
