/* Faults of servers that have several disks. Each lasts until the cluster has shown that it copes, with writers and
 * readers at work, and fails the run if it does not. Every tablet has three replicas, and is whole before and after. */
#pragma once

#include "world.h"

void disks_await_whole(world *all);

void disks_break(world *all);     /* A root gives EIO, and perhaps comes back with what it had. */
void disks_vanish(world *all);    /* A root, or what is in it, goes away, and likewise. */
void disks_rot_files(world *all); /* Of one tablet, on one server or two. */
void disks_rot_log(world *all);
void disks_fill(world *all); /* Of one server, of some, or of all. */
void disks_slow_down(world *all);
