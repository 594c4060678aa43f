// The training curve. Positions are percentages, so the charts fit any width and their text keeps its size.

import { html, svg } from "../dom.js";
import { count } from "../format.js";

const SERIES = { loss: "Training loss", validation: "Validation score" };
const GRID_STEPS = 3;

export function curves(curve) {
  const charts = Object.entries(SERIES).map(([series, heading]) => {
    const points = curve
      .map((point) => ({ step: point.step, value: point[series] }))
      .filter(({ value }) => value !== null);
    return points.length > 0 && chart(series, heading, points);
  });
  return html("div", { class: "curves" }, charts);
}

function chart(series, heading, points) {
  const [first, last] = [points[0], points.at(-1)];
  const { ticks, decimals } = gridFor(points.map(({ value }) => value));
  const x = (step) => `${(100 * step) / last.step}%`;
  const y = (value) => `${(100 * (ticks.at(-1) - value)) / (ticks.at(-1) - ticks[0])}%`;
  const grid = ticks.flatMap((tick) => [
    svg("line", { class: "grid", x2: "100%", y1: y(tick), y2: y(tick) }),
    svg("text", { class: "end", x: -8, y: y(tick), dy: 4 }, tick.toFixed(decimals)),
  ]);
  const steps = [
    svg("text", { y: "100%", dy: 18 }, "0"),
    svg("text", { class: "end", x: "100%", y: "100%", dy: 18 }, `step ${count(last.step)}`),
  ];
  const lines = points.slice(1).map((to, place) => {
    const from = points[place];
    return svg("line", { x1: x(from.step), y1: y(from.value), x2: x(to.step), y2: y(to.value) });
  });
  const dots = points.map((point) =>
    svg("circle", { cx: x(point.step), cy: y(point.value), r: 3 }, svg("title", {}, spelled(point))),
  );
  const summary = `${heading}, from ${spelled(first)} to ${spelled(last)}`;
  const plot = svg("svg", { role: "img", "aria-label": summary }, grid, steps, lines, dots);
  return html("figure", { class: `curve ${series}` }, html("figcaption", {}, heading), html("div", {}, plot));
}

const spelled = ({ step, value }) => `${value.toFixed(3)} at step ${count(step)}`;

/** Round values that enclose the data, a step of 1, 2 or 5 times a power of ten apart. */
function gridFor(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const rough = (high - low || Math.abs(high) || 1) / GRID_STEPS;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  const length = Math.max(2, Math.ceil(high / step) - first + 1);
  const ticks = Array.from({ length }, (_, place) => (first + place) * step);
  return { ticks, decimals: Math.max(0, -Math.floor(Math.log10(step))) };
}
