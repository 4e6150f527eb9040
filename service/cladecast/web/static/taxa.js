// The table of a sample's taxa, with the methods side by side.

import { alertBadge } from "cladecast/alerts.js";
import { h } from "cladecast/dom.js";
import { MAJOR_RANKS, METHOD_NAMES, capitalised, count, percent, plural } from "cladecast/format.js";
import { readsButton } from "cladecast/reads.js";
import { choices, choose, route, sampleLink } from "cladecast/state.js";
import { card, menu, note, searchBox, sortHeading, sorted, table } from "cladecast/widgets.js";

const RANK_OPTIONS = [["assigned", "As assigned"], ...MAJOR_RANKS.toReversed().map((rank) => [rank, capitalised(rank)]), ["all", "All"]];
const SPECIES = MAJOR_RANKS.indexOf("species");
const MORE_ROWS = 100;

// An entry has a node and its reads by each method. If it is `alone`, those leave out the node's descendants.
function entries({ tree, tallies }, focus) {
  const search = choices.taxonSearch.trim().toLowerCase();
  const entry = (node, alone = false) =>
    ({ node, alone, reads: Object.values(tallies).map(({ direct, total }) => (alone ? direct : total)[node]) });
  // Neither the zoom nor the rank may hide a taxon from a search.
  if (search) {
    const matches = (node) => tree.names[node].toLowerCase().includes(search) || `${tree.taxids[node]}` === search;
    return tree.clade(0).filter(matches).map((node) => entry(node));
  }
  const nodes = tree.clade(focus);
  if (choices.taxonRank !== "assigned") {
    return nodes.filter((node) => ["all", tree.ranks[node]].includes(choices.taxonRank)).map((node) => entry(node));
  }
  // Each read is in one row. Strains count as their species until the zoom is on it.
  if (tree.levels[focus] === SPECIES) return nodes.map((node) => entry(node, true));
  return nodes.filter((node) => tree.levels[tree.parents[node]] < SPECIES).map((node) => entry(node, tree.levels[node] < SPECIES));
}

function countCell(reads, assigned) {
  return h("td", { class: reads > 0 ? "number" : "number none" },
    h("span", { class: "share", style: { width: `${(100 * reads) / (assigned || 1)}%` } }),
    count(reads),
    h("small", {}, percent(reads, assigned)));
}

function row(sample, method, { node, alone, reads }, alerts) {
  const { tree, tallies } = sample;
  const [taxid, name] = [tree.taxids[node], tree.names[node]];
  return h("tr", { class: `${taxid}` === route().taxon && "chosen" },
    h("th", { scope: "row" },
      h("a", { id: `taxon-${taxid}`, href: sampleLink(sample, taxid), title: `taxid ${taxid}` }, name),
      alertBadge(alerts, taxid)),
    h("td", { class: "rank" }, tree.ranks[node]),
    Object.values(tallies).map(({ total }, column) => countCell(reads[column], total[0])),
    h("td", {}, readsButton(sample, method, { taxid, name, alone })));
}

export function taxaCard(sample, method, focus, alerts) {
  const { tree, tallies } = sample;
  const values = { name: ({ node }) => tree.names[node], rank: ({ node }) => tree.levels[node] };
  Object.keys(tallies).forEach((name, column) => (values[name] = ({ reads }) => reads[column]));
  const sort = choices.taxonSort.column in values ? choices.taxonSort : { column: method, descending: true };
  // Of taxa that tie, those that another method favours come first.
  const most = ({ reads }) => Math.max(...reads);
  const found = entries(sample, focus).filter(most).sort((a, b) => most(b) - most(a));
  const heading = (...column) => sortHeading("taxonSort", sort, ...column);
  const headings = [
    heading("name", "Taxon"),
    heading("rank", "Rank"),
    Object.keys(tallies).map((name) => heading(name, METHOD_NAMES[name], true)),
    h("td"),
  ];
  const rows = sorted(found, sort, values[sort.column]).slice(0, choices.taxonRows).map((entry) => row(sample, method, entry, alerts));
  const counting = found.some((entry) => entry.alone) ? "Each read is in one row" : "Counts include descendants";
  const onclick = () => choose({ taxonRows: choices.taxonRows + MORE_ROWS });
  const tools = [searchBox("taxonSearch", "Find a name or taxid"), menu("taxonRank", "Rank", RANK_OPTIONS, choices.taxonRank)];
  return card("taxa", "Taxa", tools,
    table("Taxa", headings, rows),
    h("div", { class: "footing" },
      note(`${count(rows.length)} of ${plural(found.length, "taxon", "taxa")}. ${counting}; shares are of the assigned reads.`),
      found.length > rows.length && h("button", { id: "more-taxa", onclick }, "Show more")));
}
