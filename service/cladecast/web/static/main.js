// Keeps the page current: asks for the status each second, and for a view's data only when it may have changed.

import { releaseCharts } from "cladecast/charts.js";
import { comparison } from "cladecast/comparison.js";
import { patch } from "cladecast/dom.js";
import { header, warning } from "cladecast/header.js";
import { overview } from "cladecast/overview.js";
import { sample } from "cladecast/sample.js";
import { ask, isReport } from "cladecast/source.js";
import { route } from "cladecast/state.js";

const VIEWS = new Map(Object.entries({ overview, sample, comparison }));
const PAUSE_MS = 1000;

const data = { status: null, failure: null, contents: null };
const shown = { view: null, question: null, revision: null, answer: null };
let latestRefresh = 0;

function wanted() {
  const view = VIEWS.get(route().view) ?? overview;
  const parameters = view.question(route());
  return { view, parameters, question: JSON.stringify([route().view, parameters]) };
}

function renderFrame() {
  patch(document.getElementById("header"), header(data));
  patch(document.getElementById("warning"), warning(data));
  const raised = data.contents?.alerts.filter((alert) => alert.level !== "cleared").length;
  document.title = raised ? `(${raised}) cladecast` : "cladecast";
}

function renderView(view) {
  const main = document.getElementById("view");
  const charts = [...main.querySelectorAll(".chart")];
  if (shown.view && shown.view !== view) {
    main.replaceChildren();
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  shown.view = view;
  patch(main, view.render(shown.answer, data.contents));
  releaseCharts(charts);
}

async function refresh() {
  const turn = ++latestRefresh;
  const { view, parameters, question } = wanted();
  try {
    const status = await ask("status");
    const revision = JSON.stringify([status.instance, status.revision]);
    const isStale = shown.question !== question || shown.revision !== revision;
    const [contents, answer] = isStale ? await Promise.all([ask("contents"), view.load(parameters, status.instance)]) : [];
    if (turn !== latestRefresh || question !== wanted().question) return;
    Object.assign(data, { status, failure: null });
    if (isStale) {
      data.contents = contents;
      Object.assign(shown, { question, revision, answer });
      renderView(view);
    }
  } catch (error) {
    // The server's own errors say what is wrong; a browser's "Failed to fetch" adds nothing.
    data.failure = error.name === "Error" ? error.message : "";
    console.warn(error);
  }
  renderFrame();
}

// Sorting, searching and zooming need no server, so they go on working when the connection is lost.
function follow() {
  const { view, question } = wanted();
  if (question !== shown.question) return refresh();
  renderView(view);
  renderFrame();
}

async function keepCurrent() {
  const began = performance.now();
  await refresh();
  // A busy machine is asked less often: its cores are for the reads.
  if (!isReport) setTimeout(keepCurrent, Math.min(3 * PAUSE_MS, Math.max(PAUSE_MS, 3 * (performance.now() - began))));
}

addEventListener("hashchange", follow);
addEventListener("choice", follow);
keepCurrent();
