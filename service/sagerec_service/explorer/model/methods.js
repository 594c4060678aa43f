// What the methods of an evaluation are, and how the served list does against them.

import { listed } from "../format.js";

const VARIANT = "without the ranker";
const MEANINGS = {
  [VARIANT]: "The graph model alone",
  popularity: "The most taken items of all time, the same for everyone",
  trend: "What was being taken at that moment, the same for everyone",
  "own items": "What this person had taken before",
  "pair counts": "What other people took with the same items",
  "window counts": "What other people took just before or after it",
  "item kNN": "Items that have the same audience",
  EASE: "A linear model of the whole history",
};

/** The first method is what the service answers. Its variants have its name, a comma and their option. */
export function methodsOf({ methods }) {
  const [served] = Object.keys(methods);
  return Object.entries(methods).map(([name, figures]) => {
    if (name === served)
      return { name, figures, role: "served", meaning: "What the service answers by default" };
    const option = name.startsWith(`${served}, `) && name.slice(served.length + 2);
    const role = option || name === VARIANT ? "variant" : "baseline";
    return { name, figures, role, meaning: option ? `The same, with ${option}` : MEANINGS[name] };
  });
}

/** The served list's hit rate over popularity's, as the bars give it. */
export function liftOf({ methods }) {
  const [served, popular] = [Object.values(methods)[0], methods.popularity].map((m) => m?.hit_rate?.value);
  return popular ? served / popular : null;
}

export function verdictSentence(evaluation) {
  const [served, ...others] = methodsOf(evaluation);
  const baselines = others.filter(({ role }) => role === "baseline");
  const byVerdict = Object.groupBy(
    baselines,
    (other) => evaluation.verdicts[other.name] ?? compare(served, other),
  );
  const phrases = { wins: "clearly beats", ties: "ties with", loses: "clearly loses to" };
  const parts = Object.entries(phrases)
    .filter(([verdict]) => byVerdict[verdict])
    .map(([verdict, phrase]) => `${phrase} ${listed(byVerdict[verdict].map(({ name }) => name))}`);
  return parts.map((part, place) => `${place ? "It" : "By NDCG, the served list"} ${part}.`).join(" ");
}

/** Where training recorded no verdict, only intervals that don't overlap make a clear difference. */
function compare(served, other) {
  const [ours, theirs] = [served.figures.ndcg, other.figures.ndcg];
  if (ours.low > theirs.high) return "wins";
  return ours.high < theirs.low ? "loses" : "ties";
}
