/* Expressions that the catalog's relations and functions share. */
#pragma once

#define ROLE_OID(name) "(hash(" name ") % 2000000000 + 16384)::BIGINT"
#define QUOTED(name)                                                                                                   \
    "if(regexp_full_match(" name ", '[a-z_][a-z0-9_]*') AND " name " <> 'default', " name ", '\"' || replace(" name    \
    ", '\"', '\"\"') || '\"')"
