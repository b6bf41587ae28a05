/* A server's settings, under Kudu's names and in the syntax of gflags. docs/server.md describes each. */
#pragma once

#include "base/memory.h"
#include "base/status.h"
#include "os/os.h"

#define NY_LOOPBACK "127.0.0.1"

/* The flags that Nyala honours. A LIVE one may change while the server runs, so read it where it is used.
 * SWITCH(name, default, when), NUMBER(name, default, least, most, when), TEXT(name, default); each ends with help. */
#define NY_FLAG_LIST(SWITCH, NUMBER, TEXT)                                                                             \
    TEXT(fs_wal_dir, "", "The directory for the log, and by default for all else")                                     \
    TEXT(fs_wal_dirs, "", "Instead: several, with commas, each with a log of its own")                                 \
    TEXT(fs_data_dirs, "", "The directories for tablets; by default the WAL directories")                              \
    TEXT(fs_metadata_dir, "", "Where the server's identity is; by default the first WAL directory")                    \
    NUMBER(fs_stall_timeout_ms, 20000, 0, INT32_MAX, LIVE, "One of several disks fails if it hangs this long")         \
    NUMBER(fs_wal_dir_reserved_bytes, -1, -1, INT64_MAX, LIVE, "Refuse writes when less is free there; -1: 1%")        \
    NUMBER(fs_data_dirs_reserved_bytes, -1, -1, INT64_MAX, LIVE, "The same for each data directory")                   \
    NUMBER(scrub_bytes_per_sec, 8 << 20, 0, INT64_C(1) << 40, LIVE, "How fast to check files for rot; 0: never")       \
    NUMBER(scrub_period_sec, 604800, 0, INT32_MAX, LIVE, "From the start of one such pass to the next")                \
    TEXT(rpc_bind_addresses, NY_LOOPBACK, "Where to listen: HOST[:PORT],... Port 0 picks a free one")                  \
    TEXT(rpc_advertised_addresses, "", "Where clients reach this server, if not where it listens")                     \
    SWITCH(rpc_reuseport, false, FIXED, "Bind with SO_REUSEPORT")                                                      \
    SWITCH(webserver_enabled, true, FIXED, "Serve pages and metrics over HTTP")                                        \
    TEXT(webserver_interface, "", "The host on which to do so; by default that of the RPC port")                       \
    NUMBER(webserver_port, -1, -1, 65535, FIXED, "Its port; -1: 8051 on a master, else 8050; 0: a free one")           \
    TEXT(webserver_advertised_addresses, "", "Where browsers reach it, if not where it listens")                       \
    TEXT(webserver_certificate_file, "", "Serve HTTPS, with this certificate and its chain, in PEM")                   \
    TEXT(webserver_private_key_file, "", "Its key, in PEM")                                                            \
    TEXT(webserver_private_key_password_cmd, "", "A command that prints the password of that key")                     \
    TEXT(webserver_tls_min_protocol, "TLSv1.2", "TLSv1.2 or TLSv1.3")                                                  \
    TEXT(webserver_tls_ciphers, "", "The ciphers allowed under TLS 1.2, as an OpenSSL list")                           \
    TEXT(webserver_tls_ciphersuites, "", "Those allowed under TLS 1.3")                                                \
    NUMBER(webserver_hsts_max_age_seconds, -1, -1, INT32_MAX, LIVE, "For Strict-Transport-Security; -1: none")         \
    SWITCH(webserver_hsts_include_sub_domains, false, LIVE, "Whether that covers subdomains")                          \
    TEXT(webserver_authentication, "auto", "Whether pages need a login: required, disabled, or auto for as RPCs")      \
    SWITCH(webserver_require_spnego, false, FIXED, "They need one, and Kerberos gives it")                             \
    TEXT(spnego_keytab_file, "", "The keytab with the HTTP/ principal; by default --keytab_file")                      \
    TEXT(webserver_password_file, "", "Not supported: with it there is no web port")                                   \
    TEXT(webserver_acl, "", "Who may use the pages beside superusers, with commas; *: whoever logs in")                \
    TEXT(webserver_prometheus_token_cmd, "", "A command that prints a bearer token for metrics alone")                 \
    SWITCH(metrics_enabled, true, LIVE,                                                                                \
           "Count rows, time calls and keep history; off only to measure what that costs")                             \
    NUMBER(metrics_history_step_sec, 5, 0, 3600, FIXED, "Between the points of the dashboard's charts; 0: none")       \
    TEXT(sql_interface, "", "The host of --sql_port; by default that of the RPC port")                                 \
    NUMBER(sql_max_connections, 100, 1, 10000, FIXED, "How many clients it serves at once")                            \
    NUMBER(sql_login_timeout_sec, 10, 1, INT32_MAX, LIVE, "How long one may take to log in")                           \
    NUMBER(sql_stall_timeout_sec, 600, 0, INT32_MAX, LIVE, "Or to take rows, or go on in a transaction; 0: any")       \
    NUMBER(sql_idle_timeout_sec, 0, 0, INT32_MAX, LIVE, "Close its other connections when idle this long; 0: never")   \
    TEXT(sql_certificate_file, "", "The certificate and chain that it shows, in PEM, instead of the server's own")     \
    TEXT(sql_private_key_file, "", "Its key, in PEM")                                                                  \
    TEXT(sql_private_key_password_cmd, "", "A command that prints the password of that key")                           \
    TEXT(master_addresses, "", "All masters of the cluster, in the same order on each")                                \
    TEXT(tserver_master_addrs, "127.0.0.1:7051", "The masters that a tablet server reports to")                        \
    SWITCH(master_auto_join_cluster, true, FIXED, "A new master asks to become one of the running masters")            \
    TEXT(local_ip_for_outbound_sockets, "", "The address from which to send packets to other servers")                 \
    TEXT(server_dump_info_path, "", "A file to write the server's identity and addresses to, once it listens")         \
    TEXT(server_dump_info_format, "json", "The format of that file: json or pb")                                       \
    NUMBER(memory_limit_hard_bytes, 0, 0, INT64_MAX, FIXED, "Memory for the whole process; 0 sizes it from RAM")       \
    NUMBER(tablet_transaction_memory_limit_mb, 64, -1, INT32_MAX, FIXED, "For a tablet's writes in flight; -1: any")   \
    NUMBER(sql_port, -1, -1, 65535, FIXED, "Serve SQL to PostgreSQL's clients on this port; -1: no; 0: a free one")    \
    NUMBER(sql_memory_limit_bytes, 0, 0, INT64_MAX, FIXED, "With it, the part of the memory for SQL; 0: two fifths")   \
    NUMBER(sql_query_memory_bytes, 0, 0, INT64_MAX, FIXED, "The part of that for each query; 0 sizes it")              \
    NUMBER(sql_spill_limit_bytes, 0, 0, INT64_MAX, FIXED, "Disk for what each query spills; 0 sizes it")               \
    NUMBER(sql_queue_timeout_ms, 60000, 0, INT32_MAX, LIVE, "How long a query may wait for its memory")                \
    NUMBER(sql_query_timeout_ms, 0, 0, INT32_MAX, FIXED, "How long it may then run; 0: for ever")                      \
    NUMBER(flush_threshold_secs, 120, 0, INT32_MAX, LIVE, "Flush a tablet whose oldest unflushed write is this old")   \
    NUMBER(flush_threshold_mb, 1024, 0, INT32_MAX, LIVE, "Flush a tablet that holds this many MiB, at the latest")     \
    NUMBER(tablet_history_max_age_sec, 604800, -1, INT32_MAX, LIVE, "History to keep, unless a table says; -1: all")   \
    NUMBER(scanner_ttl_ms, 60000, 1, INT32_MAX, LIVE, "How long an unused scanner stays open")                         \
    NUMBER(heartbeat_interval_ms, 1000, 1, INT32_MAX, LIVE, "How often a tablet server reports to the masters")        \
    NUMBER(raft_heartbeat_interval_ms, 500, 1, INT32_MAX, FIXED, "Times the next flag: the silence that is failure")   \
    TEXT(leader_failure_max_missed_heartbeat_periods, "3", "See the flag before")                                      \
    NUMBER(tserver_unresponsive_timeout_ms, 60000, 1, INT32_MAX, LIVE, "A server this long silent gets no tablets")    \
    NUMBER(follower_unavailable_considered_failed_sec, 300, 0, INT32_MAX, LIVE, "When to replace its replicas")        \
    NUMBER(tablet_creation_timeout_ms, 30000, 1, INT32_MAX, LIVE, "A new tablet without a leader is placed again")     \
    NUMBER(tablet_copy_throttler_bytes_per_sec, 0, 0, INT64_MAX, FIXED, "For all copies that it sends; 0: no limit")   \
    SWITCH(auto_rebalancing_enabled, true, LIVE, "Move replicas and leaders to even out the servers")                  \
    NUMBER(clock_error_bound_usec, 0, 0, 1000000, LIVE, "How far any server's clock may be off, for COMMIT_WAIT")      \
    NUMBER(default_num_replicas, 0, 0, 7, LIVE, "Replicas of a table that does not say; 0 for the usual")              \
    NUMBER(default_deleted_table_reserve_seconds, 0, 0, INT32_MAX, LIVE, "How long a dropped table can be recalled")   \
    NUMBER(max_num_columns, 300, 1, INT32_MAX, LIVE, "The most columns that clients may give a table")                 \
    NUMBER(table_locations_ttl_ms, 300000, 0, INT32_MAX, LIVE, "How long clients may remember where tablets are")      \
    TEXT(location_mapping_cmd, "", "A program that prints the location of the host that it is given")                  \
    SWITCH(master_client_location_assignment_enabled, false, LIVE, "Give locations to clients too")                    \
    SWITCH(enable_per_range_hash_schemas, true, FIXED, "Offer range-specific hash schemas")                            \
    SWITCH(master_support_ignore_operations, true, FIXED, "Offer INSERT_IGNORE and its kin")                           \
    SWITCH(master_support_immutable_column_attribute, true, FIXED, "Offer immutable columns")                          \
    SWITCH(master_support_auto_incrementing_column, true, FIXED, "Offer auto-incrementing columns")                    \
    SWITCH(txn_manager_enabled, true, FIXED, "Offer Kudu's transactions to its clients")                               \
    NUMBER(txn_keepalive_interval_ms, 0, 0, INT32_MAX, LIVE, "Abort a transaction this long unheard of; 0: 30 s")      \
    SWITCH(txn_schedule_background_tasks, true, LIVE, "Off only in tests: commits and aborts stay in progress")        \
    NUMBER(txn_status_manager_inject_latency_finalize_commit_ms, 0, 0, INT32_MAX, LIVE, "For tests: slows commits")    \
    TEXT(keytab_file, "", "The server's Kerberos keys; with them, it takes Kerberos logins")                           \
    TEXT(principal, "kudu/_HOST", "Its principal in that keytab; _HOST is this machine's full name")                   \
    SWITCH(use_system_auth_to_local, true, FIXED, "Map principals to users by the rules of krb5.conf")                 \
    SWITCH(allow_world_readable_credentials, false, FIXED, "Start although anyone can read the keytab or a key")       \
    SWITCH(enable_jwt_token_auth, false, FIXED, "Take JSON Web Tokens as logins")                                      \
    TEXT(jwks_file_path, "", "A file with the keys that sign them")                                                    \
    TEXT(jwks_url, "", "Instead: where to fetch those keys")                                                           \
    SWITCH(jwks_verify_server_certificate, true, FIXED, "Check the certificate of an https URL")                       \
    TEXT(trusted_certificate_file, "", "The authorities for that check, if not the system's")                          \
    NUMBER(jwks_update_frequency_s, 60, 1, INT32_MAX, FIXED, "How long keys are used before they are read again")      \
    NUMBER(jwks_pulling_timeout_s, 10, 1, INT32_MAX, FIXED, "How long fetching them may take")                         \
    TEXT(jwt_issuer, "", "The issuer that a JWT must name; by default any")                                            \
    TEXT(jwt_audience, "", "An audience that a JWT must name; by default none is needed")                              \
    NUMBER(rpc_max_message_size, 52428800, 1 << 20, INT32_MAX, FIXED, "The largest request, in bytes")                 \
    NUMBER(rpc_negotiation_timeout_ms, 3000, 1, INT32_MAX, FIXED, "How long a new connection may take to log in")      \
    NUMBER(rpc_default_keepalive_time_ms, 65000, -1, INT32_MAX, FIXED, "Close connections idle this long; -1: never")  \
    NUMBER(rpc_duration_too_long_ms, 1000, 0, INT32_MAX, LIVE, "Log the stages of calls that take longer")             \
    TEXT(rpc_authentication, "", "optional, required or disabled; by default optional, or as --credentials needs")     \
    TEXT(rpc_encryption, "", "The same for TLS")                                                                       \
    SWITCH(rpc_encrypt_loopback_connections, false, FIXED, "Encrypt within one machine too")                           \
    TEXT(rpc_certificate_file, "", "This server's certificate and its chain in PEM, instead of the masters' issue")    \
    TEXT(rpc_private_key_file, "", "Its key")                                                                          \
    TEXT(rpc_private_key_password_cmd, "", "A command that prints the key's password")                                 \
    TEXT(rpc_ca_certificate_file, "", "The authorities that such certificates lead to")                                \
    TEXT(rpc_tls_min_protocol, "TLSv1.2", "Or TLSv1.3")                                                                \
    TEXT(rpc_tls_excluded_protocols, "", "Versions of TLS not to speak, with commas")                                  \
    TEXT(rpc_tls_ciphers, "", "For TLS 1.2, in OpenSSL's syntax; by default ECDHE with AES-GCM or ChaCha20")           \
    TEXT(rpc_tls_ciphersuites, "", "The same for TLS 1.3")                                                             \
    TEXT(user_acl, "*", "The users who may connect, with commas")                                                      \
    TEXT(superuser_acl, "", "The administrators; by default the servers' own user")                                    \
    TEXT(trusted_subnets, "private", "From where clients may come unauthenticated or unencrypted")                     \
    TEXT(credentials, "", "The cluster's file from 'nyala credentials create', which secures it")                      \
    NUMBER(authn_token_validity_seconds, 604800, 1, INT32_MAX, FIXED, "How long a token logs its user in")             \
    NUMBER(authz_token_validity_seconds, 300, 1, INT32_MAX, FIXED, "How long a token opens its table")                 \
    NUMBER(tsk_rotation_seconds, 86400, 1, INT32_MAX, FIXED, "How long each of the catalog's keys signs tokens")       \
    NUMBER(ipki_ca_cert_expiration_seconds, 630720000, 4, INT64_MAX, FIXED, "The life of the masters' certificate")    \
    NUMBER(ipki_server_cert_expiration_seconds, 315360000, 4, INT64_MAX, FIXED, "And of those that servers get")       \
    TEXT(ipki_private_key_password_cmd, "", "Prints the password under which the masters' key is stored")              \
    TEXT(tsk_private_key_password_cmd, "", "The same for the keys that sign tokens")                                   \
    SWITCH(tserver_enforce_access_control, false, FIXED, "Demand tokens even if no master has Ranger policies")        \
    TEXT(ranger_config_path, "", "The directory of ranger-kudu-security.xml and ranger-kudu-audit.xml")                \
    TEXT(ranger_policy_file, "", "Instead of Ranger Admin: a file of policies, as it serves them")                     \
    TEXT(ranger_roles_file, "", "With that: a file of roles")                                                          \
    TEXT(ranger_hive_service, "", "The Ranger service of type hive whose masks and row filters hold")                  \
    TEXT(ranger_hive_policy_file, "", "Instead: a file of its policies")                                               \
    TEXT(ranger_audit_file, "", "Where to append decisions, whatever ranger-kudu-audit.xml says")                      \
    TEXT(ranger_default_database, "default", "The database, for Ranger, of a table with no dot in its name")           \
    TEXT(trusted_user_acl, "", "Users, with commas, whom Ranger's policies do not bind")                               \
    NUMBER(minloglevel, 0, 0, 3, LIVE, "Log from this level up: 0 information, 1 warnings, 2 errors")                  \
    NUMBER(v, 0, 0, INT32_MAX, LIVE, "Above 0, log details too")                                                       \
    SWITCH(help, false, FIXED, "Show this help")                                                                       \
    SWITCH(version, false, FIXED, "Show the version")

