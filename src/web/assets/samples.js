// The history that has been fetched, and the lines that a chart makes of it.

/** The names to fetch for a series of a chart. A mean over servers is weighted by their rates. */
export function namesFor({ name, over }) {
    return [name, over, name.endsWith(".mean") && name.replace(/mean$/, "rate")].filter(Boolean);
}

/** Keeps what a server has said, so its past stays in the charts when it dies. */
export class Samples {
    times = [];
    stepSec = 5;
    servers = new Map(); // By id: its entry in the latest reply, with `values` by name and then by time.

    /** `table` is the id of the one that they are of, or empty. */
    constructor(table) {
        this.table = table;
    }

    add(reply) {
        this.stepSec = reply.step_sec;
        this.times = [...new Set([...this.times, ...reply.times])].sort((left, right) => left - right);
        for (const { series, ...server } of reply.servers) {
            const values = this.servers.get(server.id)?.values ?? new Map();
            this.servers.set(server.id, { ...server, values });
            for (const [name, points] of Object.entries(series)) {
                if (!values.has(name)) values.set(name, new Map());
                for (const [index, value] of points.entries()) {
                    if (value !== null) values.get(name).set(reply.times[index], value);
                }
            }
        }
    }

    keepLast(seconds) {
        const start = this.times.at(-1) - seconds;
        const old = this.times.filter((time) => time < start);
        this.times = this.times.slice(old.length);
        for (const points of [...this.servers.values()].flatMap((server) => [...server.values.values()])) {
            for (const time of old) points.delete(time);
        }
    }

    /** Without a last point that some server has yet to sample, at which every sum would dip. */
    settledTimes() {
        const [before, last] = this.times.slice(-2);
        const isLate = ({ error, values }) => !error && values.get("up")?.has(before) && !values.get("up").has(last);
        return [...this.servers.values()].some(isLate) ? this.times.slice(0, -1) : this.times;
    }
}

function valueAt(server, { name, over }, time) {
    const value = server.values.get(name)?.get(time);
    if (value === undefined || !over) return value ?? null;
    const whole = server.values.get(over)?.get(time);
    return whole ? value / whole : null;
}

function combinedAt(servers, series, how, time) {
    const known = servers.filter((server) => valueAt(server, series, time) !== null);
    const values = known.map((server) => valueAt(server, series, time));
    const add = (sum, value) => sum + value;
    if (values.length === 0) return null;
    if (how === "max") return Math.max(...values);
    if (how !== "mean") return values.reduce(add);
    const rate = namesFor({ name: series.name })[1];
    const weights = known.map((server) => server.values.get(rate)?.get(time) || 1);
    return values.map((value, index) => value * weights[index]).reduce(add) / weights.reduce(add);
}

/** Gives [{label, color, values}], where `color` is a number that a server has in every chart. */
export function linesOf(chart, samples, times, serverId) {
    const all = [...samples.servers.values()].sort((left, right) => left.name.localeCompare(right.name));
    const lines = [];
    for (const series of chart.series) {
        const label = String(series.label ?? series.name);
        const how = series.combine ?? chart.combine;
        const servers = all.filter(
            (server) =>
                (!serverId || chart.all_servers || server.id === serverId) &&
                (!series.role || server[`is_${series.role}`]),
        );
        if (how !== "each") {
            lines.push({
                label,
                color: lines.length,
                values: times.map((time) => combinedAt(servers, series, how, time)),
            });
            continue;
        }
        const isAlone = chart.series.length === 1;
        for (const server of servers) {
            lines.push({
                label: isAlone ? server.name : `${label} ${server.name}`,
                color: isAlone ? all.indexOf(server) : lines.length,
                values: times.map((time) => valueAt(server, series, time)),
            });
        }
    }
    return lines;
}
