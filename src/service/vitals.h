/* The topics that `nyala doctor` judges, as far as a node has them without a server. These add to a JSON object. */
#pragma once

#include <jansson.h>

#include "node/node.h"

/* The topic "vitals": admission, `disks` and `tablets`, with counts that only rise, so that two of them give rates. */
void ny_vitals_add(ny_node *node, json_t *out);
/* The topic "holds": a row for each consumer. A table's own history age goes before `age_sec`, and -1, for no
 * limit, gives null. */
void ny_vitals_add_holds(const ny_tables *tables, int64_t age_sec, int64_t now_micros, json_t *out);
