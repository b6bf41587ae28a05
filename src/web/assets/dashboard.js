// The dashboard: which charts are shown, of what, and how a user changes and saves them.
import { ChartView } from "./chart.js";
import { byId, element, keepFresh, REQUEST_TIMEOUT_MS, withParameters } from "./dom.js";
import { OVERVIEW } from "./overview.js";
import { FIELDS, startPicker } from "./picker.js";
import { linesOf, namesFor, Samples } from "./samples.js";
import { SHARE, unitOf } from "./units.js";

const NAMES_PER_REQUEST = 64;
const TABLES_REFRESH_MS = 30000;
const DEFAULT_SECONDS = "300";

const urls = byId("dashboard").dataset;
const definitions = new Map();
let saved = [];
let draft = null; // While the user edits: {charts, replaces}, the last being the saved name, if it has one.
let views = [];
let samples = new Samples("");
let fetchedMs = 0; // When `samples` was last added to.

/** The choices are in the fragment, so that a link keeps them: Knox drops this page's own parameters. */
function choices() {
    const all = {
        board: "",
        server: "",
        table: "",
        ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))),
    };
    const isOffered = [...byId("range").children].some((button) => button.value === all.seconds);
    return { ...all, seconds: isOffered ? all.seconds : DEFAULT_SECONDS };
}

function choose(changes) {
    const kept = Object.entries({ ...choices(), ...changes }).filter(([, value]) => value);
    history.replaceState(null, "", `#${new URLSearchParams(kept)}`);
    showBoard();
}

const notices = new Map();

function setNotice(subject, text) {
    if (text) notices.set(subject, text);
    else notices.delete(subject);
    byId("notice").textContent = [...notices.values()].join("\n");
    byId("notice").hidden = notices.size === 0;
}

