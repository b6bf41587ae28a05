#include "auth/ranger/decide.h"

static const char in_doubt[] = "the policy depends on something that cannot be evaluated";

ny_ranger_asker ny_ranger_asker_make(const ny_service_state *service, const char *user, ny_name_set groups,
                                     int64_t now_ms, ny_arena *arena) {
    ny_document *const *documents = service->documents;
    return (ny_ranger_asker){
        .set = documents[NY_POLICIES] ? documents[NY_POLICIES]->policies : NULL,
        .tags = documents[NY_TAGS] ? documents[NY_TAGS]->tags : NULL,
        .user = user,
        .folded_user = ny_fold(user, arena),
        .groups = groups,
        .roles = ny_roles_of(documents[NY_ROLES] ? documents[NY_ROLES]->roles : NULL, user, groups, arena),
        .now_ms = now_ms,
    };
}

ny_truth ny_ranger_asker_is_among(const ny_ranger_asker *asker, const ny_principals *principals) {
    if (ny_name_set_has(principals->users, asker->user)) return NY_YES;
    return ny_either(ny_name_set_meets(principals->groups, asker->groups),
                     ny_name_set_meets(principals->roles, asker->roles));
}

/* What one request's target belongs to. */
typedef struct {
    const ny_ranger_asker *asker;
    const ny_target *target;
    const char *zone, *tag_zone;
    ny_tag_types tags;
    ny_arena arena;
} request;

/* A target that is only partly in a zone, or in several, is in none. */
static const ny_security_zone *find_zone(const ny_ranger_asker *asker, const ny_target *target) {
    const ny_security_zone *found = NULL;
    for (size_t i = 0; i < asker->set->zone_count; i++) {
        const ny_security_zone *zone = &asker->set->zones[i];
        for (size_t j = 0; j < zone->resource_count; j++) {
            ny_relation how;
            if (ny_resource_relate(&zone->resources[j], target, (ny_folded){0}, &how) == NY_NO) continue;
            if (how == NY_IS_BELOW || (found && found != zone)) return NULL;
            found = zone;
        }
    }
    return found;
}

static request begin_request(const ny_ranger_asker *asker, const ny_target *target) {
    const ny_security_zone *zone = find_zone(asker, target);
    request out = {.asker = asker, .target = target, .zone = zone ? zone->name : ""};
    out.tag_zone = zone && zone->has_tag_policies ? zone->name : "";
    if (asker->set->uses_tags)
        out.tags = ny_tags_of(asker->tags, target, asker->folded_user, asker->now_ms, &out.arena);
    return out;
}

static ny_truth covers_by_tag(const ny_policy *policy, const ny_tag_types *tags) {
    if (policy->has_tag_pattern) return tags->possible.count || tags->possible.is_partial ? NY_MAYBE : NY_NO;
    return ny_either(ny_name_set_meets(policy->tags, tags->certain),
                     ny_both(ny_name_set_meets(policy->tags, tags->possible), NY_MAYBE));
}

static ny_truth applies(const ny_policy *policy, ny_policy_type type, const request *asked) {
    if (policy->type != type || strcmp(policy->zone, policy->is_for_tags ? asked->tag_zone : asked->zone) != 0)
        return NY_NO;
    ny_truth covers = policy->is_for_tags ? covers_by_tag(policy, &asked->tags) : NY_NO;
    for (size_t i = 0; i < policy->resource_count; i++) {
        ny_relation how;
        ny_truth related = ny_resource_relate(&policy->resources[i], asked->target, asked->asker->folded_user, &how);
        if (how == NY_IS_TARGET) covers = ny_either(covers, related);
    }
    if (covers == NY_NO) return NY_NO;
    if (policy->is_conditional) covers = NY_MAYBE;
    return ny_both(covers, ny_schedules_hold(policy->schedules, asked->asker->now_ms));
}

static ny_truth item_matches(const ny_policy_item *item, const ny_ranger_asker *asker, ny_access access) {
    if (!(item->accesses & 1U << access)) return NY_NO;
    bool is_named = item->is_everyone || (item->names_owner && asker->is_owner);
    ny_truth is_among = is_named ? NY_YES : ny_ranger_asker_is_among(asker, &item->who);
    return item->is_conditional && !NY_PLANTED("conditions_always_hold") ? ny_both(is_among, NY_MAYBE) : is_among;
}

static ny_truth any_matches(ny_policy_items list, const ny_ranger_asker *asker, ny_access access) {
    ny_truth found = NY_NO;
    for (size_t i = 0; i < list.count && found != NY_YES; i++)
        found = ny_either(found, item_matches(&list.items[i], asker, access));
    return found;
}

static ny_truth matches_unless(ny_policy_items list, ny_policy_items exceptions, const ny_ranger_asker *asker,
                               ny_access access) {
    ny_truth found = any_matches(list, asker, access);
    return found == NY_NO ? NY_NO : ny_both(found, ny_not(any_matches(exceptions, asker, access)));
}

