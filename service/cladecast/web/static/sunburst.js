// The sample's taxa as rings. Only what is wide enough to see is drawn, so its cost does not grow with the taxa.

import { chart, plain } from "cladecast/charts.js";
import { h } from "cladecast/dom.js";
import { MAJOR_RANKS, percent, plural } from "cladecast/format.js";
import { route, sampleLink } from "cladecast/state.js";
import { card, note } from "cladecast/widgets.js";

// Paul Tol's "light" scheme, made for colour-blind readers and for black labels.
const COLOURS = ["#77aadd", "#ee8866", "#44bb99", "#eedd88", "#ffaabb", "#99ddff", "#bbcc33", "#aaaa00"];
const GREY = "#dde3e9";
const LEAST_SHARE = 0.004;

const colours = new Map();

// A taxon keeps its colour while the counts change.
function colourOf(centre, taxid) {
  if (!colours.has(centre)) colours.set(centre, new Map());
  const given = colours.get(centre);
  if (!given.has(taxid)) given.set(taxid, COLOURS[given.size % COLOURS.length]);
  return given.get(taxid);
}

// The nodes to draw, each with the one that it rests on. Rings are the first major rank that divides the reads,
// and the two lowest ranks that they reach.
function sectors(tree, { direct, total }, focus) {
  const wide = tree.clade(focus).filter((node) => node !== focus && total[node] > LEAST_SHARE * total[focus]);
  const isTip = (node, place) => (wide[place + 1] ?? Infinity) >= tree.ends[node] && direct[node] > 0;
  const widths = MAJOR_RANKS.map((rank) => wide.filter((node) => tree.ranks[node] === rank).length);
  const present = MAJOR_RANKS.filter((_, level) => widths[level] > 0);
  const rings = [MAJOR_RANKS.find((_, level) => widths[level] > 1), ...present.slice(-2)];
  const drawn = new Map([[focus, null]]);
  wide.forEach((node, place) => {
    if (!rings.includes(tree.ranks[node]) && !isTip(node, place)) return;
    drawn.set(node, tree.lineage(node).findLast((above) => drawn.has(above)));
  });
  return drawn;
}

function trace(tree, tally, focus) {
  const drawn = sectors(tree, tally, focus);
  const nodes = [...drawn.keys()].sort((a, b) => tally.total[b] - tally.total[a]);
  // Colour goes to the outer two rings, where the taxa that people know are.
  const parents = new Set(drawn.values());
  const inner = new Set([focus, ...[...parents].map((node) => drawn.get(node))]);
  const colour = (node) => {
    if (inner.has(node)) return node === focus && nodes.length > 1 ? "white" : GREY;
    return colourOf(tree.taxids[focus], tree.taxids[inner.has(drawn.get(node)) ? node : drawn.get(node)]);
  };
  const figures = (node) => `${plural(tally.total[node], "read")}, ${percent(tally.total[node], tally.total[0])} of the assigned`;
  return {
    type: "sunburst",
    ids: nodes.map((node) => `${tree.taxids[node]}`),
    parents: nodes.map((node) => (node === focus ? "" : `${tree.taxids[drawn.get(node)]}`)),
    labels: nodes.map((node) => label(tree, node)),
    values: nodes.map((node) => tally.total[node]),
    hovertext: nodes.map((node) => `${plain(tree.names[node])} (${plain(tree.ranks[node])})<br>${figures(node)}`),
    // A click on the centre zooms out.
    customdata: nodes.map((node) => tree.taxids[node === focus ? tree.trail(focus).at(-2) ?? 0 : node]),
    marker: { colors: nodes.map(colour), line: { color: "white", width: 1 } },
    insidetextfont: { color: "#1c2733" },
    branchvalues: "total",
    hoverinfo: "text",
    leaf: { opacity: 0.75 },
  };
}

// On two lines, a binomial fits a ring.
function label(tree, node) {
  return node === 0 ? "All" : plain(tree.names[node]).replace(" ", "<br>");
}

function zoom({ points }) {
  location.assign(sampleLink(route(), points[0].customdata));
  return false;
}

export function sunburstCard(sample, method, focus) {
  const { tree } = sample;
  const step = (node) => {
    const link = { id: `trail-${tree.taxids[node]}`, href: sampleLink(sample, tree.taxids[node]), "aria-current": node === focus && "true" };
    return h("li", {}, h("a", link, node === 0 ? "All" : tree.names[node]));
  };
  const tally = sample.tallies[method];
  const layout = { margin: { l: 0, r: 0, t: 0, b: 0 }, uniformtext: { minsize: 9, mode: "hide" } };
  const description = "Sunburst of the taxa. The table of taxa has the same counts, and its links zoom.";
  return card("composition", "Composition", note("Click to zoom in; the centre zooms out."),
    h("nav", { "aria-label": "Zoom" }, h("ol", { class: "trail" }, tree.trail(focus).map(step))),
    tally.total[focus] > 0
      ? chart("sunburst", description, [trace(tree, tally, focus)], layout, { plotly_sunburstclick: zoom })
      : note("This method assigns no read here."));
}
