// Keeps a page live: fetches it again, and puts the new content in place of the old. Also applies the filter.
import { byId, keepFresh, REQUEST_TIMEOUT_MS, withParameters } from "./dom.js";

const REFRESH_MS = 3000;
const TYPING_PAUSE_MS = 200;
const PULSE_LABELS = { live: "Live", paused: "Paused", lost: "No answer" };

let latestLoad = 0;

/** Gives null if there is no answer. Unlike fetch, this parses the page without a way from text to markup. */
function loadPage() {
    return new Promise((resolve) => {
        const request = Object.assign(new XMLHttpRequest(), { responseType: "document", timeout: REQUEST_TIMEOUT_MS });
        request.addEventListener("loadend", () => resolve(request.response));
        request.open("GET", location.href);
        request.send();
    });
}

function setPulse(state) {
    byId("pulse").dataset.state = state;
    byId("pulse").textContent = PULSE_LABELS[state];
}

function replaceContent(fresh) {
    const offsets = [...byId("live").querySelectorAll(".scrolls")].map((box) => box.scrollLeft);
    byId("live").replaceWith(fresh);
    for (const [index, box] of fresh.querySelectorAll(".scrolls").entries()) box.scrollLeft = offsets[index] ?? 0;
}

/** Whether new content would take a selection, a click or the keyboard's place from the user. */
function isInUse() {
    const live = byId("live");
    const selection = getSelection();
    return (
        (!selection.isCollapsed && live.contains(selection.anchorNode)) || live.querySelector(":focus-visible, :active")
    );
}

async function refreshContent(isAsked) {
    const load = ++latestLoad;
    const fresh = (await loadPage())?.getElementById("live");
    if (load !== latestLoad) return;
    if (byId("pulse").dataset.state !== "paused") setPulse(fresh ? "live" : "lost");
    if (fresh && !fresh.isEqualNode(byId("live")) && (isAsked || !isInUse())) replaceContent(fresh);
}

function startFilter(box) {
    let timer;
    box.value = new URLSearchParams(location.search).get("q") ?? "";
    box.addEventListener("input", () => {
        clearTimeout(timer);
        timer = setTimeout(() => {
            history.replaceState(null, "", withParameters(location.href, { q: box.value, page: "" }));
            refreshContent(true);
        }, TYPING_PAUSE_MS);
    });
}

if (byId("filter")) startFilter(byId("filter"));
if (byId("pulse")) {
    byId("pulse").addEventListener("click", () =>
        setPulse(byId("pulse").dataset.state === "paused" ? "live" : "paused"),
    );
    keepFresh(refreshContent, () => REFRESH_MS);
}
