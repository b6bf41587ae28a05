// The dialog in which a user makes a chart of any metric.
import { byId } from "./dom.js";

export const FIELDS = {
    mean: "Mean",
    p50: "Median",
    p75: "75th percentile",
    p95: "95th percentile",
    p99: "99th percentile",
    p999: "99.9th percentile",
    p9999: "99.99th percentile",
    max: "Maximum",
    rate: "Count per second",
};

function listMetrics(definitions) {
    const words = byId("metric-filter").value.toLowerCase().split(" ");
    const matching = [...definitions.values()].filter(({ name, description }) =>
        words.every((word) => `${name} ${description}`.toLowerCase().includes(word)),
    );
    byId("metric").replaceChildren(...matching.map(({ name }) => new Option(name)));
    byId("metric").selectedIndex = 0;
    describeMetric(definitions.get(byId("metric").value));
}

function describeMetric(metric) {
    byId("picker-add").disabled = !metric;
    byId("metric-help").textContent = metric?.description ?? "No metric matches.";
    if (!metric) return;
    const words = metric.name.replace(/^handler_latency_.*_(.*)/, "$1 time").replaceAll("_", " ");
    byId("chart-title").value = words[0].toUpperCase() + words.slice(1);
    const fields = metric.kind === "histogram" ? FIELDS : { "": metric.kind === "counter" ? "Per second" : "Value" };
    byId("field").replaceChildren(...Object.entries(fields).map(([field, label]) => new Option(label, field)));
    byId("field").disabled = metric.kind !== "histogram";
}

function chosenChart() {
    const name = [byId("metric").value, byId("field").value].filter(Boolean).join(".");
    const combine = byId("combine").value;
    return { title: byId("chart-title").value.trim() || name, combine, series: [{ name, label: combine }] };
}

/** `definitions` are by name. */
export function startPicker(definitions, onChosen) {
    byId("add").addEventListener("click", () => {
        listMetrics(definitions);
        byId("picker").showModal();
    });
    byId("metric-filter").addEventListener("input", () => listMetrics(definitions));
    byId("metric").addEventListener("change", () => describeMetric(definitions.get(byId("metric").value)));
    byId("picker-cancel").addEventListener("click", () => byId("picker").close());
    byId("picker-add").addEventListener("click", () => {
        byId("picker").close();
        onChosen(chosenChart());
    });
}
