// One chart: a card with a title, a plot and a legend.
import { element } from "./dom.js";

/** They read well on both backgrounds, and the first few also to the colour-blind. */
const PALETTE = ["#e0752d", "#3b8fd9", "#2aa889", "#a673d9", "#d9a514", "#de5f8c", "#6f7fe8", "#8a9a3a"];
const PLOT_HEIGHT = 132;
const TIME_TICKS = [15, 30, 60, 120, 300, 600, 900, 1800, 3600];
const CLOCK = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const FINE_CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

function colorOf(line) {
    return PALETTE[line.color % PALETTE.length];
}

function fading(color) {
    return ({ ctx, bbox }) => {
        const gradient = ctx.createLinearGradient(0, bbox.top, 0, bbox.top + bbox.height);
        gradient.addColorStop(0, `${color}3a`);
        gradient.addColorStop(1, `${color}00`);
        return gradient;
    };
}

/** A value between two gaps makes no line, so it is shown as a dot. */
function lonePoints(plot, series) {
    const values = plot.data[series];
    const isGap = (index) => (values[index] ?? null) === null;
    return [...values.keys()].filter((index) => !isGap(index) && isGap(index - 1) && isGap(index + 1));
}

/** Only the first is filled: several fills would mix to grey. */
function seriesOptions(line, index) {
    const color = colorOf(line);
    const points = { show: true, size: 4, fill: color, filter: lonePoints };
    return { stroke: color, width: 1.75, fill: index === 0 ? fading(color) : undefined, points };
}

export class ChartView {
    #plot = null;
    #lines = [];
    #labels = null;
    #span = [0, 1];

    constructor(chart, unit, ...extras) {
        this.chart = chart;
        this.unit = unit;
        this.moment = element("time");
        this.area = element("div", { className: "plot" });
        this.legend = element("ul", { className: "legend" });
        const caption = element(
            "figcaption",
            {},
            element("h3", { className: "text" }, chart.title),
            this.moment,
            ...extras,
        );
        this.card = element("figure", { className: "card chart" }, caption, this.area, this.legend);
        this.resizes = new ResizeObserver(() => this.#plot?.setSize(this.#size()));
        this.resizes.observe(this.area);
    }

    show(times, lines, seconds) {
        const end = times.at(-1) ?? Date.now() / 1000;
        const labels = JSON.stringify(lines.map((line) => line.label));
        this.#span = [end - seconds, end];
        this.#lines = lines;
        if (labels !== this.#labels) this.#build();
        this.#labels = labels;
        this.#plot.setData([times, ...lines.map((line) => line.values).reverse()]);
        this.area.classList.toggle("idle", !lines.some((line) => line.values.some((value) => value !== null)));
        this.#writeValues();
    }

    redraw() {
        this.#plot?.redraw(false, true);
    }

    close() {
        this.resizes.disconnect();
        this.#plot?.destroy();
    }

    #size() {
        return { width: this.area.clientWidth, height: PLOT_HEIGHT };
    }

    #axes() {
        const style = () => getComputedStyle(this.area);
        const shared = { stroke: () => style().color, font: `11px ${style().fontFamily}`, ticks: { show: false } };
        const writeTimes = (_plot, ticks, _axis, _space, step) =>
            ticks.map((time) => (step < 60 ? FINE_CLOCK : CLOCK).format(time * 1000));
        return [
            { ...shared, size: 22, space: 48, incrs: TIME_TICKS, grid: { show: false }, values: writeTimes },
            {
                ...shared,
                size: 58,
                space: 26,
                grid: { stroke: () => style().borderTopColor, width: 1 },
                values: (_plot, ticks) => ticks.map(this.unit.write),
                ...(this.unit.ticks && { incrs: this.unit.ticks }),
            },
        ];
    }

    #build() {
        this.#plot?.destroy();
        const yRange = (_plot, least, most) => [Math.min(least, 0), this.unit.top ?? (most > 0 ? most * 1.2 : 1)];
        const options = {
            ...this.#size(),
            padding: [8, 10, 0, 0],
            legend: { show: false },
            cursor: { y: false, drag: { x: false }, sync: { key: "dashboard" }, points: { size: 7 } },
            scales: { x: { range: () => this.#span }, y: { range: yRange } },
            axes: this.#axes(),
            series: [{}, ...this.#lines.map(seriesOptions).reverse()], // So that the first is drawn on top.
            hooks: { setCursor: [() => this.#writeValues()] },
        };
        this.#plot = new uPlot(options, [[], ...this.#lines.map(() => [])], this.area);
        this.legend.replaceChildren(
            ...this.#lines.map((line, index) => this.#legendEntry(line, this.#lines.length - index)),
        );
    }

    #legendEntry(line, series) {
        const button = element("button", { type: "button", ariaPressed: "true" }, line.label, element("b"));
        button.style.setProperty("--line", colorOf(line));
        button.addEventListener("click", () => {
            const show = !this.#plot.series[series].show;
            this.#plot.setSeries(series, { show });
            button.ariaPressed = String(show);
        });
        return element("li", {}, button);
    }

    /** Those under the pointer, or else the latest. */
    #writeValues() {
        const index = this.#plot?.cursor.idx ?? -1;
        const time = index < 0 ? null : this.#plot.data[0][index];
        this.moment.textContent = time ? FINE_CLOCK.format(time * 1000) : "";
        for (const [line, place] of this.legend.querySelectorAll("b").entries()) {
            const value = this.#lines[line]?.values.at(index) ?? null;
            place.textContent = value === null ? "–" : this.unit.write(value);
        }
    }
}
