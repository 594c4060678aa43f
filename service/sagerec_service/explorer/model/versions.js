// The store's versions and rejected runs, with what the gate made of each.

import { html } from "../dom.js";
import { count, moment, sentence } from "../format.js";
import { liftOf } from "./methods.js";

const COLUMNS = [
  {
    heading: "Version",
    cell: ({ name, created }) => [html("code", {}, name), html("small", {}, moment(created))],
  },
  {
    heading: "Status",
    cell: ({ status }) => html("span", { class: "status", "data-status": status }, status),
  },
  { heading: "Interactions", numeric: true, cell: ({ data }) => count(data.interactions) },
  { heading: "Hit rate", numeric: true, cell: (record) => hitRate(record)?.toFixed(3) ?? "–" },
  {
    heading: "× popularity",
    numeric: true,
    cell: ({ evaluations: { items } }) => (items && liftOf(items)?.toFixed(2)) ?? "–",
  },
  { heading: "Gate", cell: ({ gate }) => verdict(gate) },
];

/** While the live version can't be opened, the table says so, and marks the one that answers instead. */
export function versionTable(records, { version, live, problem }) {
  const marks = problem && version !== live ? { [live]: "damaged", [version]: "answering" } : {};
  const kind = ({ numeric }) => ({ class: numeric ? "numeric" : null });
  const headings = COLUMNS.map((column) => html("th", { scope: "col", ...kind(column) }, column.heading));
  const cells = (record) =>
    COLUMNS.map((column) =>
      html("td", { "data-heading": column.heading, ...kind(column) }, column.cell(record)),
    );
  const rows = records.map((record) =>
    html("tr", {}, cells({ ...record, status: marks[record.name] ?? record.status })),
  );
  return html("table", {}, html("thead", {}, html("tr", {}, headings)), html("tbody", {}, rows));
}

export function lastRun(run) {
  if (!run) return null;
  const outcome = run.outcome === "failed" ? "failed" : `was ${run.outcome}`;
  const reason = run.reason && ` ${sentence(run.reason)}`;
  const attributes = { class: "last-run", "data-status": run.outcome };
  return html("p", attributes, `The last run ${outcome} on ${moment(run.finished)}.`, reason);
}

function hitRate({ evaluations }) {
  return Object.values(evaluations.items?.methods ?? {})[0]?.hit_rate.value;
}

function verdict({ result, reasons }) {
  const because = reasons.map((reason) => html("small", {}, sentence(reason)));
  return [html("span", { class: "verdict", "data-status": result }, result), because];
}
