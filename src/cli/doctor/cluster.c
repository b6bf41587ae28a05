/* Judges what shows only across servers, or in the catalog. */
#include <inttypes.h>
#include <math.h>

#include "cli/doctor/doctor.h"
#include "column/format.h"

enum { SKEW_MICROS = 1000000, REFUSED_SKEW_MICROS = 10000000, HOLD_LAG_SEC_MIN = 3600, SEC_PER_HOUR = 3600 };

static bool is_down(const ny_cli_roster_server *server) {
    return server->silence.code != NY_OK || (server->entry && !ny_json_get_flag(server->entry, "is_up"));
}

static void judge_server(const ny_cli_roster_server *server, json_t *findings) {
    if (!is_down(server)) return;
    const char *name = server->name.text;
    ny_finding finding = {"dead-server", NY_WARNING, name,
                          .remedy = "Start it again, and see its log for why it stopped. If it is gone for good, "
                                    "run 'nyala cluster forget'."};
    uint64_t silent_sec = ny_json_get_count(server->entry, "silent_ms") / 1000;
    if (server->silence.code == NY_OK) {
        finding.remedy = "Check the network between them, and the server's log. It may also have only just started.";
        ny_findings_add(findings, finding, "%s runs, but the leading master has not heard from it for %" PRIu64 " s",
                        name, silent_sec);
    } else if (ny_json_get_flag(server->entry, "is_in_maintenance")) {
        finding.remedy = "Start it when the work is done. Until then its replicas are not replaced.";
        ny_findings_add(findings, finding, "%s is down for maintenance", name);
    } else if (ny_json_get_flag(server->entry, "is_up")) {
        finding.remedy = "If it has just stopped or hangs, restart it. Else check the network from here to there.";
        ny_findings_add(findings, finding, "%s does not answer, though the leading master has lately heard from it: %s",
                        name, server->silence.message);
    } else {
        ny_findings_add(findings, finding, "%s is down: %s", name, server->silence.message);
    }
}

void ny_judge_servers(const ny_cli_roster *roster, json_t *findings) {
    size_t answering = 0, tablet_servers = 0;
    for (const ny_cli_roster_server *each = roster->servers.items; each < roster->servers.items + roster->servers.count;
         each++) {
        judge_server(each, findings);
        answering += each->silence.code == NY_OK;
        tablet_servers += *ny_json_get_text(each->entry, "tablet_server_address") != 0;
    }
    if (!*roster->leader.host)
        ny_findings_add(findings,
                        (ny_finding){"no-leading-master", NY_CRITICAL,
                                     .remedy = "Bring back a majority of the masters. Until then no table can be "
                                               "opened, and the doctor sees neither tables nor other servers."},
                        "No master leads; %zu of the %zu known servers answer", answering, roster->servers.count);
    else if (tablet_servers == 0)
        ny_findings_add(findings,
                        (ny_finding){"no-tablet-server", NY_WARNING,
                                     .remedy = "Start one, with these masters in its --tserver_master_addrs."},
                        "No tablet server has joined, so no table can be created");
}

