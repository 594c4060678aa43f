// The groups of signals that the ranker relies on most.

import { html } from "../dom.js";
import { percent } from "../format.js";

const MAX_SIGNALS = 8;
const LEAST_SHARE = 0.005;
const GRAPH_MODEL = "The graph model's embeddings";
const MEANINGS = {
  trend: "What is being taken now",
  repeats: "What this person took before",
  pairs: "What others took with the same items",
  next: "What others took next",
  "live-pairs": "Pairs counted since training",
  orders: "What is bought in one order",
  ease: "A linear model of the whole history",
  knn: "Items that have the same audience",
  multisage: GRAPH_MODEL,
  pinsage: GRAPH_MODEL,
};

/** Null where none counts, as without a ranker. */
export function signalChart(signals) {
  const largest = Object.entries(signals)
    .filter(([, share]) => share >= LEAST_SHARE)
    .slice(0, MAX_SIGNALS);
  if (!largest.length) return null;
  const scale = Math.max(...largest.map(([, share]) => share));
  const rows = largest.map(([name, share]) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, name, " ", html("small", {}, MEANINGS[name])),
      html("td", {}, html("div", { class: "bar", "--value": share / scale })),
      html("td", {}, percent(share, 0)),
    ),
  );
  const heading = "The signals that count most";
  return html(
    "figure",
    { class: "figures signals" },
    html("h3", {}, heading),
    html("table", { class: "bars", "aria-label": heading }, html("tbody", {}, rows)),
    html("figcaption", {}, "The share of NDCG that is lost when the ranker goes without each signal."),
  );
}
