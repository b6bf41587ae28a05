/* The part of nyala.NyalaService by which Nyala's client follows a feed. */
#pragma once

#include "service/server.h"

extern const ny_service ny_change_wait_service;
