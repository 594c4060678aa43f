// The running experiment, or else the latest one: what its arms are, and which is ahead.

import { html } from "../dom.js";
import { count, moment, percent, sentence } from "../format.js";

export function experimentReport({ experiments }) {
  const newestFirst = experiments.toSorted((a, b) => new Date(b.started) - new Date(a.started));
  const running = newestFirst.filter(({ status }) => status === "running");
  const shown = running.length ? running : newestFirst.slice(0, 1);
  if (shown.length) return shown.map(report);
  const command = html("code", {}, "sagerec experiment start NAME");
  return html("p", { class: "absent" }, "None has run yet. Start an A/B test with ", command, ".");
}

function report(experiment) {
  const { name, status, started, goal, arms, verdict, summary, warnings } = experiment;
  const rates = Object.values(arms).map(({ people, converted }) => converted / (people || 1));
  const meanings = { a: "The service as it is", b: changesIn(experiment) };
  const rows = Object.entries(arms).map(([arm, { people, converted }], place) =>
    html(
      "tr",
      { class: arm === verdict ? "served" : null },
      html("th", { scope: "row" }, `Arm ${arm} `, html("small", {}, meanings[arm])),
      html("td", {}, html("div", { class: "bar", "--value": rates[place] / (Math.max(...rates) || 1) })),
      html(
        "td",
        {},
        `${percent(rates[place])} `,
        html("small", {}, `${count(converted)} of ${count(people)}`),
      ),
    ),
  );
  const converts = goal ? `an event of the type “${goal}”` : "any event that counts as a like";
  return html(
    "figure",
    { class: "figures experiment" },
    html("h3", {}, name, " ", html("span", { class: "status", "data-status": status }, status)),
    html("p", { class: "conclusion" }, summary),
    warnings.map((warning) => html("p", { class: "warning" }, sentence(warning))),
    html(
      "table",
      { class: "bars", "aria-label": "The share of people who converted" },
      html("tbody", {}, rows),
    ),
    html(
      "figcaption",
      {},
      `Started ${moment(started)}. A person converts with ${converts} after their first list.`,
    ),
  );
}

function changesIn({ version, options }) {
  const set = Object.entries(options ?? {}).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return [version && `Version ${version}`, ...set].filter(Boolean).join(", ");
}
