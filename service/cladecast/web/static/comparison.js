// Taxa by samples, as a table that is shaded by share.

import { alertBadge, alertsOf } from "cladecast/alerts.js";
import { h } from "cladecast/dom.js";
import { MAJOR_RANKS, METHOD_NAMES, capitalised, count, percent, plural } from "cladecast/format.js";
import { ask, isReport } from "cladecast/source.js";
import { choices, sampleKey, sampleLink } from "cladecast/state.js";
import { card, downloads, menu, note, runLabel, searchBox, table } from "cladecast/widgets.js";

function heading(sample, severalRuns) {
  return h("th", { scope: "col" },
    h("a", { id: `open-${sampleKey(sample)}`, href: sampleLink(sample) }, sample.name),
    severalRuns && h("small", {}, runLabel(sample.run)),
    h("small", {}, plural(sample.assigned, "read")),
    h("small", {}, METHOD_NAMES[sample.method]),
    sample.control && h("small", { class: "flag" }, "negative control"));
}

function cell(reads, sample, alert) {
  if (reads === 0) return h("td", { class: "none" }, "·");
  // One hue in five steps, a step for each power of ten.
  const shade = Math.max(0, Math.min(4, Math.floor(Math.log10(reads / sample.assigned)) + 5));
  return h("td", { class: `shade-${shade}` }, percent(reads, sample.assigned), h("small", {}, count(reads)), alert);
}

function render({ samples, taxa, found, methods }, { alerts }) {
  const severalRuns = samples.some((sample) => sample.run !== samples[0].run);
  const own = samples.map((sample) => alertsOf(sample, alerts));
  const row = ({ taxid, name, reads }) => h("tr", {},
    h("th", { scope: "row" }, name),
    samples.map((sample, column) => cell(reads[column], sample, alertBadge(own[column], taxid))));
  const offered = [...new Set(["best", ...methods, choices.method])];
  const tools = [
    !isReport && searchBox("comparedSearch", "Find a name or taxid"),
    menu("comparedRank", "Rank", MAJOR_RANKS.toReversed().map((rank) => [rank, capitalised(rank)]), choices.comparedRank),
    menu("method", "Method", offered.map((method) => [method, METHOD_NAMES[method]]), choices.method),
  ];
  const headings = [h("th", { scope: "col" }, "Taxon"), samples.map((sample) => heading(sample, severalRuns))];
  const extent = `${count(taxa.length)} of ${plural(found, "taxon", "taxa")}, by their greatest share in any sample.`;
  return [
    h("h1", {}, "Compare samples"),
    card("comparison", "Share of the assigned reads", tools,
      taxa.length > 0 ? table("Taxa by samples", headings, taxa.map(row)) : note("No taxon of this rank matches. Try another rank."),
      h("div", { class: "footing" }, note(extent), samples.length > 0 && downloads(["tsv", "biom", "cami.txt"], { method: choices.method }))),
  ];
}

export const comparison = {
  question: () => ({ method: choices.method, rank: choices.comparedRank, search: choices.comparedSearch }),
  load: (question) => ask("comparison", question),
  render,
};
