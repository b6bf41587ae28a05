/* Judges one server by its own vitals: its disks, its replicas and the writes that wait. */
#include <inttypes.h>

#include "column/format.h"
#include "service/diagnosis.h"

enum {
    SLOW_SYNC_MICROS = 100000,
    SLOW_BYTES_PER_MICRO = 10, /* A large frame may take longer by this rate, which is 10 MB a second. */
    HUNG_MICROS = 1000000,
    OVERLAP_AT_REST = 8,    /* Merges leave no more rowsets than this over one key... */
    OVERLAP_THROTTLED = 12, /* ...and above this they hold writers back. */
    REPLICAS_MAX = 10000,
};
#define DEBT_BYTES_MAX (UINT64_C(10) << 30)
#define CHECK_THE_DISK "Check the disk (iostat -x, dmesg, smartctl) and what else uses it."

static const char *name_of(const ny_vitals *vitals) {
    return vitals->name ? vitals->name : "this machine";
}

static void judge_speed(const ny_vitals *vitals, const json_t *before, const json_t *disk, json_t *findings) {
    bool has_log = json_object_get(disk, "syncs") != NULL;
    const char *remedy = has_log ? CHECK_THE_DISK " Give the log a faster disk, or one of its own."
                                 : CHECK_THE_DISK " Flushes, merges and scans wait for it.";
    ny_finding finding = {"slow-disk", NY_WARNING, vitals->name, ny_json_get_text(disk, "path"), .remedy = remedy};
    uint64_t syncs = ny_count_risen(before, disk, "syncs"), micros = ny_count_risen(before, disk, "sync_micros");
    uint64_t fair_micros =
        syncs * SLOW_SYNC_MICROS + ny_count_risen(before, disk, "logged_bytes") / SLOW_BYTES_PER_MICRO;
    uint64_t wait_micros = NY_MAX(ny_json_get_count(disk, "busy_micros"), ny_json_get_count(disk, "probe_micros"));
    if (syncs > 0 && micros > fair_micros)
        ny_findings_add(findings, finding,
                        "%s on %s takes %" PRIu64 " ms for each sync of its log, which writes wait for",
                        finding.directory, name_of(vitals), micros / syncs / 1000);
    else if (wait_micros > HUNG_MICROS)
        ny_findings_add(findings, finding, "%s on %s has kept a request waiting for %.1f s", finding.directory,
                        name_of(vitals), (double)wait_micros / 1e6);
}

static void judge_disk(const ny_vitals *vitals, const json_t *before, const json_t *disk, json_t *findings) {
    const char *path = ny_json_get_text(disk, "path"), *error = ny_json_get_text(disk, "error");
    if (*error) {
        ny_findings_add(findings,
                        (ny_finding){"failed-disk", NY_CRITICAL, vitals->name, path,
                                     .remedy = "Mend or mount the disk, and restart the server. To give it up or put "
                                               "in a new one, stop the server and run 'nyala fs update_dirs --force'."},
                        "%s on %s has failed: %s", path, name_of(vitals), error);
        return;
    }
    if (ny_json_get_flag(disk, "is_full"))
        ny_findings_add(findings,
                        (ny_finding){"full-disk", NY_CRITICAL, vitals->name, path,
                                     .remedy =
                                         "Free space, purge tables, drop ranges or tags, shorten history, or lower "
                                         "--fs_wal_dir_reserved_bytes and --fs_data_dirs_reserved_bytes. "
                                         "Writes then resume by themselves."},
                        "%s on %s is full, so its replicas take no writes", path, name_of(vitals));
    judge_speed(vitals, before, disk, findings);
}

/* Of one table's replicas on the server. */
typedef struct {
    const char *name, *deepest_id, *failed_id;
    uint64_t overlap, debt_bytes, failed_count;
    bool never_merges;
} table_sums;

static void add_replica(table_sums *sums, const json_t *replica) {
    uint64_t overlap = ny_json_get_count(replica, "overlap");
    if (overlap >= sums->overlap) sums->deepest_id = ny_json_get_text(replica, "id");
    sums->overlap = NY_MAX(sums->overlap, overlap);
    sums->debt_bytes += ny_json_get_count(replica, "debt_bytes");
    sums->never_merges |= ny_json_get_flag(replica, "never_merges");
    if (ny_json_get_flag(replica, "has_failed") && sums->failed_count++ == 0)
        sums->failed_id = ny_json_get_text(replica, "id");
}

