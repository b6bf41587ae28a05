/* Failures of a call as such, as opposed to those that a method reports in its reply. The numbers are Kudu's. */
#pragma once

typedef enum {
    NY_RPC_NO_ERROR = 0,
    NY_RPC_APPLICATION = 1,
    NY_RPC_NO_SUCH_METHOD = 2,
    NY_RPC_NO_SUCH_SERVICE = 3,
    NY_RPC_TOO_BUSY = 4, /* The only way to report overload that makes every client wait and retry. */
    NY_RPC_INVALID_REQUEST = 5,
    NY_RPC_REQUEST_STALE = 6,
    NY_RPC_UNAVAILABLE = 7,          /* Starting or stopping. Clients retry. */
    NY_RPC_INVALID_AUTHZ_TOKEN = 17, /* Clients fetch a new one and retry. */
    /* These end the connection, except that a call of the wrong audience is unauthorized alone. */
    NY_RPC_FATAL_UNKNOWN = 10,
    NY_RPC_FATAL_SHUTTING_DOWN = 11,
    NY_RPC_FATAL_INVALID_HEADER = 12,
    NY_RPC_FATAL_VERSION_MISMATCH = 14,
    NY_RPC_FATAL_UNAUTHORIZED = 15,
    NY_RPC_FATAL_INVALID_AUTHN_TOKEN = 16, /* Clients fetch a new one with their primary credentials, and retry. */
    NY_RPC_FATAL_INVALID_JWT = 18,
} ny_rpc_error;