static int by_value(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

/* The median of the servers' clocks and this machine's. Of two in the middle, the one nearer to this machine's. */
static double usual_offset_micros(const ny_cli_roster *roster) {
    double *offsets = NY_NEW_ARRAY(double, roster->servers.count + 1);
    size_t count = 1;
    for (size_t i = 0; i < roster->servers.count; i++)
        if (roster->servers.items[i].silence.code == NY_OK)
            offsets[count++] = (double)roster->servers.items[i].wall_offset_micros;
    qsort(offsets, count, sizeof *offsets, by_value);
    double low = offsets[(count - 1) / 2], high = offsets[count / 2];
    free(offsets);
    return fabs(low) < fabs(high) ? low : high;
}

static void judge_clock(const char *server, double ahead_micros, double error_micros, json_t *findings) {
    if (fabs(ahead_micros) - error_micros < SKEW_MICROS) return;
    ny_findings_add(findings,
                    (ny_finding){"clock-skew", fabs(ahead_micros) < REFUSED_SKEW_MICROS ? NY_WARNING : NY_CRITICAL,
                                 server,
                                 .remedy = "Set the clock, and keep it set by chrony or another time daemon. A server "
                                           "refuses timestamps that are over 10 s ahead of its own."},
                    "The clock of %s is %.1f s %s the others", server ? server : "this machine",
                    fabs(ahead_micros) / 1e6, ahead_micros > 0 ? "ahead of" : "behind");
}

void ny_judge_clocks(const ny_cli_roster *roster, json_t *findings) {
    double usual = usual_offset_micros(roster), error = 0;
    const ny_cli_roster_server *servers = roster->servers.items, *end = servers + roster->servers.count;
    for (const ny_cli_roster_server *each = servers; each < end; each++)
        if (each->silence.code == NY_OK) error = NY_MAX(error, (double)each->offset_error_micros);
    for (const ny_cli_roster_server *each = servers; each < end; each++)
        if (each->silence.code == NY_OK)
            judge_clock(each->name.text, (double)each->wall_offset_micros - usual, 2 * error, findings);
    judge_clock(NULL, -usual, error, findings);
}

static uint64_t count_live_tablet_servers(const ny_cli_roster *roster) {
    uint64_t count = 0;
    for (size_t i = 0; i < roster->servers.count; i++) {
        const json_t *entry = roster->servers.items[i].entry;
        count += ny_json_get_flag(entry, "is_up") && *ny_json_get_text(entry, "tablet_server_address");
    }
    return count;
}

static void judge_table(const json_t *table, uint64_t live_servers, json_t *findings) {
    const char *name = ny_json_get_text(table, "name");
    uint64_t count = ny_json_get_count(table, "tablet_count"), factor = ny_json_get_count(table, "replication_factor");
    uint64_t lost = ny_json_get_count(table, "unavailable_tablets");
    uint64_t weak = ny_json_get_count(table, "under_replicated_tablets");
    if (lost > 0)
        ny_findings_add(findings,
                        (ny_finding){"unavailable-tablets", NY_CRITICAL, .table = name,
                                     .remedy = "Bring back the servers or disks that hold them. If those are gone for "
                                               "good, see 'After the loss of a majority' in the manual."},
                        "Table %s has no leader or no majority in %" PRIu64 " of %" PRIu64 " tablets",
                        ny_quote_text(name).text, lost, count);
    const char *remedy = live_servers < factor
                             ? "Bring back or add a tablet server: too few are up to hold all the replicas."
                             : "The master replaces a failed replica at once, and those of a server that is down after "
                               "five minutes. If nothing happens, see that the other servers have room.";
    if (weak > 0)
        ny_findings_add(findings, (ny_finding){"under-replication", NY_WARNING, .table = name, .remedy = remedy},
                        "Table %s has fewer than %" PRIu64 " working replicas in %" PRIu64 " of %" PRIu64 " tablets",
                        ny_quote_text(name).text, factor, weak, count);
}

void ny_judge_replication(const ny_cli_roster *roster, const json_t *tables, json_t *findings) {
    const json_t *rows = json_object_get(tables, "tables");
    uint64_t live_servers = count_live_tablet_servers(roster);
    for (size_t i = 0; i < json_array_size(rows); i++) judge_table(json_array_get(rows, i), live_servers, findings);
}

/* A consumer that lags by less than the table keeps anyway holds nothing back. */
void ny_judge_holds(const json_t *holds, json_t *findings) {
    const json_t *rows = json_object_get(holds, "holds");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *hold = json_array_get(rows, i);
        uint64_t lag_sec = ny_json_get_count(hold, "lag_sec"), age_sec = ny_json_get_count(hold, "history_age_sec");
        if (json_is_null(json_object_get(hold, "history_age_sec")) || lag_sec <= NY_MAX(age_sec, HOLD_LAG_SEC_MIN))
            continue;
        ny_finding finding = {"pinned-history", NY_WARNING, .table = ny_json_get_text(hold, "table"),
                              .consumer = ny_json_get_text(hold, "consumer"),
                              .remedy = "Start the consumer again, or free the history with DROP CONSUMER. Past the "
                                        "cap on holds it loses changes; SHOW CONSUMERS says whether it has."};
        ny_findings_add(findings, finding,
                        "Consumer %s is %.1f hours behind on table %s, which by itself keeps %.1f hours of history",
                        ny_quote_text(finding.consumer).text, (double)lag_sec / SEC_PER_HOUR,
                        ny_quote_text(finding.table).text, (double)age_sec / SEC_PER_HOUR);
    }
}
