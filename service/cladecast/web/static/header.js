// The bar at the top, and the warning under it: is what I see current?

import { h } from "cladecast/dom.js";
import { dateAndTime, duration, plural } from "cladecast/format.js";
import { isReport } from "cladecast/source.js";
import { route, sampleLink } from "cladecast/state.js";

const QUIET_MS = 120000;

// A kind, a few words for the bar, and maybe a warning. A warning is read aloud when it changes, so it holds no timer.
function condition({ status, failure }) {
  if (failure !== null) {
    const since = status ? ` What you see is from ${dateAndTime(status.now)}.` : "";
    return ["lost", "Connection lost", `The connection to cladecast is lost.${since} Trying again. ${failure}`];
  }
  if (!status) return ["waiting", "Connecting"];
  const { state, trouble, now, last_reads: last } = status;
  if (isReport) return ["ended", `Report of ${dateAndTime(now)}${state === "ended" ? "" : ", before the run's end"}`, trouble];
  if (state === "ended") return ["ended", "The run has ended", trouble];
  if (trouble) return ["quiet", "Needs attention", trouble];
  if (state === "loading") return ["waiting", "Loading", "Earlier results are still loading, so counts and alerts are incomplete."];
  if (last === null) return ["waiting", "Waiting for reads"];
  if (now - last < QUIET_MS) return ["live", `Live · last reads ${duration(now - last)} ago`];
  const causes = "The sequencer may be between files, or the run may have stopped.";
  return ["quiet", `No new reads for ${duration(now - last)}`, `No reads have arrived since ${dateAndTime(last)}. ${causes}`];
}

export function header(data) {
  const [kind, summary] = condition(data);
  const { samples = [], alerts = [] } = data.contents ?? {};
  const here = route();
  const tab = (view, href, label) => h("a", { id: `tab-${view}`, href, "aria-current": here.view === view && "page" }, label);
  const raised = alerts.filter((alert) => alert.level !== "cleared");
  return [
    h("span", { class: "brand" }, "cladecast"),
    h("nav", { "aria-label": "Views" },
      tab("overview", "#", "Overview"),
      samples.length > 0 && tab("sample", sampleLink(here.view === "sample" ? here : samples[0]), "Sample"),
      tab("comparison", "#view=comparison", "Compare")),
    h("span", { id: "status", class: kind }, summary),
    raised.length > 0 && h("a", { id: "alert-count", href: "#", class: `badge ${raised[0].level}` }, plural(raised.length, "alert")),
  ];
}

export function warning(data) {
  const [kind, , text] = condition(data);
  return Boolean(text) && h("p", { class: kind }, text);
}
