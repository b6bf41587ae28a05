/* Tablet servers that hold no rows and run no Raft, on simulated machines. They speak to a real master in its own
 * messages and obey at once, and the members of a tablet agree by sharing one record of it. */
#pragma once

#include "cluster/cluster.h"
#include "os/simulated.h"

typedef struct puppets puppets;

typedef struct {
    ny_id id, cluster_id;
    ny_address address;
} puppet_master;

puppets *puppets_create(ny_sim_network *network, const puppet_master *master); /* They last as long as the process. */
void puppets_add(puppets *all);
void puppets_kill(puppets *all, size_t which);      /* Its tablets elect other leaders. */
void puppets_set_writing(puppets *all, bool is_on); /* Every leader then has new figures whenever it is asked. */
bool puppets_are_heard(const puppets *all);         /* The master has acknowledged all that they have to say. */
bool puppets_are_whole(const puppets *all, uint32_t replica_count); /* Each tablet has just so many, all alive. */
double puppets_cpu_seconds(const puppets *all);
