/* Kudu's MasterService. */
#pragma once

#include "service/server.h"

#define NY_MASTER_SERVICE "kudu.master.MasterService"

extern const ny_service ny_master_service;
