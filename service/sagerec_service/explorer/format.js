// How names, numbers and times are spelled.

export const count = (number) => number.toLocaleString("en");
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => capitalised(text).replace(/[^.?!]$/, "$&.");

/** The title without its year, or the id where there is no title. */
export function nameOf({ id, title }) {
  return title.replace(/(?<=\S)\s*\([12]\d{3}\)\s*$/, "").trim() || id;
}

export const fullNameOf = ({ id, title }) => title.trim() || id;

export function moment(iso) {
  return new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export const percent = (share, decimals = 1) => `${(100 * share).toFixed(decimals)}%`;

/** "A, B and C", or with "or". */
export function listed(names, word = "and") {
  return new Intl.ListFormat("en-GB", { type: word === "or" ? "disjunction" : "conjunction" }).format(names);
}

export function attributeValue(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  return Array.isArray(value) ? value.join(", ") : String(value);
}
