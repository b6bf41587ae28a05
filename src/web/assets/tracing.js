// Records a trace, shows its slowest calls stage by stage and its threads' work, and saves it as a file.
import { byId, element, withParameters } from "./dom.js";

const POLL_MS = 1000;
const CALLS_SHOWN = 20;
const STAGES = ["receive", "prepare", "queue", "decode", "admission", "log", "replication", "apply queue", "apply"];

const recorder = { timer: null, file: null };

async function ask(url) {
    const reply = await fetch(url);
    const text = await reply.text();
    if (!reply.ok || text === "##ERROR##") throw new Error("the server refused, and its log says why");
    return text;
}

function inMs(micros) {
    return `${(micros / 1000).toFixed(3)} ms`;
}

/** Calls and followed entries. The pairs of one share its id, and the outermost begins first. */
function findPassages(events) {
    const passages = new Map();
    for (const event of events) {
        if (event.ph !== "S" && event.ph !== "F") continue;
        const passage = passages.get(event.id);
        if (!passage) passages.set(event.id, { ...event, stages: [], mark: event.ts });
        else if (event.name === passage.name) passage.micros = event.ts - passage.ts;
        else if (event.ph === "S") passage.mark = event.ts;
        else passage.stages.push({ name: event.name, micros: event.ts - passage.mark });
    }
    return [...passages.values()].sort((left, right) => right.micros - left.micros);
}

function swatch(stage, title) {
    const made = element("span", { className: "stage", title });
    const place = STAGES.indexOf(stage);
    if (place >= 0) made.style.background = `oklch(0.7 0.14 ${place * 160})`;
    return made;
}

function bar(passage, longestMicros) {
    const parts = passage.stages.map(({ name, micros }) => {
        const part = swatch(name, `${name}: ${inMs(micros)}`);
        part.style.width = `${(100 * micros) / Math.max(longestMicros, 1)}%`;
        return part;
    });
    return element("div", { className: "stages" }, ...parts);
}

function table(headings, rows) {
    const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
    const body = element("tbody", {}, ...rows.map((cells) => row("td", cells)));
    const whole = element("table", {}, element("thead", {}, row("th", headings)), body);
    return element("div", { className: "card scrolls" }, whole);
}

function showPassages(heading, passages) {
    if (passages.length === 0) return [];
    const rows = passages.slice(0, CALLS_SHOWN).map((passage) => {
        const longest = passage.stages.reduce((best, stage) => (stage.micros > best.micros ? stage : best));
        const { method = "Entry from a leader", tablet_id = "" } = passage.args;
        return [method, tablet_id.slice(0, 8), inMs(passage.micros), longest.name, bar(passage, passages[0].micros)];
    });
    const legend = [...STAGES, "handle"].flatMap((name) => [swatch(name, name), name]);
    return [
        element("h2", {}, heading),
        element("p", { className: "note stage-legend" }, ...legend),
        table(["Call", "Tablet", "Time", "Mostly", "Stages"], rows),
    ];
}

function showSpans(events) {
    const totals = new Map();
    for (const { ph, cat, name, dur, tdur } of events) {
        if (ph !== "X") continue;
        const key = `${cat} ${name}`;
        const total = totals.get(key) ?? { cat, name, count: 0, micros: 0, cpuMicros: 0, longest: 0 };
        total.count++;
        total.micros += dur;
        total.cpuMicros += tdur;
        total.longest = Math.max(total.longest, dur);
        totals.set(key, total);
    }
    const rows = [...totals.values()]
        .sort((left, right) => right.micros - left.micros)
        .map((sum) => [sum.name, sum.cat, `${sum.count}`, inMs(sum.micros), inMs(sum.cpuMicros), inMs(sum.longest)]);
    const headings = ["Work", "Category", "Times", "Total", "Processor", "Longest"];
    return [element("h2", {}, "The work of threads"), table(headings, rows)];
}

async function showFullness() {
    const fraction = Number(await ask(byId("tracing").dataset.fullness).catch(() => 0));
    if (recorder.timer) byId("progress").textContent = `Recording. The buffer is ${Math.floor(100 * fraction)}% full.`;
}

async function begin() {
    await ask(withParameters(byId("tracing").dataset.begin, { categories: byId("categories").value || "*" }));
    recorder.timer = setInterval(showFullness, POLL_MS);
    byId("progress").textContent = "Recording.";
}

async function end() {
    clearInterval(recorder.timer);
    recorder.timer = null;
    const text = await ask(byId("tracing").dataset.end);
    const events = JSON.parse(text).traceEvents;
    if (recorder.file) URL.revokeObjectURL(recorder.file);
    recorder.file = URL.createObjectURL(new Blob([text], { type: "application/json" }));
    byId("download").disabled = false;
    byId("progress").textContent = `The trace has ${events.length.toLocaleString("en")} events.`;
    const { RPC: calls = [], follow: entries = [] } = Object.groupBy(findPassages(events), (passage) => passage.name);
    byId("results").replaceChildren(
        ...showPassages("The slowest calls", calls),
        ...showPassages("The slowest entries that it followed", entries),
        ...showSpans(events),
    );
}

byId("record").addEventListener("click", async () => {
    byId("record").disabled = true;
    try {
        await (recorder.timer ? end() : begin());
    } catch (error) {
        byId("progress").textContent = `That failed: ${error.message}.`;
    }
    byId("record").disabled = false;
    byId("record").textContent = recorder.timer ? "Stop" : "Record";
});
byId("download").addEventListener("click", () => element("a", { href: recorder.file, download: "trace.json" }).click());
