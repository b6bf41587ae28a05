/* The tablet server's reads: Scan, ScannerKeepAlive, Checksum and SplitKeyRange. */
#pragma once

#include "service/server.h"

extern const ny_service ny_scan_service;
