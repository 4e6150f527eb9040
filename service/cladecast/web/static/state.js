// What the visitor has chosen. The view, the sample and the zoom are in the address, so Back and bookmarks work.

export const choices = {
  sampleSearch: "",
  sampleSort: { column: "name", descending: false },
  taxonSearch: "",
  taxonRank: "assigned",
  taxonSort: { column: "", descending: true },
  taxonRows: 20,
  method: "best",
  comparedRank: "species",
  comparedSearch: "",
};

export function choose(changes) {
  Object.assign(choices, changes);
  dispatchEvent(new Event("choice"));
}

export function route() {
  return { view: "overview", run: "", name: "", ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
}

export function sampleLink({ run, name }, taxon) {
  return `#${new URLSearchParams({ view: "sample", run, name, ...(taxon && { taxon }) })}`;
}

export function sampleKey({ run, name }) {
  return encodeURIComponent(JSON.stringify([run, name]));
}

export function sampleOf(alert) {
  return { run: alert.run, name: alert.sample };
}
