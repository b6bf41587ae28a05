/* Ranger's evaluation of one request, without I/O. */
#pragma once

#include "auth/ranger/document.h"

/* Who asks which service, and when. It borrows everything. */
typedef struct {
    const ny_policy_set *set; /* NULL if the policies have never been loaded. */
    const ny_tags *tags;
    const char *user;
    ny_folded folded_user;
    ny_name_set groups, roles;
    bool is_owner; /* Items for {OWNER} count. */
    int64_t now_ms;
} ny_ranger_asker;
ny_ranger_asker ny_ranger_asker_make(const ny_service_state *service, const char *user, ny_name_set groups,
                                     int64_t now_ms, ny_arena *arena);
ny_truth ny_ranger_asker_is_among(const ny_ranger_asker *asker, const ny_principals *principals);

typedef enum { NY_UNDECIDED, NY_ALLOWED, NY_DENIED } ny_ranger_outcome;
typedef struct {
    ny_ranger_outcome outcome;
    const ny_policy *policy;    /* That decided, or NULL. */
    const ny_policy_item *item; /* Of a mask or row filter. */
    const char *zone;           /* Empty for none. */
    const char *reason;         /* Or NULL. */
    bool is_covered;            /* Some policy is about the target. */
    bool is_audited;            /* And asks for a record. */
} ny_decision;

ny_decision ny_decide_access(const ny_ranger_asker *asker, const ny_target *target, ny_access access);
/* The first mask or row filter that applies: NY_ALLOWED with its item, or NY_UNDECIDED for none. NY_DENIED if it cannot
 * be known which. */
ny_decision ny_decide_view(const ny_ranger_asker *asker, const ny_target *target, ny_policy_type type);
