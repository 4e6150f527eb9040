// One sample: what is in it, and how far that can be trusted.

import { alertCard, alertsOf } from "cladecast/alerts.js";
import { h } from "cladecast/dom.js";
import { enoughCard } from "cladecast/enough.js";
import { METHOD_NAMES, count, dateAndTime, plural, shortRun } from "cladecast/format.js";
import { readsButton } from "cladecast/reads.js";
import { ask } from "cladecast/source.js";
import { choices, route, sampleLink } from "cladecast/state.js";
import { sunburstCard } from "cladecast/sunburst.js";
import { taxaCard } from "cladecast/taxa.js";
import { timelineCard } from "cladecast/timeline.js";
import { Tree } from "cladecast/tree.js";
import { badge, downloads, fateBar, fateLegend, menu, note, runLabel } from "cladecast/widgets.js";

const REASONS = { "no-hits": "without hits", "unknown-references": "with unknown references only", filtered: "filtered out" };

let known = { instance: null, tree: null };

async function load(question, instance) {
  const sample = await ask("sample", question);
  if (sample === null) return null;
  if (known.instance !== instance || known.tree?.version !== sample.taxa_version) {
    known = { instance, tree: new Tree(await ask("taxa")) };
  }
  const { tree } = known;
  const tallies = Object.entries(sample.counts).map(([method, counts]) => [method, tree.tally(counts)]);
  return { ...sample, tree, tallies: Object.fromEntries(tallies) };
}

function title(sample, samples, method) {
  const label = ({ run, name }) => (samples.every((other) => other.run === run) ? name : `${name} (${shortRun(run)})`);
  const open = (link) => location.assign(link);
  return h("div", { class: "heading" },
    h("h1", {}, h("bdi", {}, sample.name), runLabel(sample.run), badge(sample.control ? "control" : sample.verdict.level)),
    h("div", { class: "tools" },
      menu("sample", "Sample", samples.map((other) => [sampleLink(other), label(other)]), sampleLink(sample), open),
      menu("method", "Method", Object.keys(sample.tallies).map((name) => [name, METHOD_NAMES[name]]), method)));
}

function fates(sample, method) {
  const reasons = Object.keys(REASONS).filter((reason) => sample.reasons[reason]);
  const lagging = sample.judged < sample.reads ? ` on the first ${count(sample.judged)}` : "";
  const latest = sample.last_reads ? `, last received ${dateAndTime(sample.last_reads)}` : "";
  return h("section", { id: "fates", class: "card", "aria-label": "Reads" },
    h("div", { class: "footing" },
      h("p", {}, h("b", {}, plural(sample.reads, "read")), `${latest} · ${METHOD_NAMES[sample.method]}${lagging}`),
      fateLegend(sample)),
    fateBar(sample),
    h("div", { class: "footing" },
      note(
        reasons.length > 0 && `Unassigned: ${reasons.map((reason) => `${count(sample.reasons[reason])} ${REASONS[reason]}`).join(", ")}. `,
        sample.fates.unassigned > 0 && readsButton(sample, method, { taxid: 0, name: "Unassigned" })),
      downloads(["kreport", "krona.txt", "tsv", "biom", "cami.txt"], { run: sample.run, name: sample.name, method })));
}

function render(sample, { samples, alerts }) {
  if (!sample?.method) return [h("h1", {}, "No results for this sample"), note("It has no reads yet, or it was deleted.")];
  const method = choices.method in sample.tallies ? choices.method : sample.method;
  const own = alertsOf(sample, alerts);
  const chosen = sample.tree.nodes.get(Number(route().taxon)) ?? 0;
  // A taxon with nothing below it is shown among its relatives.
  const divides = Object.values(sample.tallies).some(({ direct, total }) => total[chosen] > direct[chosen]);
  const focus = divides ? chosen : sample.tree.trail(chosen).at(-2) ?? 0;
  return [
    title(sample, samples, method),
    h("div", {}, own.length > 0 && alertCard(own)),
    fates(sample, method),
    h("div", { class: "pair" }, sunburstCard(sample, method, focus), taxaCard(sample, method, focus, own)),
    h("div", { class: "pair" }, timelineCard(sample), enoughCard(sample)),
  ];
}

export const sample = { question: ({ run, name }) => ({ run, name }), load, render };
