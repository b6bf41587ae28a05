/* Which replicas a member holds and has held, as records in its log. They cost no file and share its syncs, a full disk
 * still takes them, and they cannot be lost apart from the votes that they guard. See docs/formats/member.md. */
#pragma once

#include "base/id.h"
#include "wal/wal.h"

/* Raft ids are odd. A replica's seat is in the even group below its own, and this one holds the clock's bound. */
enum { NY_CLOCK_GROUP = 2 };

/* The log stores these numbers. */
typedef enum {
    NY_SEAT_PLACE = 0,   /* No seat, but stored like one: see ny_seat_of_place. */
    NY_SEAT_HELD = 1,    /* If its folder is missing, it is lost. */
    NY_SEAT_REMOVED = 2, /* From a tablet that lives on, so it is remembered for good. */
    NY_SEAT_DROPPED = 3, /* With its tablet. It is forgotten once its folder is durably gone. */
} ny_seat_state;

typedef struct {
    ny_id tablet_id;
    uint64_t raft_id, joined_index;
    ny_seat_state state;
} ny_seat;
typedef NY_ARRAY(ny_seat) ny_seats;

bool ny_roster_can_hold(uint64_t raft_id, uint64_t joined_index); /* For those that another server names. */
/* Fills an empty array with the seat of each tablet's latest incarnation, by tablet id. */
void ny_roster_load(ny_wal *wal, ny_seats *out);
/* Blocks until they are durable. */
NY_MUST_USE ny_code ny_roster_store(ny_os *os, ny_wal *wal, const ny_seat *seats, size_t count, ny_status *status);
/* Says which root has the replica's folder, in the even group above its own. Without one it is the metadata root. */
ny_seat ny_seat_of_place(uint64_t raft_id, ny_uuid root);
bool ny_roster_find_place(ny_wal *wal, uint64_t raft_id, ny_uuid *root);
void ny_roster_forget_place(ny_wal *wal, uint64_t raft_id);
void ny_roster_forget(ny_wal *wal, const ny_seat *seat);
/* Forgets every group but the clock's, these seats, and the replicas that they hold, with their places. */
void ny_roster_forget_others(ny_wal *wal, const ny_seats *seats);

const ny_seat *ny_seats_find(const ny_seats *sorted, const ny_id *tablet_id); /* Or NULL. */
void ny_seats_sort(ny_seats *seats);
void ny_groups_sort(ny_wal_groups *groups);
bool ny_groups_contain(const ny_wal_groups *sorted, uint64_t group);
