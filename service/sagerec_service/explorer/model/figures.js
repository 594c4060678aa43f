// The served list's figures beside its baselines', as bars with their intervals.

import { html, redraw } from "../dom.js";
import { current, go } from "../state.js";
import { capitalised, count } from "../format.js";
import { methodsOf, verdictSentence } from "./methods.js";

const NAMES = { ndcg: "NDCG", mrr: "MRR" };
const MEANINGS = {
  hit_rate: "How often the list holds an item that the person went on to take.",
  recall: "The share of a person's held-out items that the list holds.",
  ndcg: "How many of the items that the person went on to take are listed, counting more near the top.",
  mrr: "One over the rank of the first hit.",
  tail: "The hit rate when the query is a rarely taken item.",
  cold: "The hit rate when nobody had taken the query item.",
  context: "The hit rate through a genre mask.",
  genre_overlap: "How far the listed items' genres agree with the query's.",
  coverage: "The share of the catalogue that appears in any list.",
};

export class FigureChart {
  #methods;
  #names;
  #switch = html("div", { class: "switch", role: "group", "aria-label": "Figure" });
  #meaning = html("p", { class: "meaning" });
  #bars = html("tbody", {});

  constructor(evaluation) {
    const { split, people, k } = evaluation;
    this.#methods = methodsOf(evaluation);
    this.#names = Object.keys(this.#methods[0].figures);
    const method = `Top ${k}, for ${count(people)} people. Measured on ${split}. Whiskers are 95% intervals.`;
    const table = html(
      "table",
      { class: "bars", "aria-label": "The served list beside its baselines" },
      this.#bars,
    );
    const caption = html("figcaption", {}, method);
    const conclusion = html("p", { class: "conclusion" }, verdictSentence(evaluation));
    const parts = [conclusion, this.#switch, this.#meaning, table, caption];
    this.element = html("figure", { class: "figures" }, parts);
    this.show(current());
  }

  show({ figure }) {
    const chosen = this.#names.includes(figure) ? figure : "ndcg";
    const measured = this.#methods.filter(({ figures }) => chosen in figures);
    const scale = Math.max(...measured.map(({ figures }) => figures[chosen].high)) || 1;
    redraw(
      this.#switch,
      this.#names.map((name) => choice(name, name === chosen)),
    );
    this.#meaning.textContent = MEANINGS[chosen] ?? "";
    redraw(
      this.#bars,
      measured.map((method) => bar(method, method.figures[chosen], scale)),
    );
  }
}

function choice(name, isChosen) {
  const label = NAMES[name] ?? capitalised(name.replaceAll("_", " "));
  return html("button", { "aria-pressed": isChosen, onclick: () => go({ figure: name }) }, label);
}

function bar({ name, role, meaning }, { value, low, high }, scale) {
  const interval = `${low.toFixed(3)} to ${high.toFixed(3)}`;
  const lengths = { "--value": value / scale, "--low": low / scale, "--high": high / scale };
  return html(
    "tr",
    { class: role },
    html(
      "th",
      { scope: "row" },
      name,
      " ",
      html("span", { class: "badge" }, role),
      " ",
      html("small", {}, meaning),
    ),
    html(
      "td",
      {},
      html("div", {
        class: "bar whiskers",
        role: "img",
        "aria-label": interval,
        title: interval,
        ...lengths,
      }),
    ),
    html("td", {}, value.toFixed(3)),
  );
}
