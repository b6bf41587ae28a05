// How the values of a metric are written, and where an axis has its ticks.

const DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** `scales` are [size, name], rising. */
function scaled(scales) {
    return (value) => {
        const [size, name] = scales.findLast(([least]) => Math.abs(value) >= least) ?? scales[0];
        const amount = value / size;
        return `${Math.abs(amount) >= 999.5 ? Math.round(amount) : DIGITS.format(amount)}${name}`;
    };
}

const writeCount = scaled(["", "k", "M", "G", "T"].map((name, power) => [1000 ** power, name]));
const writeBytes = scaled([" B", " KiB", " MiB", " GiB", " TiB", " PiB"].map((name, power) => [1024 ** power, name]));
const writeMicros = scaled([
    [1, " µs"],
    [1e3, " ms"],
    [1e6, " s"],
    [6e7, " min"],
    [3.6e9, " h"],
]);

const MICROS_IN = { nanoseconds: 1e-3, microseconds: 1, milliseconds: 1e3, seconds: 1e6 };
const BINARY_TICKS = Array.from({ length: 60 }, (_, power) => 2 ** power);
const WHOLE_TICKS = Array.from({ length: 16 }, (_, power) => [1, 2, 5].map((digit) => digit * 10 ** power)).flat();

export const SHARE = { write: (value) => `${DIGITS.format(100 * value)}%`, top: 1 };

/** `field` is the statistic of a histogram. Gives {write, ticks?, top?}, the last being the least top of an axis. */
export function unitOf({ kind, unit }, field) {
    const micros = MICROS_IN[unit];
    if (field === "rate") return { write: (value) => `${writeCount(value)}/s` };
    if (kind === "counter") {
        // Time per second is a share of one thread's.
        if (micros) return { write: (value) => SHARE.write((value * micros) / 1e6) };
        if (unit === "bytes") return { write: (value) => `${writeBytes(value)}/s`, ticks: BINARY_TICKS };
        return { write: (value) => `${writeCount(value)}/s` };
    }
    if (micros) return { write: (value) => (value === 0 ? "0" : writeMicros(value * micros)) };
    return unit === "bytes" ? { write: writeBytes, ticks: BINARY_TICKS } : { write: writeCount, ticks: WHOLE_TICKS };
}
