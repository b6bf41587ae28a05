/* Kudu's MasterService, and the master's side of heartbeats. */
#pragma once

#include "service/server.h"

extern const ny_service ny_master_service;
