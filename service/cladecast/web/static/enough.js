// Can I stop the run? The verdict, and the measures that it rests on.

import { axis, chart } from "cladecast/charts.js";
import { h } from "cladecast/dom.js";
import { count, percent } from "cladecast/format.js";
import { badge, card, note } from "cladecast/widgets.js";

function measure(label, value, meaning) {
  return h("div", {}, h("dt", {}, label), h("dd", {}, h("b", {}, value), h("small", {}, meaning)));
}

function measures({ unseen, movement, detection_limit: limit, diversity }) {
  const { richness, chao1, shannon, simpson, evenness } = diversity;
  return h("dl", { class: "measures" },
    measure("From unseen taxa", percent(unseen), "of the next reads, estimated"),
    movement
      ? measure("Profile moved", percent(movement.share), `since ${count(movement.since)} assigned reads`)
      : measure("Profile moved", "–", "needs reads from a later time"),
    measure("Could be missed", `under ${percent(limit)}`.replace("<", ""), "share of the assigned reads"),
    measure("Taxa", count(richness), `Chao1 estimates ${count(chao1)}`),
    measure("Shannon", shannon.toFixed(2), evenness === null ? "a single taxon" : `evenness ${evenness.toFixed(2)}`),
    measure("Simpson", simpson.toFixed(2), "chance that two reads differ"));
}

function curve({ reads, taxa }) {
  const trace = {
    x: reads,
    y: taxa,
    mode: "lines",
    fill: "tozeroy",
    fillcolor: "#0b63a518",
    line: { color: "#0b63a5", width: 2.5 },
    hovertemplate: "%{y:,.1f} taxa in %{x:,} reads<extra></extra>",
  };
  const layout = { xaxis: axis("Assigned reads"), yaxis: axis("Taxa", { rangemode: "tozero" }) };
  return chart("curve", "Accumulation curve: the taxa found as reads are added.", [trace], layout);
}

export function enoughCard({ enough, verdict, control }) {
  return card("enough", "Can I stop the run?", badge(control ? "control" : verdict.level),
    h("p", {}, control ? "A negative control should have few reads, so it has no say in when to stop." : verdict.text),
    enough.diversity ? [curve(enough.curve), measures(enough)] : note("No read is assigned yet."));
}