/* What one policy, which may apply, says by itself. */
static ny_ranger_outcome judge(const ny_policy *policy, ny_truth in_force, const ny_ranger_asker *asker,
                               ny_access access, const char **reason) {
    const ny_policy_items *lists = policy->lists;
    ny_truth denies = matches_unless(lists[NY_DENIES], lists[NY_DENY_EXCEPTIONS], asker, access);
    ny_truth allows = matches_unless(lists[NY_ALLOWS], lists[NY_ALLOW_EXCEPTIONS], asker, access);
    if (denies == NY_NO && policy->denies_all_else) {
        denies = ny_not(allows);
        if (denies != NY_NO) *reason = "matched deny-all-else policy";
    }
    if (denies == NY_NO) return ny_both(allows, in_force) == NY_YES ? NY_ALLOWED : NY_UNDECIDED;
    if (ny_both(denies, in_force) == NY_MAYBE) *reason = in_doubt;
    return NY_DENIED;
}

/* Policies for tags come first, and then the others, each by falling priority. At equal priority a deny wins. */
static bool can_change(const ny_decision *decision, const ny_policy *policy) {
    if (decision->outcome == NY_UNDECIDED) return true;
    if (decision->outcome == NY_DENIED || !decision->policy) return false;
    return policy->priority >= decision->policy->priority || NY_PLANTED("deny_beats_override");
}

static ny_decision first_decision(const request *asked) {
    ny_decision decision = {.zone = asked->zone};
    if (ny_ranger_asker_is_among(asked->asker, &asked->asker->set->superusers) != NY_YES) return decision;
    decision.outcome = NY_ALLOWED;
    decision.reason = "superuser";
    return decision;
}

static const ny_decision without_policies = {.outcome = NY_DENIED, .zone = "", .reason = "no policies are loaded"};

ny_decision ny_decide_access(const ny_ranger_asker *asker, const ny_target *target, ny_access access) {
    if (!asker->set) return without_policies;
    request asked = begin_request(asker, target);
    ny_decision decision = first_decision(&asked);
    for (size_t i = 0; i < asker->set->count; i++) {
        const ny_policy *policy = &asker->set->policies[i];
        bool is_open = can_change(&decision, policy);
        if (!is_open && decision.is_audited) break;
        ny_truth in_force = applies(policy, NY_ACCESS_POLICY, &asked);
        if (in_force == NY_NO) continue;
        decision.is_covered = true;
        decision.is_audited |= policy->is_audited;
        const char *reason = NULL;
        ny_ranger_outcome outcome = is_open ? judge(policy, in_force, asker, access, &reason) : NY_UNDECIDED;
        bool adds_nothing = outcome == NY_ALLOWED && decision.policy && policy->priority == decision.policy->priority;
        if (outcome == NY_UNDECIDED || adds_nothing) continue;
        decision.outcome = outcome;
        decision.policy = policy;
        decision.reason = reason;
    }
    ny_arena_free(&asked.arena);
    return decision;
}

/* Returns whether the policy settles it. */
static bool choose_item(const ny_policy *policy, ny_truth in_force, const ny_ranger_asker *asker,
                        ny_decision *decision) {
    const ny_policy_items *list = &policy->lists[NY_ALLOWS];
    for (size_t i = 0; i < list->count; i++) {
        ny_truth matches = item_matches(&list->items[i], asker, NY_ACCESS_SELECT);
        if (matches == NY_NO) continue;
        if (matches == NY_YES && policy->type == NY_FILTER_POLICY && !list->items[i].filter) return false;
        bool is_certain = ny_both(matches, in_force) == NY_YES;
        decision->outcome = is_certain ? NY_ALLOWED : NY_DENIED;
        decision->policy = policy;
        decision->item = is_certain ? &list->items[i] : NULL;
        decision->reason = is_certain ? NULL : in_doubt;
        decision->is_covered = true;
        decision->is_audited = policy->is_audited;
        return true;
    }
    return false;
}

/* Of policies of one priority, those for a tag on the target itself come first. */
static bool choose_view(const request *asked, ny_policy_type type, const ny_policy *policies, size_t count,
                        ny_decision *decision) {
    for (int is_own = asked->tags.own.count > 0; is_own >= 0; is_own--)
        for (size_t i = 0; i < count; i++) {
            if (is_own && ny_name_set_meets(policies[i].tags, asked->tags.own) == NY_NO) continue;
            ny_truth in_force = applies(&policies[i], type, asked);
            if (in_force != NY_NO && choose_item(&policies[i], in_force, asked->asker, decision)) return true;
        }
    return false;
}

ny_decision ny_decide_view(const ny_ranger_asker *asker, const ny_target *target, ny_policy_type type) {
    if (!asker->set) return without_policies;
    request asked = begin_request(asker, target);
    ny_decision decision = {.zone = asked.zone};
    bool is_settled = first_decision(&asked).outcome == NY_ALLOWED;
    const ny_policy *policies = asker->set->policies;
    for (size_t start = 0, end = 0; start < asker->set->count && !is_settled; start = end) {
        while (end < asker->set->count && policies[end].priority == policies[start].priority) end++;
        is_settled = choose_view(&asked, type, policies + start, end - start, &decision);
    }
    ny_arena_free(&asked.arena);
    return decision;
}
