/* The words of Ranger's policies that the rest of Nyala needs. */
#pragma once

/* The access types of the service type kudu. */
typedef enum {
    NY_ACCESS_SELECT,
    NY_ACCESS_INSERT,
    NY_ACCESS_UPDATE,
    NY_ACCESS_DELETE,
    NY_ACCESS_ALTER,
    NY_ACCESS_CREATE,
    NY_ACCESS_DROP,
    NY_ACCESS_METADATA,
    NY_ACCESS_ALL,
    NY_ACCESS_ADMIN, /* No access type: an item's delegateAdmin. */
} ny_access;

/* The masks of the service type hive, but CUSTOM. Tokens carry these numbers. */
typedef enum {
    NY_MASK_NONE = 0,
    NY_MASK_REDACT = 1, /* Ranger's MASK. */
    NY_MASK_SHOW_LAST_4 = 2,
    NY_MASK_SHOW_FIRST_4 = 3,
    NY_MASK_HASH = 4,
    NY_MASK_NULL = 5,
    NY_MASK_DATE_SHOW_YEAR = 6,
} ny_mask_kind;
