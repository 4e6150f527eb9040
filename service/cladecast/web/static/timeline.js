// The rank histogram over time: how many reads came, and how far down the tree they were placed.

import { axis, chart } from "cladecast/charts.js";
import { METHOD_NAMES, capitalised, duration } from "cladecast/format.js";
import { card, note } from "cladecast/widgets.js";

// After Paul Tol's "muted" scheme, made for colour-blind readers.
const COLOURS = {
  species: "#0b63a5",
  genus: "#88ccee",
  family: "#44aa99",
  order: "#ddcc77",
  class: "#999933",
  phylum: "#cc6677",
  domain: "#882255",
  above: "#222222",
  unassigned: "#d5dbe1",
};
const LABELS = { above: "No major rank", unassigned: "Unassigned or host" };

// Plotly shows a number as UTC.
function local(time) {
  return time - 60000 * new Date(time).getTimezoneOffset();
}

export function timelineCard({ timeline }) {
  if (!timeline) return card("timeline", "Ranks over time", null, note("No windows of reads have arrived."));
  const { method, start, step, ranks } = timeline;
  const traces = Object.keys(COLOURS).filter((rank) => ranks[rank].some(Boolean)).map((rank) => ({
    type: "bar",
    name: LABELS[rank] ?? capitalised(rank),
    x: ranks[rank].map((_, bar) => local(start) + bar * step),
    y: ranks[rank],
    width: step,
    offset: 0,
    marker: { color: COLOURS[rank], line: { color: "white", width: 0.5 } },
  }));
  const layout = {
    barmode: "stack",
    hovermode: "x unified",
    showlegend: true,
    uirevision: "kept",
    legend: { orientation: "h", traceorder: "normal", y: 1, yanchor: "bottom" },
    xaxis: axis("Time of sequencing", { type: "date" }),
    yaxis: axis(`Reads in ${duration(step)}`),
  };
  return card("timeline", "Ranks over time", note(`By ${METHOD_NAMES[method]}`),
    chart("ranks", "Stacked bars of reads over time, by the rank that they reach.", traces, layout));
}
