/* Finds the tablets that take far more writes, scans or rows than their peers. A tablet's peers are the other hash
 * buckets of its range, since a range of its own may well be the only one in use. Without those they are its table's
 * other tablets, as far as they have any. */
#include "cli/doctor/doctor.h"
#include "column/format.h"

enum { PEER_FACTOR = 4 };

typedef enum { WRITES, SCANS, ROWS, MEASURE_COUNT } measure;

static const struct {
    const char *cause, *verb, *unit;
    double least; /* Below this, no tablet is worth a word. */
} measures[MEASURE_COUNT] = {
    [WRITES] = {"hot-tablet", "takes", "rows a second", 1000},
    [SCANS] = {"hot-tablet", "serves", "scans a second", 50},
    [ROWS] = {"skewed-tablet", "holds", "rows", 1000000},
};

typedef struct {
    const char *table, *id, *partition;
    uint64_t range;
    double amounts[MEASURE_COUNT];
} tablet;
typedef NY_ARRAY(tablet) tablets;

static void add_replicas(const ny_vitals *vitals, tablets *out) {
    const json_t *before = json_object_get(vitals->before, "tablets"),
                 *after = json_object_get(vitals->after, "tablets");
    json_t *earlier_by_id = json_object();
    for (size_t i = 0; i < json_array_size(before); i++)
        json_object_set(earlier_by_id, ny_json_get_text(json_array_get(before, i), "id"), json_array_get(before, i));
    double seconds = ny_vitals_seconds(vitals), per_second = seconds > 0 ? 1 / seconds : 0;
    for (size_t i = 0; i < json_array_size(after); i++) {
        const json_t *row = json_array_get(after, i);
        const json_t *earlier = json_object_get(earlier_by_id, ny_json_get_text(row, "id"));
        if (ny_json_get_flag(row, "has_failed")) continue;
        NY_PUSH(*out, (tablet){ny_json_get_text(row, "table"),
                               ny_json_get_text(row, "id"),
                               ny_json_get_text(row, "partition"),
                               ny_json_get_count(row, "range"),
                               {[WRITES] = (double)ny_count_risen(earlier, row, "rows_written") * per_second,
                                [SCANS] = (double)ny_count_risen(earlier, row, "scans") * per_second,
                                [ROWS] = (double)ny_json_get_count(row, "rows")}});
    }
    json_decref(earlier_by_id);
}

static int by_place(const void *left_tablet, const void *right_tablet) {
    const tablet *left = left_tablet, *right = right_tablet;
    int order = strcmp(left->table, right->table);
    if (order == 0) order = (left->range > right->range) - (left->range < right->range);
    return order ? order : strcmp(left->id, right->id);
}

/* Every replica has all rows and writes, but its own scans. */
static void join_replicas(tablets *all) {
    size_t kept = 0;
    for (const tablet *replica = all->items; replica < all->items + all->count; replica++) {
        tablet *last = kept ? &all->items[kept - 1] : NULL;
        if (!last || strcmp(last->id, replica->id) != 0) {
            all->items[kept++] = *replica;
            continue;
        }
        last->amounts[WRITES] = NY_MAX(last->amounts[WRITES], replica->amounts[WRITES]);
        last->amounts[ROWS] = NY_MAX(last->amounts[ROWS], replica->amounts[ROWS]);
        last->amounts[SCANS] += replica->amounts[SCANS];
        if (*replica->partition) last->partition = replica->partition;
    }
    all->count = kept;
}

typedef struct {
    const tablet *tablet;
    double peer_mean;
    bool is_hashed;
} outlier;

/* Replaces *worst if the greatest of these stands out, and is greater. */
static void compare(const tablet *first, const tablet *end, measure what, bool is_hashed, outlier *worst) {
    const tablet *top = first;
    double sum = 0, count = 0;
    for (const tablet *each = first; each < end; each++) {
        if (each->amounts[what] > top->amounts[what]) top = each;
        sum += each->amounts[what];
        count += is_hashed || each->amounts[what] > 0;
    }
    double amount = top->amounts[what], peer_mean = count > 1 ? (sum - amount) / (count - 1) : 0;
    if (end - first < 2 || amount < measures[what].least || amount <= PEER_FACTOR * peer_mean) return;
    if (!worst->tablet || amount > worst->tablet->amounts[what]) *worst = (outlier){top, peer_mean, is_hashed};
}

static void report(const outlier *found, measure what, json_t *findings) {
    const tablet *top = found->tablet;
    const char *remedy = found->is_hashed
                             ? "A few values of the hashed columns are far more common than the rest. Copy the table "
                               "into one that hashes more of its key."
                             : "Its range is not divided. Give new ranges hash buckets (ADD RANGE PARTITION ... HASH), "
                               "or copy the table into one with hashing or narrower ranges.";
    ny_findings_add(
        findings,
        (ny_finding){measures[what].cause, NY_WARNING, .table = top->table, .tablet = top->id, .remedy = remedy},
        "Tablet %s of table %s %s %.0f %s, against %.0f for each of its peers; it is %s", top->id,
        ny_quote_text(top->table).text, measures[what].verb, top->amounts[what], measures[what].unit, found->peer_mean,
        top->partition);
}

static void judge_table(const tablet *first, const tablet *end, measure what, json_t *findings) {
    outlier worst = {0};
    const tablet *greatest_undivided = NULL;
    for (const tablet *range = first, *next = first; range < end; range = next) {
        while (next < end && next->range == range->range) next++;
        if (next - range > 1) compare(range, next, what, true, &worst);
        else if (!greatest_undivided || range->amounts[what] > greatest_undivided->amounts[what])
            greatest_undivided = range;
    }
    outlier overall = {0};
    if (greatest_undivided) compare(first, end, what, false, &overall);
    if (!worst.tablet && overall.tablet == greatest_undivided) worst = overall;
    if (worst.tablet) report(&worst, what, findings);
}

void ny_judge_balance(const ny_vitals *servers, size_t count, json_t *findings) {
    tablets all = {0};
    for (size_t i = 0; i < count; i++) add_replicas(&servers[i], &all);
    if (all.count == 0) return;
    qsort(all.items, all.count, sizeof(tablet), by_place);
    join_replicas(&all);
    for (const tablet *first = all.items, *end = first; first < all.items + all.count; first = end) {
        while (end < all.items + all.count && strcmp(end->table, first->table) == 0) end++;
        for (measure what = 0; what < MEASURE_COUNT; what++) judge_table(first, end, what, findings);
    }
    free(all.items);
}