/* Any thread may read the fields. Texts are never NULL and never change once parsed. */
typedef struct {
#define NY_SWITCH_FIELD(name, ...) atomic_bool name;
#define NY_NUMBER_FIELD(name, ...) _Atomic int64_t name;
#define NY_TEXT_FIELD(name, ...) const char *name;
    NY_FLAG_LIST(NY_SWITCH_FIELD, NY_NUMBER_FIELD, NY_TEXT_FIELD)
    const char *directory; /* No flag: what `nyala serve` was given, or NULL. */
    struct ny_flag_store *store;
} ny_flags;

NY_RETURNS_MEMORY ny_flags *ny_flags_create(void);
void ny_flags_free(ny_flags *flags); /* Accepts NULL. */

/* Before any other thread knows the flags. Reads a command line, with the files and variables that it names. Kudu's
 * other flags are only remembered, unless one demands protection that Nyala cannot give: NY_NOT_SUPPORTED. */
NY_MUST_USE ny_code ny_flags_parse(ny_flags *flags, ny_os *os, size_t word_count, const char *const *words,
                                   ny_status *status);

/* From any thread. NY_NOT_FOUND for an unknown name, NY_ILLEGAL_STATE for a flag that cannot change now.
 * *old_value is in the arena. */
NY_MUST_USE ny_code ny_flags_change(ny_flags *flags, const char *name, const char *value, ny_arena *arena,
                                    const char **old_value, ny_status *status);

typedef struct {
    const char *name, *value;
    const char *help; /* NULL for a flag that has no effect. */
    bool is_default, is_live;
} ny_flag_report;
typedef NY_ARRAY(ny_flag_report) ny_flag_reports;
/* Appends the flags that are honoured, then those that were given and are not. Their texts are in the arena, and
 * hold no secrets. */
void ny_flags_report(ny_flags *flags, ny_arena *arena, ny_flag_reports *out);
