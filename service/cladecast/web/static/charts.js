// The one place that calls Plotly.

import { h } from "cladecast/dom.js";

const CONFIG = { displayModeBar: false, responsive: true, showTips: false };
const LAYOUT = {
  font: { family: "system-ui, sans-serif", size: 12, color: "#1c2733" },
  paper_bgcolor: "transparent",
  plot_bgcolor: "transparent",
  margin: { l: 52, r: 12, t: 8, b: 44 },
  hoverlabel: { bgcolor: "white", bordercolor: "#5a6775", font: { color: "#1c2733" } },
};

// The bundle is large, so the rest of the page does not wait for it.
const loaded = new Promise((resolve) => {
  if (window.Plotly) resolve();
  else document.getElementById("plotly").addEventListener("load", resolve);
});

export function axis(title, more) {
  return { title: { text: title }, gridcolor: "#e6eaee", zeroline: false, fixedrange: true, automargin: true, ...more };
}

// Plotly reads tags in its labels.
export function plain(name) {
  return name.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

// `events` are Plotly's; they are attached once.
export function chart(id, label, traces, layout, events = {}) {
  async function draw(element) {
    await loaded;
    const figure = JSON.stringify([traces, layout]);
    if (element.figure === figure || !element.isConnected) return;
    const isNew = !element.figure;
    element.figure = figure;
    await Plotly.react(element, traces, { ...structuredClone(LAYOUT), ...layout }, CONFIG);
    if (isNew) for (const [name, handler] of Object.entries(events)) element.on(name, handler);
  }
  return h("div", { id, class: "chart", role: "img", "aria-label": label, draw });
}

// Plotly's resize listener would keep a chart in memory after its view has gone.
export function releaseCharts(charts) {
  for (const element of charts) if (!element.isConnected && element.figure) Plotly.purge(element);
}
