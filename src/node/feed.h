/* What a node that keeps a catalog says about the time of change feeds. Tasks may call. */
#pragma once

#include "node/node.h"

/* For a server that is alone: a timestamp above every acknowledged write, at which a window may end. It is the present
 * unless a full disk could not log that. */
ny_timestamp ny_node_feed_now(ny_node *node);
ny_timestamp ny_node_latest_position(ny_node *node); /* No hold may be later. */
