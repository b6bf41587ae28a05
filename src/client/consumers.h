/* The named consumers of a table's change feed. `table_name` is that of the table or of its companion. */
#pragma once

#include "client/client.h"

typedef struct {
    char *table_name; /* Without the suffix. */
    char *name;
    ny_timestamp position;
    int64_t lag_micros; /* From the position to the present; never negative. */
    bool has_expired;   /* Some tablet no longer has all of its changes since the position. */
} ny_consumer;
typedef NY_ARRAY(ny_consumer) ny_consumers;

/* Appends the table's consumers by name, or with NULL those of every table. */
NY_MUST_USE ny_code ny_client_list_consumers(ny_client *client, const char *table_name, ny_consumers *out,
                                             ny_status *status);
void ny_consumers_free(ny_consumers *consumers);

/* Creates or moves a hold on this very companion, whichever table has its name by now. The cursor may be NULL. */
NY_MUST_USE ny_code ny_client_set_hold(ny_client *client, const ny_table *companion, const char *consumer,
                                       ny_timestamp position, const char *cursor, ny_status *status);
/* NY_NOT_FOUND if there is no such table. *existed says whether there was such a consumer. */
NY_MUST_USE ny_code ny_client_drop_consumer(ny_client *client, const char *table_name, const char *consumer,
                                            bool *existed, ny_status *status);
