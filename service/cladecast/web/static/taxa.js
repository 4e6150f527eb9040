// The table of a sample's taxa, with the methods side by side.

import { alertBadge } from "cladecast/alerts.js";
import { h } from "cladecast/dom.js";
import { MAJOR_RANKS, METHOD_NAMES, capitalised, count, percent, plural } from "cladecast/format.js";
import { readsButton } from "cladecast/reads.js";
import { choices, choose, route, sampleLink } from "cladecast/state.js";
import { card, menu, note, searchBox, sortHeading, sorted, table } from "cladecast/widgets.js";

const RANK_OPTIONS = [["lowest", "Lowest"], ...MAJOR_RANKS.toReversed().map((rank) => [rank, capitalised(rank)]), ["all", "All"]];
const SPECIES = MAJOR_RANKS.indexOf("species");
const MORE_ROWS = 100;

// A search looks at every rank of the whole sample, so that neither the zoom nor the rank can hide a taxon from it.
function listed({ tree, tallies }, method, focus) {
  const search = choices.taxonSearch.trim().toLowerCase();
  const { direct, total } = tallies[method];
  const isLowest = (node) => tree.ranks[node] === "species"
    || (direct[node] > 0 && direct[node] === total[node] && (tree.levels[node] < SPECIES || tree.levels[focus] === SPECIES));
  const matches = (node) => {
    if (search) return tree.names[node].toLowerCase().includes(search) || `${tree.taxids[node]}` === search;
    return choices.taxonRank === "lowest" ? isLowest(node) : ["all", tree.ranks[node]].includes(choices.taxonRank);
  };
  const totals = Object.values(tallies).map((tally) => tally.total);
  return tree.clade(search ? 0 : focus).filter((node) => totals.some((reads) => reads[node] > 0) && matches(node));
}

function countCell({ total }, node) {
  return h("td", { class: total[node] > 0 ? "number" : "number none" },
    h("span", { class: "share", style: { width: `${(100 * total[node]) / (total[0] || 1)}%` } }),
    count(total[node]),
    h("small", {}, percent(total[node], total[0])));
}

function row(sample, method, node, alerts) {
  const { tree, tallies } = sample;
  const [taxid, name] = [tree.taxids[node], tree.names[node]];
  return h("tr", { class: `${taxid}` === route().taxon && "chosen" },
    h("th", { scope: "row" },
      h("a", { id: `taxon-${taxid}`, href: sampleLink(sample, taxid), title: `taxid ${taxid}` }, name),
      alertBadge(alerts, taxid)),
    h("td", { class: "rank" }, tree.ranks[node]),
    Object.values(tallies).map((tally) => countCell(tally, node)),
    h("td", {}, readsButton(sample, method, taxid, name)));
}

export function taxaCard(sample, method, focus, alerts) {
  const { tree, tallies } = sample;
  const values = { name: tree.names, rank: tree.levels };
  for (const [name, tally] of Object.entries(tallies)) values[name] = tally.total;
  const sort = choices.taxonSort.column in values ? choices.taxonSort : { column: method, descending: true };
  const nodes = sorted(listed(sample, method, focus), sort, (node) => values[sort.column][node]);
  const heading = (...column) => sortHeading("taxonSort", sort, ...column);
  const headings = [
    heading("name", "Taxon"),
    heading("rank", "Rank"),
    Object.keys(tallies).map((name) => heading(name, METHOD_NAMES[name], true)),
    h("td"),
  ];
  const rows = nodes.slice(0, choices.taxonRows).map((node) => row(sample, method, node, alerts));
  const onclick = () => choose({ taxonRows: choices.taxonRows + MORE_ROWS });
  const tools = [searchBox("taxonSearch", "Find a name or taxid"), menu("taxonRank", "Rank", RANK_OPTIONS, choices.taxonRank)];
  return card("taxa", "Taxa", tools,
    table("Taxa", headings, rows),
    h("div", { class: "footing" },
      note(`${count(rows.length)} of ${plural(nodes.length, "taxon", "taxa")}. Counts include descendants; shares are of the assigned reads.`),
      nodes.length > rows.length && h("button", { id: "more-taxa", onclick }, "Show more")));
}
