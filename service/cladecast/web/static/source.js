// Where the data comes from: the server, or the answers that a report holds.

const PATIENCE_MS = 15000;

const embedded = document.getElementById("answers");
const answers = new Map(JSON.parse(embedded?.textContent ?? "[]").map(([key, view]) => [JSON.stringify(key), view]));

export const isReport = embedded !== null;

export function address(path, parameters) {
  // A request may not repeat a password that the page's own address holds.
  return `${new URL(path, location.origin + location.pathname)}?${new URLSearchParams(parameters)}`;
}

// Null if there is no such thing, as for a sample that was deleted.
export async function ask(view, parameters = {}, signal = AbortSignal.timeout(PATIENCE_MS)) {
  if (isReport) return answers.get(JSON.stringify([view, ...Object.values(parameters)])) ?? null;
  const response = await fetch(address(`api/${view}`, parameters), { signal });
  if (response.status === 404) return null;
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
