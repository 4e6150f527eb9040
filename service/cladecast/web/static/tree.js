// The taxa seen so far. Nodes are in preorder, so a clade is a range and the root is node 0.

import { MAJOR_RANKS } from "cladecast/format.js";

const RANK_ALIASES = new Map([["superkingdom", "domain"], ["acellular root", "domain"]]);

export class Tree {
  constructor({ version, taxids, parents, ranks, rank_names, names }) {
    Object.assign(this, { version, taxids, parents, names });
    this.ranks = ranks.map((code) => RANK_ALIASES.get(rank_names[code]) ?? rank_names[code]);
    this.nodes = new Map(taxids.map((taxid, node) => [taxid, node]));
    this.ends = taxids.map((_, node) => node + 1);
    for (let node = taxids.length - 1; node > 0; node--) {
      this.ends[parents[node]] = Math.max(this.ends[parents[node]], this.ends[node]);
    }
    // The position in MAJOR_RANKS of the lowest one at or above each node.
    this.levels = [];
    this.ranks.forEach((rank, node) => {
      this.levels[node] = Math.max(MAJOR_RANKS.indexOf(rank), node ? this.levels[parents[node]] : -1);
    });
  }

  clade(node) {
    return Array.from({ length: this.ends[node] - node }, (_, step) => node + step);
  }

  lineage(node) {
    return node === 0 ? [0] : [...this.lineage(this.parents[node]), node];
  }

  // The lineage's major ranks, from the root to the node itself.
  trail(node) {
    return this.lineage(node).filter((step) => step === 0 || step === node || MAJOR_RANKS.includes(this.ranks[step]));
  }

  // Each node's own reads, and those of its whole clade.
  tally({ taxids, reads }) {
    const direct = new Float64Array(this.taxids.length);
    taxids.forEach((taxid, row) => {
      if (taxid !== 0) direct[this.nodes.get(taxid)] = reads[row];
    });
    const total = direct.slice();
    for (let node = total.length - 1; node > 0; node--) total[this.parents[node]] += total[node];
    return { direct, total };
  }
}
