// One HTML file that needs nothing else. uPlot draws its charts.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { modes } from "../modes.js";
import type { Outcome } from "../simulation.js";
import type { Recording } from "./recorder.js";
import { problemsOf, tableOf } from "./summary.js";

export interface Run {
  outcome: Outcome;
  recording: Recording;
}

interface Chart {
  title: string;
  unit: string;
  series: { label: string; values: (number | null)[] }[];
}

const style = `
body { font: 15px system-ui, sans-serif; margin: 1.5em; color: #222; background: #fff; }
table { border-collapse: collapse; margin: 1em 0; }
th, td { padding: 0.15em 1.5em 0.15em 0; text-align: left; }
thead th { border-bottom: 1px solid #999; }
tbody th { font-weight: normal; color: #555; }
.problem { color: #b00020; }
#charts { display: grid; grid-auto-flow: column; grid-template-rows: repeat(5, auto); grid-auto-columns: minmax(0, 1fr); gap: 0.5em 1em; }
.u-title { font-size: 15px; }
.u-legend { font-size: 12px; }`;

/** Charts in one row share their scale, and all share the time axis and the cursor, so the modes can be compared by eye. */
const script = `
const columns = JSON.parse(document.getElementById("data").textContent);
const colours = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c6d31", "#000000", "#777777"];
const endUs = Math.max(...columns.map(({ timesUs }) => timesUs.at(-1) ?? 1));
const highest = (row) => Math.max(1, ...columns.flatMap(({ charts }) => charts[row].series.flatMap(({ values }) => values)));
const add = (tag) => document.getElementById("charts").appendChild(document.createElement(tag));
const cells = columns.flatMap(({ title, timesUs, charts }) => {
  add("h2").textContent = title;
  return charts.map((chart, row) => ({ chart, row, timesUs, element: add("div") }));
});
for (const { chart, row, timesUs, element } of cells) {
  const size = () => ({ width: element.clientWidth, height: 220 });
  const series = chart.series.map(({ label }, at) => ({ label, stroke: colours[at], width: 1.5, points: { show: timesUs.length < 20 } }));
  const plot = new uPlot({
    ...size(),
    title: chart.title,
    cursor: { sync: { key: "time", scales: ["x", null] } },
    scales: { x: { time: false, range: (_, min, max) => (min <= timesUs[0] && max >= timesUs.at(-1) ? [0, endUs] : [min, max]) }, y: { range: [0, 1.05 * highest(row)] } },
    axes: [{ label: "microseconds", labelSize: 16 }, { label: chart.unit, size: 60, labelSize: 16 }],
    series: [{ label: "microseconds" }, ...series],
  }, [timesUs, ...chart.series.map(({ values }) => values)], element);
  addEventListener("resize", () => plot.setSize(size()));
}`;

const escapeHtml = (text: string) => text.replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
const fromUplot = (name: string) =>
  readFileSync(createRequire(import.meta.url).resolve(`uplot/${name}`), "utf8");

function chartsOf({ queueKiB, totalGbps, pausesPerMs, flows }: Recording): Chart[] {
  const flowSeries = flows.map(({ flow, gbps }) => ({ label: `flow ${flow}`, values: gbps }));
  return [
    { title: "Deepest queue", unit: "KiB", series: [{ label: "queue", values: queueKiB }] },
    { title: "Rates of some flows", unit: "Gb/s", series: flowSeries },
    { title: "Rate of all flows together", unit: "Gb/s", series: [{ label: "rate", values: totalGbps }] },
    { title: "Pauses", unit: "frames a millisecond", series: [{ label: "pauses", values: pausesPerMs }] },
  ];
}

export function renderPage(name: string, runs: readonly Run[]): string {
  const outcomes = runs.map(({ outcome }) => outcome);
  const [head = [], ...rows] = tableOf(outcomes).map((row) => row.map(escapeHtml));
  const cells = (tag: string, texts: string[]) => texts.map((text) => `<${tag}>${text}</${tag}>`).join("");
  const columns = runs.map(({ outcome, recording }) => ({
    title: modes[outcome.mode].title,
    timesUs: recording.timesUs,
    charts: chartsOf(recording),
  }));
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${escapeHtml(name)}, simulated</title>
<link rel="icon" href="data:,">
<style>${fromUplot("dist/uPlot.min.css")}${style}</style>
<h1>${escapeHtml(name)}</h1>
<p>These figures are simulated. Time counts from the start of the first flow, and a rate is that of the payload which
reaches its receiver. Drag across a chart to zoom, double-click to zoom out, and click a name in a legend to hide it.</p>
<table>
<thead><tr>${cells("th", head)}</tr></thead>
<tbody>${rows.map((row) => `<tr>${cells("th", row.slice(0, 1))}${cells("td", row.slice(1))}</tr>`).join("\n")}</tbody>
</table>
${outcomes
  .flatMap(problemsOf)
  .map((text) => `<p class="problem">${escapeHtml(text)}</p>\n`)
  .join("")}<div id="charts"></div>
<script id="data" type="application/json">${JSON.stringify(columns).replaceAll("<", "\\u003c")}</script>
<!-- The next script is uPlot.
${fromUplot("LICENSE")}-->
<script>${fromUplot("dist/uPlot.iife.min.js")}</script>
<script>${script}</script>
</html>
`;
}
