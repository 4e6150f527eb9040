// Numbers, times and names as people read them.

export const METHOD_NAMES = { posterior: "Posterior", mtr: "MTR", tango: "TANGO", lca: "LCA", best: "Best available" };
export const MAJOR_RANKS = ["domain", "phylum", "class", "order", "family", "genus", "species"];

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const day = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

export const count = whole.format;
export const dateAndTime = day.format;

export function plural(number, one, many = `${one}s`) {
  return `${count(number)} ${number === 1 ? one : many}`;
}

// Never rounds a few reads down to none, or most of them up to all.
export function percent(part, total = 1) {
  const value = total ? (100 * part) / total : 0;
  if (value === 0 || value === 100) return `${value}%`;
  if (value < 0.01) return "<0.01%";
  return value > 99.9 ? ">99.9%" : `${value.toFixed(value < 1 ? 2 : 1)}%`;
}

export function duration(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} days`;
}

// A sequencer's run id is long, and its start is enough to tell runs apart.
export function shortRun(run) {
  return /^[0-9a-f-]{32,}$/.test(run) ? run.slice(0, 8) : run;
}

export function capitalised(word) {
  return word[0].toUpperCase() + word.slice(1);
}