async function requestJson(url, options) {
    const response = await fetch(url, { ...options, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
}

function currentBoard() {
    return draft ?? saved.find(({ name }) => name === choices().board) ?? OVERVIEW;
}

/** A saved chart may name a metric that this version lacks. */
function isKnown(name) {
    const [metric, ...fields] = String(name).split(".");
    const kind = definitions.get(metric)?.kind;
    return kind === "histogram" ? Object.hasOwn(FIELDS, fields.join(".")) : kind && fields.length === 0;
}

function fillSelect(select, options, chosen) {
    const text = (list) => JSON.stringify([...list].map((option) => [option.text, option.value]));
    // Replacing them would close the list under the user's pointer.
    if (text(select.options) !== text(options)) select.replaceChildren(...options);
    select.value = chosen;
    select.selectedIndex = Math.max(select.selectedIndex, 0);
}

function draw() {
    const { server, seconds } = choices();
    const servers = [...samples.servers.values()].sort((left, right) => left.name.localeCompare(right.name));
    fillSelect(
        byId("server"),
        [new Option("All servers", ""), ...servers.map(({ name, id }) => new Option(name, id))],
        server,
    );
    const times = samples.settledTimes();
    for (const view of views)
        view.show(times, linesOf(view.chart, samples, times, byId("server").value), Number(seconds));
}

async function refreshCharts() {
    const target = samples;
    const wanted = currentBoard().charts.flatMap((chart) => chart.series.flatMap(namesFor));
    const names = [...new Set(["up", ...wanted.filter(isKnown)])];
    const missedSec = Math.ceil((Date.now() - fetchedMs) / 1000) + 3 * target.stepSec;
    const seconds = Math.min(Number(choices().seconds), missedSec);
    const requests = [];
    while (names.length > 0) {
        const series = names.splice(0, NAMES_PER_REQUEST).join(",");
        requests.push(requestJson(withParameters(urls.history, { series, seconds, table: target.table })));
    }
    try {
        const replies = await Promise.all(requests);
        if (target !== samples) return;
        for (const reply of replies) samples.add(reply);
        samples.keepLast(Number(choices().seconds));
        fetchedMs = Date.now();
        const silent = replies[0].servers.filter(({ error }) => error).map(({ name }) => name);
        setNotice("history", silent.length > 0 && `The charts have no new figures from ${silent.join(", ")}.`);
        draw();
    } catch (error) {
        setNotice("history", `The charts are not up to date: ${error.message}`);
    }
}

function editButtons(index) {
    const button = (text, ariaLabel, change) => {
        const onclick = () => {
            change(draft.charts);
            layOutCharts();
            draw();
        };
        return element("button", { type: "button", ariaLabel, onclick }, text);
    };
    const swapWith = (other) => (charts) => {
        if (!charts[other]) return;
        const [moved, displaced] = [charts[index], charts[other]];
        if (moved.section === displaced.section) [charts[index], charts[other]] = [displaced, moved];
        else moved.section = displaced.section;
    };
    return [
        button("←", "Move earlier", swapWith(index - 1)),
        button("→", "Move later", swapWith(index + 1)),
        button("×", "Remove", (charts) => charts.splice(index, 1)),
    ];
}

function viewOf(chart, index) {
    const [{ name, over }] = chart.series;
    const [metric, field] = name.split(".");
    const definition = definitions.get(metric) ?? {};
    const extras = draft ? editButtons(index) : [];
    const tag = (text) => extras.unshift(element("span", { className: "badge plain" }, text));
    if (!isKnown(name)) tag("unknown metric");
    else if (choices().server && chart.all_servers) tag("all servers");
    else if (choices().table && definition.entity !== "tablet") tag("all tables");
    return new ChartView(chart, over ? SHARE : unitOf(definition, field), ...extras);
}

function layOutCharts() {
    for (const view of views) view.close();
    views = currentBoard().charts.map(viewOf);
    const parts = views.flatMap(({ chart, card }, index) => {
        const opensSection = chart.section && chart.section !== views[index - 1]?.chart.section;
        return opensSection ? [element("h2", {}, String(chart.section)), card] : [card];
    });
    if (parts.length === 0) parts.push(element("p", { className: "card empty" }, "This dashboard has no charts."));
    byId("charts").replaceChildren(...parts);
}

function showBoard() {
    const { board, table, seconds } = choices();
    fillSelect(
        byId("board"),
        [new Option(OVERVIEW.name, ""), ...saved.map(({ name }) => new Option(name, name))],
        board,
    );
    byId("table").value = table;
    for (const button of byId("range").children) button.ariaPressed = String(button.value === seconds);
    byId("board").hidden = byId("viewing").hidden = draft !== null;
    byId("editing").hidden = draft === null;
    byId("edit").hidden = currentBoard() === OVERVIEW;
    byId("delete").hidden = !draft?.replaces;
    if (samples.table !== table) samples = new Samples(table);
    fetchedMs = 0;
    layOutCharts();
    draw();
    return refreshCharts();
}

function edit(name, replaces) {
    draft = { charts: structuredClone(currentBoard().charts), replaces };
    byId("name").value = name;
    showBoard();
    byId("name").select();
}

function stopEditing(board) {
    draft = null;
    setNotice("save", "");
    choose({ board });
}

function post(name, charts) {
    const headers = { "Content-Type": "application/json" };
    return requestJson(urls.save, { method: "POST", headers, body: JSON.stringify({ name, charts }) });
}

async function loadSaved() {
    saved = (await requestJson(urls.dashboards)).dashboards.sort((left, right) => left.name.localeCompare(right.name));
}

async function saveDraft() {
    const name = byId("name").value.trim();
    await loadSaved();
    if (name !== draft.replaces && [OVERVIEW, ...saved].some((board) => board.name === name)) {
        throw new Error("another dashboard has that name");
    }
    await post(name, draft.charts);
    if (draft.replaces && draft.replaces !== name) await post(draft.replaces, null);
    await loadSaved();
    stopEditing(name);
}

async function deleteDraft() {
    if (!confirm(`Delete “${draft.replaces}” for everyone?`)) return;
    await post(draft.replaces, null);
    await loadSaved();
    stopEditing("");
}

async function loadTables() {
    const { tables } = await requestJson(urls.tables);
    const options = [new Option("All tables", ""), ...tables.map(({ name, id }) => new Option(name, id))];
    fillSelect(byId("table"), options, choices().table);
    if (byId("table").value !== choices().table) choose({ table: "" });
}

function listen() {
    const onClick = (id, act) => byId(id).addEventListener("click", act);
    const orSay = (failure, act) => () =>
        act().catch((error) => {
            setNotice("save", `${failure}: ${error.message}`);
            scrollTo(0, 0);
        });
    for (const id of ["board", "server", "table"])
        byId(id).addEventListener("change", () => choose({ [id]: byId(id).value }));
    onClick("range", ({ target }) => target.value && choose({ seconds: target.value }));
    onClick("clone", () => edit(`Copy of ${currentBoard().name}`, null));
    onClick("edit", () => edit(currentBoard().name, currentBoard().name));
    onClick("cancel", () => stopEditing(choices().board));
    onClick("save", orSay("It was not saved", saveDraft));
    onClick("delete", orSay("It was not deleted", deleteDraft));
    startPicker(definitions, (chart) => {
        draft.charts.unshift({ ...chart, section: draft.charts[0]?.section });
        scrollTo(0, 0);
        showBoard();
    });
    addEventListener("hashchange", showBoard);
    addEventListener("themechange", () => {
        for (const view of views) view.redraw();
    });
    addEventListener("beforeunload", (event) => draft && event.preventDefault());
}

async function start() {
    for (const metric of await requestJson(urls.definitions)) definitions.set(metric.name, metric);
    // These two need a leading master. The charts do not, and the health above says if there is none.
    byId("table").append(new Option("All tables", ""));
    await Promise.allSettled([loadSaved(), loadTables()]);
    keepFresh(
        () => Promise.allSettled([loadTables()]),
        () => TABLES_REFRESH_MS,
    );
    listen();
    await showBoard();
    keepFresh(refreshCharts, () => Math.max(samples.stepSec, 2) * 1000);
}

start().catch((error) => setNotice("history", `The charts could not be loaded: ${error.message}`));
