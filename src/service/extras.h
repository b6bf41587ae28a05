/* The two parts of nyala.NyalaService, for a master's port and for a tablet server's. */
#pragma once

#include "service/server.h"

extern const ny_service ny_extras_service, ny_maintenance_service;
