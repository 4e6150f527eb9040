// The reads behind a taxon, in a dialog.

import { h, patch } from "cladecast/dom.js";
import { METHOD_NAMES, plural } from "cladecast/format.js";
import { ask, isReport } from "cladecast/source.js";
import { menu, note, table } from "cladecast/widgets.js";

const dialog = document.getElementById("reads");

let search = new AbortController();
dialog.addEventListener("close", () => dialog.open || search.abort());

function listing({ reads, complete }, total) {
  const row = ({ read, name, reason, hits, confidence }) => h("tr", {},
    h("td", { class: "read" }, read),
    h("td", {}, name, reason !== "" && h("small", {}, ` ${reason}`)),
    h("td", { class: "number" }, hits),
    h("td", { class: "number" }, confidence?.toFixed(3)));
  const heading = (label, kind) => h("th", { scope: "col", class: kind }, label);
  const headings = [heading("Read"), heading("Assigned to"), heading("Taxa hit", "number"), heading("Confidence", "number")];
  return [
    note(`${plural(reads.length, "read")} shown`, total > reads.length && `, of ${plural(total, "read")}`, ". ",
      !complete && "The search ran out of time before it reached the oldest reads."),
    reads.length > 0 && table("Reads", headings, reads.map(row)),
  ];
}

async function show(sample, method, taxon) {
  const { taxid, name, alone } = taxon;
  search.abort();
  const { signal } = (search = new AbortController());
  const methods = Object.keys(sample.tallies).map((other) => [other, METHOD_NAMES[other]]);
  const top = () => h("div", { class: "heading" },
    h("h2", { id: "reads-title" }, h("bdi", {}, name), " in ", h("bdi", {}, sample.name)),
    h("div", { class: "tools" },
      menu("reads-method", "Method", methods, method, (other) => show(sample, other, taxon)),
      h("button", { id: "close-reads", autofocus: true, onclick: () => dialog.close() }, "Close")));
  patch(dialog, top(), note("Searching…"));
  if (!dialog.open) dialog.showModal();
  const total = taxid === 0 ? sample.fates.unassigned : sample.tallies[method][alone ? "direct" : "total"][sample.tree.nodes.get(taxid)];
  try {
    const found = await ask("reads", { run: sample.run, name: sample.name, method, taxid, ...(alone && { alone }) }, signal);
    patch(dialog, top(), found ? listing(found, total) : note("The sample was deleted."));
  } catch (error) {
    if (!signal.aborted) patch(dialog, top(), note(`The reads cannot be listed. ${error.message}`));
  }
}

// A taxon that is `alone` comes without its descendants' reads.
export function readsButton(sample, method, taxon) {
  const onclick = () => show(sample, method, taxon);
  return !isReport && h("button", { id: `reads-${taxon.taxid}`, class: "quiet", "aria-label": `Reads of ${taxon.name}`, onclick }, "Reads");
}
