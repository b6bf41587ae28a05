// What the scripts share. Text enters the page only as text nodes.

export const REQUEST_TIMEOUT_MS = 10000;

export function byId(id) {
    return document.getElementById(id);
}

export function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
}

/** Adds to a URL that the server wrote. Behind Knox that has parameters already, which say where it leads. */
export function withParameters(url, parameters) {
    const result = new URL(url, location.href);
    for (const [name, value] of Object.entries(parameters)) {
        if (value) result.searchParams.set(name, value);
        else result.searchParams.delete(name);
    }
    return result;
}

/** Calls `refresh` over and over, one call at a time, while the page is in sight and not paused. */
export function keepFresh(refresh, pauseMs) {
    const next = async () => {
        try {
            if (!document.hidden && byId("pulse").dataset.state !== "paused") await refresh();
        } finally {
            setTimeout(next, pauseMs());
        }
    };
    setTimeout(next, pauseMs());
}
