// Every sample at a glance.

import { alertBadge, alertCard, alertsOf } from "cladecast/alerts.js";
import { h } from "cladecast/dom.js";
import { count, percent, plural } from "cladecast/format.js";
import { address, ask } from "cladecast/source.js";
import { choices, sampleKey, sampleLink } from "cladecast/state.js";
import { badge, card, downloads, fateBar, fateLegend, note, runLabel, searchBox, sortHeading, sorted, table } from "cladecast/widgets.js";

const SORT_VALUES = {
  name: () => 0, // They come in order of run and name.
  reads: (sample) => sample.reads,
  placed: (sample) => sample.fates.species / (sample.judged || 1),
  richness: (sample) => sample.richness,
  verdict: (sample) => ["early", "more", "enough"].indexOf(sample.verdict.level),
};

function row(sample, alerts) {
  const assigned = sample.fates.species + sample.fates.higher;
  const leading = ({ taxid, name, reads }) =>
    h("li", {}, h("bdi", {}, name), h("b", {}, ` ${percent(reads, assigned)} `), alertBadge(alerts, taxid));
  return h("tr", {},
    h("th", { scope: "row" },
      h("a", { id: `open-${sampleKey(sample)}`, href: sampleLink(sample) }, sample.name),
      alerts.length > 0 && badge(alerts[0].level),
      runLabel(sample.run)),
    h("td", { class: "number reads" }, count(sample.reads)),
    h("td", { class: "placed" }, fateBar(sample)),
    h("td", { class: "number richness" }, count(sample.richness)),
    h("td", { class: "leading" }, h("ul", {}, sample.leading.map(leading))),
    h("td", { class: "verdict", title: !sample.control && sample.verdict.text }, badge(sample.control ? "control" : sample.verdict.level)));
}

function progress(samples) {
  const judged = samples.filter((sample) => !sample.control);
  const enough = judged.filter((sample) => sample.verdict.level === "enough").length;
  const reads = samples.reduce((sum, sample) => sum + sample.reads, 0);
  return `${plural(reads, "read")} in ${plural(samples.length, "sample")}. Enough data in ${enough} of ${judged.length}.`;
}

function sampleCard(samples, alerts) {
  const raised = alerts.filter((alert) => alert.level !== "cleared");
  const [sort, search] = [choices.sampleSort, choices.sampleSearch.trim().toLowerCase()];
  const found = samples.filter(({ run, name }) => `${run} ${name}`.toLowerCase().includes(search));
  const heading = (...column) => sortHeading("sampleSort", sort, ...column);
  const headings = [
    heading("name", "Sample"),
    heading("reads", "Reads", true),
    heading("placed", "Assigned"),
    heading("richness", "Taxa", true),
    h("th", { scope: "col", class: "leading" }, "Most abundant"),
    heading("verdict", "Can I stop?"),
  ];
  const rows = sorted(sort.descending ? found.toReversed() : found, sort, SORT_VALUES[sort.column]);
  const report = h("a", { href: address("download/report.html"), download: true }, "HTML report");
  return card("samples", "Samples", searchBox("sampleSearch", "Find a sample"),
    table("Samples", headings, rows.map((sample) => row(sample, alertsOf(sample, raised)))),
    rows.length === 0 && note("No sample has that name."),
    h("div", { class: "footing" }, fateLegend(), downloads(["tsv", "biom", "cami.txt"], { method: "best" }, report)));
}

export const overview = {
  question: () => ({}),
  load: () => ask("overview"),
  render({ samples }, { alerts }) {
    if (samples.length === 0) return [h("h1", {}, "No reads yet"), note("Samples appear here as their first reads arrive.")];
    return [h("h1", {}, progress(samples)), alertCard(alerts), sampleCard(samples, alerts)];
  },
};
