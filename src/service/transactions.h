/* A master's calls about transactions: Kudu's TxnManagerService, and the one method that Nyala's own client uses. */
#pragma once

#include "service/server.h"

extern const ny_service ny_txn_manager_service, ny_transact_service;
