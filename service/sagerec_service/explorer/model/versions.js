// The store's versions and rejected runs, with what the gate made of each.

import { html } from "../dom.js";
import { count, moment, sentence } from "../words.js";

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
    heading: "Lift",
    numeric: true,
    cell: ({ models }) => models.items?.evaluation?.lift.value.toFixed(2) ?? "–",
  },
  { heading: "Gate", cell: ({ gate }) => verdict(gate) },
];

export function versionTable(records) {
  const kind = ({ numeric }) => ({ class: numeric ? "numeric" : null });
  const headings = COLUMNS.map((column) => html("th", { scope: "col", ...kind(column) }, column.heading));
  const cells = (record) =>
    COLUMNS.map((column) =>
      html("td", { "data-heading": column.heading, ...kind(column) }, column.cell(record)),
    );
  const rows = records.map((record) => html("tr", {}, cells(record)));
  return html("table", {}, html("thead", {}, html("tr", {}, headings)), html("tbody", {}, rows));
}

export function lastRun(run) {
  return run ? `Last run: ${run.outcome}, ${moment(run.finished)}` : "";
}

function hitRate({ models }) {
  return Object.values(models.items?.evaluation?.methods ?? {})[0]?.hit_rate.value;
}

function verdict({ result, reasons }) {
  const because = reasons.map((reason) => html("small", {}, sentence(reason)));
  return [html("span", { class: "verdict", "data-status": result }, result), because];
}
