/* A folder of backups: its manifests, and the chains of pieces that make a table. */
#pragma once

#include "sql/backup/backup.h"
#include "sql/backup/manifest.h"

#define NY_BACKUP_MANIFEST_NAME "manifest.json"

/* Start with the first field. */
typedef struct {
    const ny_backup_options *options;
    NY_ARRAY(uint32_t) numbers;               /* Of the finished backups, ascending. */
    NY_ARRAY(ny_backup_manifest *) manifests; /* By place in `numbers`; NULL until read. */
    bool has_strangers;                       /* Names that no backup would have made. */
} ny_backup_folder;

NY_MUST_USE ny_code ny_backup_folder_read(ny_backup_folder *folder, ny_status *status);
void ny_backup_folder_free(ny_backup_folder *folder);
/* The one that the options choose. It fails if there is none. */
NY_MUST_USE ny_code ny_backup_folder_choose(ny_backup_folder *folder, const ny_backup_manifest **out,
                                            ny_status *status);
/* What these give is borrowed from the folder. */
NY_MUST_USE ny_code ny_backup_folder_manifest(ny_backup_folder *folder, uint32_t number, const ny_backup_manifest **out,
                                              ny_status *status);
typedef struct {
    uint32_t number;
    const ny_backup_piece *piece;
} ny_backup_link;
typedef NY_ARRAY(ny_backup_link) ny_backup_chain;
/* Replaces the chain's links by `newest` and those that it builds on, so that the full piece comes last. */
NY_MUST_USE ny_code ny_backup_folder_chain(ny_backup_folder *folder, ny_backup_link newest, ny_backup_chain *chain,
                                           ny_status *status);
typedef NY_ARRAY(const ny_backup_piece *) ny_backup_pieces;
/* Appends those of the tables that the options name. */
NY_MUST_USE ny_code ny_backup_choose_pieces(const ny_backup_options *options, const ny_backup_manifest *manifest,
                                            ny_backup_pieces *out, ny_status *status);

NY_RETURNS_MEMORY char *ny_backup_path(const ny_backup_options *options, uint32_t number, const char *name);
NY_RETURNS_MEMORY char *ny_backup_link_path(const ny_backup_options *options, ny_backup_link link);
/* Syncs a file that has just been written, and sets the piece's size and checksum from it. */
NY_MUST_USE ny_code ny_backup_measure_file(const ny_backup_options *options, const char *path, ny_backup_piece *piece,
                                           ny_status *status);
/* Checks the file's size and, if `in_full`, its checksum. */
NY_MUST_USE ny_code ny_backup_check_link(const ny_backup_options *options, ny_backup_link link, bool in_full,
                                         ny_status *status);

ny_backup_summary ny_backup_summarize(const ny_backup_manifest *manifest);
void ny_backup_note(const ny_backup_options *options, const char *format, ...) NY_PRINTF(2, 3);
/* Shows progress, and fails after an interrupt. */
NY_MUST_USE ny_code ny_backup_advance(const ny_backup_options *options, const char *activity, double fraction,
                                      ny_status *status);
