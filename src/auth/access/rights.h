/* Works out from Ranger's policies what a user may do with a table's rows. */
#pragma once

#include "auth/access/view.h"
#include "auth/ranger/ranger.h"
#include "catalog/table.h"

typedef struct {
    ny_table_view view;
    /* A row filter, a mask, or a deny of a column under a select on the table applies. An alter could lift it, since
     * policies go by name. */
    bool is_restricted;
    bool may_write; /* If policies allow it too. Else the outcomes of writes would tell of what is hidden. */
} ny_table_rights;

/* `table` is a stored one, which policies know as `name`. `options` are ny_ask_option. The result is in the arena. */
ny_table_rights ny_table_rights_of(ny_inquiry *inquiry, const ny_table *table, const char *name, unsigned options,
                                   ny_arena *arena);