static void judge_table(const ny_vitals *vitals, const table_sums *sums, json_t *findings) {
    ny_label table = ny_quote_text(sums->name);
    if (sums->failed_count > 0)
        ny_findings_add(findings,
                        (ny_finding){"failed-replicas", NY_WARNING, vitals->name, .table = sums->name,
                                     .tablet = sums->failed_id,
                                     .remedy = "The server's page /tablets gives the cause, and 'nyala check' names "
                                               "damaged files. A cluster replaces a replica that has others; an only "
                                               "one needs its files back."},
                        "Table %s has failed replicas on %s: %" PRIu64 ", such as that of tablet %s", table.text,
                        name_of(vitals), sums->failed_count, sums->failed_id);
    uint64_t overlap_max = sums->never_merges ? OVERLAP_AT_REST : OVERLAP_THROTTLED;
    if (sums->overlap <= overlap_max && sums->debt_bytes <= DEBT_BYTES_MAX) return;
    const char *remedy = sums->never_merges
                             ? "Its merges are switched off: set kudu.table.disable_compaction to false, or run "
                               "'nyala compact'."
                             : "Write more slowly or in key order until merges catch up, or run 'nyala compact'. More "
                               "memory makes for fewer and larger flushes.";
    ny_findings_add(
        findings,
        (ny_finding){"merge-debt", NY_WARNING, vitals->name, NULL, sums->name, sums->deepest_id, .remedy = remedy},
        "Table %s owes %.1f MiB of merges on %s, where a key is looked for in up to %" PRIu64 " rowsets", table.text,
        (double)sums->debt_bytes / NY_MIB, name_of(vitals), sums->overlap);
}

static int by_table(const void *left, const void *right) {
    return strcmp(ny_json_get_text(*(const json_t *const *)left, "table"),
                  ny_json_get_text(*(const json_t *const *)right, "table"));
}

static void judge_replicas(const ny_vitals *vitals, json_t *findings) {
    const json_t *rows = json_object_get(vitals->after, "tablets");
    size_t count = json_array_size(rows);
    const json_t **replicas = NY_NEW_ARRAY(const json_t *, count + 1);
    for (size_t i = 0; i < count; i++) replicas[i] = json_array_get(rows, i);
    qsort((void *)replicas, count, sizeof(const json_t *), by_table);
    for (size_t first = 0, end = 0; first < count; first = end) {
        table_sums sums = {.name = ny_json_get_text(replicas[first], "table")};
        while (end < count && strcmp(sums.name, ny_json_get_text(replicas[end], "table")) == 0)
            add_replica(&sums, replicas[end++]);
        judge_table(vitals, &sums, findings);
    }
    free((void *)replicas);
    if (count > REPLICAS_MAX)
        ny_findings_add(findings,
                        (ny_finding){"too-many-tablets", NY_WARNING, vitals->name,
                                     .remedy = "Add servers, drop old ranges, or copy tables into ones with fewer "
                                               "partitions. Many small tablets slow down flushes, scans and restarts."},
                        "There are %zu replicas on %s; the advised most is %d", count, name_of(vitals), REPLICAS_MAX);
}

/* Short waits are how writers are paced. It is overload if one or another waits all the time, or is refused. */
static void judge_admission(const ny_vitals *vitals, json_t *findings) {
    const json_t *before = vitals->before, *after = vitals->after;
    double seconds = ny_vitals_seconds(vitals);
    double waited_sec = (double)ny_count_risen(before, after, "admission_wait_micros") / 1e6;
    uint64_t refused = ny_count_risen(before, after, "admission_rejections");
    uint64_t waiting = ny_json_get_count(after, "writes_waiting");
    bool stay_waiting = waiting > 0 && ny_json_get_count(before, "writes_waiting") > 0;
    if (seconds == 0 || (refused == 0 && waited_sec < seconds && !stay_waiting)) return;
    bool lacks_memory =
        ny_json_get_count(after, "memtable_bytes") > ny_json_get_count(after, "memtable_limit_bytes") / 3;
    const char *remedy = lacks_memory ? "Flushes do not keep up. Write less at once, or give the server more memory or "
                                        "faster disks for data."
                                      : "The log, the followers or the processors do not keep up; 'nyala trace' shows "
                                        "which. Write less at once, or add disks or servers.";
    ny_findings_add(findings, (ny_finding){"overload", NY_WARNING, vitals->name, .remedy = remedy},
                    "Writes wait for admission on %s: %" PRIu64 " now, and %" PRIu64 " were refused in %.0f s",
                    name_of(vitals), waiting, refused, seconds);
}

void ny_judge_vitals(const ny_vitals *vitals, json_t *findings) {
    const json_t *before = json_object_get(vitals->before, "disks"), *after = json_object_get(vitals->after, "disks");
    for (size_t i = 0; i < json_array_size(after); i++)
        judge_disk(vitals, json_array_get(before, i), json_array_get(after, i), findings);
    judge_replicas(vitals, findings);
    judge_admission(vitals, findings);
}
