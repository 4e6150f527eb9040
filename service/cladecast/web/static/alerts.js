// Watchlist findings, the gravest first.

import { h } from "cladecast/dom.js";
import { count, plural } from "cladecast/format.js";
import { sampleKey, sampleLink, sampleOf } from "cladecast/state.js";
import { badge, card, note, runLabel } from "cladecast/widgets.js";

function item(alert) {
  const sample = sampleOf(alert);
  const link = { id: `alert-${sampleKey(sample)}-${alert.taxid}`, href: sampleLink(sample, alert.taxid) };
  const evidence = [plural(alert.reads, "read"), alert.ambiguous_reads > 0 && ` (${count(alert.ambiguous_reads)} ambiguous)`];
  return h("li", { class: alert.level },
    badge(alert.level),
    h("div", {},
      h("a", link, h("b", {}, alert.name), " in ", h("bdi", {}, alert.sample)),
      runLabel(alert.run),
      h("span", { class: "evidence" }, evidence),
      alert.control && badge("control"),
      alert.control_reads > 0 && h("span", { class: "badge flagged" }, `⚑ ${plural(alert.control_reads, "read")} in the negative controls`),
      note(alert.note)));
}

export function alertsOf(sample, alerts) {
  return alerts.filter((alert) => alert.run === sample.run && alert.sample === sample.name);
}

// Goes beside a taxon's name, so that a merely possible pathogen is never listed as a plain fact.
export function alertBadge(alerts, taxid) {
  const alert = alerts.find((alert) => alert.taxid === taxid);
  return alert && badge(alert.level);
}

export function alertCard(alerts) {
  const raised = alerts.filter((alert) => alert.level !== "cleared");
  const cleared = alerts.filter((alert) => alert.level === "cleared");
  const levels = ["detected", "possible"].map((level) => `${alerts.filter((alert) => alert.level === level).length} ${level}`);
  return card("alerts", "Alerts", note(raised.length > 0 ? levels.join(", ") : "None. Only a taxon on the watchlist can raise one."),
    h("ul", { class: "alerts" }, raised.map(item)),
    cleared.length > 0 && h("details", {},
      h("summary", {}, `${cleared.length} cleared by later reads`),
      h("ul", { class: "alerts" }, cleared.map(item))));
}
