/* Who is at the other end of a connection, and whom a method is for. */
#pragma once

#include "base/common.h"

enum { NY_USER_BYTES_MAX = 255 };

/* The numbers pass between servers. */
typedef enum {
    NY_BY_NOTHING = 0,
    NY_BY_PLAIN = 1, /* The name is only claimed. */
    NY_BY_KERBEROS = 2,
    NY_BY_TOKEN = 3,
    NY_BY_JWT = 4,
    NY_BY_CERTIFICATE = 5,
} ny_login_kind;

/* A union of these; zero is nobody. */
typedef unsigned ny_audience;
enum {
    NY_FOR_USERS = 1,   /* --user_acl, the administrators and the servers' own user. */
    NY_FOR_ADMINS = 2,  /* --superuser_acl, or without one the servers' own user. */
    NY_FOR_SERVERS = 4, /* Their own user, but not by a token or a JWT, and whoever the cluster has certified. */
    NY_FOR_ALL = NY_FOR_USERS | NY_FOR_ADMINS | NY_FOR_SERVERS,
};

typedef struct ny_identity {
    char user[NY_USER_BYTES_MAX + 1];
    char principal[NY_USER_BYTES_MAX + 1]; /* Of Kerberos, or empty. */
    ny_login_kind how;
    bool is_proven; /* Not by SASL PLAIN, nor by a token that rests on it. */
    bool is_encrypted;
    bool is_confidential;  /* Encrypted, or within this machine: only then may it be given a token. */
    ny_audience member_of; /* All of them while security is off. */
} ny_identity;
