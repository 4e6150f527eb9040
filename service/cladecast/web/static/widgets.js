// Small parts that several views use.

import { h } from "cladecast/dom.js";
import { count, percent, shortRun } from "cladecast/format.js";
import { address, isReport } from "cladecast/source.js";
import { choices, choose } from "cladecast/state.js";

// Each has a sign and a word, so that colour is never the only cue.
const BADGES = {
  detected: "▲ Detected",
  possible: "◆ Possible",
  cleared: "○ Cleared",
  enough: "✓ Enough data",
  more: "↗ More reads would help",
  early: "… Too few reads",
  control: "Negative control",
};
const FATES = { species: "To species", higher: "To a higher rank", unassigned: "Unassigned", host: "Host" };
const FORMATS = { kreport: "Kraken", "krona.txt": "Krona", tsv: "Table", biom: "BIOM", "cami.txt": "CAMI" };

export function badge(kind) {
  return h("span", { class: `badge ${kind}` }, BADGES[kind]);
}

export function runLabel(run) {
  return run !== "" && h("bdi", { class: "run", title: run }, `run ${shortRun(run)}`);
}

export function card(id, title, tools, ...content) {
  const heading = h("div", { class: "heading" }, h("h2", { id: `${id}-title` }, title), h("div", { class: "tools" }, tools));
  return h("section", { id, class: "card", "aria-labelledby": `${id}-title` }, heading, content);
}

export function note(...content) {
  return h("p", { class: "note" }, content);
}

export function searchBox(choice, label) {
  const oninput = (event) => choose({ [choice]: event.target.value });
  return h("input", { id: choice, type: "search", placeholder: label, "aria-label": label, value: choices[choice], oninput });
}

// `options` are pairs of a value and its label.
export function menu(id, label, options, chosen, pick = (value) => choose({ [id]: value })) {
  const items = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("label", {}, `${label} `, h("select", { id, onchange: (event) => pick(event.target.value) }, items));
}

export function table(label, headings, rows) {
  const content = h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows));
  return h("div", { class: "scroller", role: "group", "aria-label": label, tabindex: 0 }, content);
}

// Numbers start with the greatest, and text with A.
export function sortHeading(choice, sort, column, label, numeric = false) {
  const active = sort.column === column;
  const onclick = () => choose({ [choice]: { column, descending: active ? !sort.descending : numeric } });
  const order = active && (sort.descending ? "descending" : "ascending");
  const button = h("button", { id: `${choice}-${column}`, onclick }, label);
  return h("th", { scope: "col", class: numeric ? `number ${column}` : column, "aria-sort": order }, button);
}

export function sorted(rows, { descending }, valueOf) {
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
  return rows.toSorted((a, b) => (descending ? -1 : 1) * compare(valueOf(a), valueOf(b)));
}

export function fateBar({ fates, judged }) {
  const label = Object.keys(FATES).map((fate) => `${FATES[fate]}: ${percent(fates[fate], judged)}`).join(", ");
  const parts = Object.keys(FATES).map((fate) => h("span", { class: `fate ${fate}`, style: { flexGrow: fates[fate] } }));
  return h("span", { class: "fates", role: "img", "aria-label": label, title: label }, parts);
}

export function fateLegend(sample) {
  const figures = (fate) => h("b", {}, ` ${percent(sample.fates[fate], sample.judged)} (${count(sample.fates[fate])})`);
  const item = (fate) => h("li", {}, h("span", { class: `swatch fate ${fate}` }), FATES[fate], sample && figures(fate));
  return h("ul", { class: "legend" }, Object.keys(FATES).filter((fate) => !sample || sample.fates[fate]).map(item));
}

export function downloads(extensions, parameters, ...more) {
  const link = (extension) => h("a", { href: address(`download/${extension}`, parameters), download: true }, FORMATS[extension]);
  return !isReport && h("p", { class: "downloads" }, h("span", {}, "Download"), more, extensions.map(link));
}
