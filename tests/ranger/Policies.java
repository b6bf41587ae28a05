import java.time.Instant;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Supplier;

/** Random policies, roles and tags in the form of Ranger's JSON, from so few names that they often meet. */
final class Policies {
    static final List<String> LEVELS = List.of("database", "table", "column");
    static final List<String> USERS = List.of("ann", "bob", "Ann", "ab");
    static final List<String> GROUPS = List.of("staff", "sales", "ops");
    static final List<String> NAMES = List.of("a", "A", "ab", "abc", "b", "ann", "x_bob", "a.b", "é", "Éa", "*");
    static final List<String> ACCESSES =
            List.of("select", "insert", "update", "delete", "alter", "create", "drop", "metadata", "all");
    static final long MINUTE_MS = 60_000, DAY_MS = 24 * 60 * MINUTE_MS;

    // The first is only text to Kudu. To Hive it is the owner, whom Nyala does not put in.
    private static final List<String> PATTERNS = List.of("{OWNER}", "a", "ab", "AB", "b", "É", "a*", "*b", "a*c", "?",
            "a?", "?*a", "*a*", "**", "{USER}", "x_{USER}", "{USER}*", "a.b");
    private static final List<String> MARKERS = List.of("_ALL", "_READ", "_UPDATE", "_DELETE", "_CREATE", "_MANAGE");
    private static final List<String> ROLES = List.of("r1", "r2", "r3", "r4");
    private static final List<String> TAGS = List.of("PII", "pii", "OLD");
    private static final List<String> MASKS = List.of("MASK", "MASK_SHOW_LAST_4", "MASK_SHOW_FIRST_4", "MASK_HASH",
            "MASK_NULL", "MASK_NONE", "MASK_DATE_SHOW_YEAR", "CUSTOM");
    private static final List<String> TIME_ZONES =
            List.of("UTC", "Europe/Berlin", "America/Los_Angeles", "Asia/Kolkata", "GMT+5:30", "GMT-0800");

    private final Random random;
    private final boolean isHive, hasTags;
    private final long middleMs;
    private int lastId;

    Policies(Random random, boolean isHive) {
        this.random = random;
        this.isHive = isHive;
        hasTags = oneIn(4);
        // Ranger is an hour out on the days when clocks change, so these stay clear of them.
        middleMs = Instant.parse(pick(List.of("2026-01-01", "2028-02-29", "2027-07-01")) + "T00:00:00Z").toEpochMilli();
    }

    static Map<String, Object> object(Object... keysAndValues) {
        Map<String, Object> object = new LinkedHashMap<>();
        for (int i = 0; i < keysAndValues.length; i += 2) object.put((String) keysAndValues[i], keysAndValues[i + 1]);
        return object;
    }

    boolean oneIn(int count) {
        return random.nextInt(count) == 0;
    }

    <T> T pick(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    <T> List<T> some(int least, int most, Supplier<T> make) {
        List<T> made = new ArrayList<>();
        for (int count = random.nextInt(least, most + 1); count > 0; count--) made.add(make.get());
        return made;
    }

    <T> List<T> someOf(int least, int most, List<T> choices) {
        return some(least, most, () -> pick(choices)).stream().distinct().toList();
    }

    /** Mostly on the half hours at which schedules begin and end, or just beside them. */
    long instantMs() {
        return halfHourMs() + pick(List.of(0L, 0L, 1L, -1L, 1000L, 7 * MINUTE_MS));
    }

    private long halfHourMs() {
        return middleMs + random.nextInt(-4, 5) * DAY_MS + random.nextInt(48) * 30 * MINUTE_MS;
    }

    private Map<String, Object> level() {
        List<String> values = oneIn(2) ? List.of("*") : someOf(1, 3, PATTERNS.subList(isHive ? 1 : 0, PATTERNS.size()));
        return object("values", values, "isExcludes", oneIn(values.contains("*") ? 30 : 5));
    }

    private Map<String, Object> resource(int depth, Supplier<Object> level) {
        Map<String, Object> resource = object();
        for (String name : LEVELS.subList(0, depth)) resource.put(name, level.get());
        return resource;
    }

    private Map<String, Object> resourceFor(int policyType) {
        if (policyType == 0) return resource(pick(List.of(1, 2, 2, 3, 3, 3)), this::level);
        return resource(policyType == 1 ? 3 : 2, () -> oneIn(3) ? level() : object("values", someOf(3, 9, NAMES)));
    }

    private Map<String, Object> item(String prefix) {
        List<String> users = new ArrayList<>(someOf(0, 2, USERS)), groups = new ArrayList<>(someOf(0, 1, GROUPS));
        if (oneIn(12)) users.add("{USER}");
        if (oneIn(5)) users.add("{OWNER}");
        if (oneIn(8)) groups.add("public");
        List<String> types =
                isHive ? List.of("select") : someOf(1, 3, prefix.isEmpty() && oneIn(8) ? MARKERS : ACCESSES);
        return object("users", users, "groups", groups, "roles", someOf(0, 1, ROLES), "delegateAdmin", oneIn(4),
                "accesses",
                types.stream().map(type -> object("type", prefix + type, "isAllowed", !oneIn(20))).toList());
    }

    private Map<String, Object> viewItem(int policyType, String prefix) {
        Map<String, Object> item = item(prefix);
        if (policyType == 1) item.put("dataMaskInfo", object("dataMaskType", prefix + pick(MASKS)));
        else if (!oneIn(8)) item.put("rowFilterInfo", object("filterExpr", "c = " + random.nextInt(1000)));
        return item;
    }

    /** Ranger finds the last start only if there is one start a day, in every month, and by date at midnight. */
    private Map<String, Object> recurrence() {
        Map<String, Object> starts = object("minute", pick(List.of("0", "30")), "hour", "" + random.nextInt(24));
        starts.putAll(object("month", "*", "year", "*"));
        if (oneIn(3))
            starts.putAll(object("minute", "0", "hour", "0", "dayOfMonth", pick(List.of("1", "2,27", "1-3"))));
        else starts.put("dayOfWeek", pick(List.of("*", "1", "7", "2-6", "1,4")));
        return object("schedule", starts, "interval",
                object("days", random.nextInt(2), "hours", random.nextInt(24), "minutes", pick(List.of(0, 30))));
    }

    private Map<String, Object> schedule() {
        String zone = pick(TIME_ZONES);
        ZoneId id = java.util.TimeZone.getTimeZone(zone).toZoneId();
        DateTimeFormatter format = DateTimeFormatter.ofPattern("yyyy/MM/dd HH:mm:ss").withZone(id);
        Map<String, Object> schedule = object("timeZone", zone.equals("UTC") && oneIn(2) ? null : zone);
        if (oneIn(2)) schedule.put("startTime", format.format(Instant.ofEpochMilli(halfHourMs())));
        if (oneIn(2)) schedule.put("endTime", format.format(Instant.ofEpochMilli(halfHourMs())));
        if (oneIn(2)) schedule.put("recurrences", some(1, 2, this::recurrence));
        return schedule;
    }

    private Map<String, Object> policy(String zone, boolean isForTags) {
        int type = !isHive ? 0 : isForTags ? 1 : 1 + random.nextInt(2);
        String prefix = !isForTags ? "" : oneIn(8) ? "hbase:" : isHive ? "hive:" : "kudu:";
        Map<String, Object> policy = object("id", ++lastId, "name", "p" + random.nextInt(100) + "-" + lastId, "version",
                1, "policyType", type, "zoneName", zone, "isEnabled", !oneIn(12), "isAuditEnabled", !oneIn(3));
        // Once a tag has decided, Ranger can stop at an override that does not even match.
        policy.put("policyPriority", (!hasTags || (isForTags && !isHive)) && oneIn(4) ? 1 : 0);
        policy.put("resources", isForTags ? object("tag", object("values", someOf(1, 2, TAGS))) : resourceFor(type));
        if (!isForTags && oneIn(8)) policy.put("additionalResources", some(1, 2, () -> resourceFor(type)));
        if (oneIn(4)) policy.put("validitySchedules", some(1, 2, this::schedule));
        if (type != 0) {
            policy.put(type == 1 ? "dataMaskPolicyItems" : "rowFilterPolicyItems",
                    some(1, 3, () -> viewItem(type, prefix)));
            return policy;
        }
        // Ranger drops an unaudited tag policy that has no item for this type of service, even if it denies all else.
        policy.put("isDenyAllElse", oneIn(15) && !prefix.equals("hbase:"));
        policy.put("policyItems", some(0, 3, () -> item(prefix)));
        for (String list : List.of("allowExceptions", "denyPolicyItems", "denyExceptions"))
            if (oneIn(3)) policy.put(list, some(1, 2, () -> item(prefix)));
        return policy;
    }

    private Map<String, Object> zone(String name) {
        Supplier<Object> level = () -> oneIn(4) ? List.of("*") : someOf(1, 2, List.of("a", "a*", "b", "?"));
        return object("zoneName", name, "resources", some(1, 2, () -> resource(random.nextInt(1, 4), level)),
                "policies", some(1, 4, () -> policy(name, false)), "containsAssociatedTagService", oneIn(2));
    }

    Map<String, Object> service(Object definition, Object tagDefinition) {
        Map<String, Object> service = object("serviceName", "s", "policyVersion", 1, "serviceDef", definition,
                "policies", some(1, 12, () -> policy(null, false)));
        boolean hasZones = oneIn(5);
        if (hasZones) service.put("securityZones", object("z1", zone("z1"), "z2", zone("z2")));
        if (hasTags)
            service.put("tagPolicies",
                    object("serviceName", "t", "serviceDef", tagDefinition, "policies",
                            some(1, 4, () -> policy(hasZones && oneIn(2) ? "z1" : null, true))));
        if (oneIn(20))
            service.put("serviceConfig",
                    object("ranger.plugin.super.users", "bob, cy", "ranger.plugin.super.groups", "ops"));
        return service;
    }

    private List<Map<String, Object>> members(List<String> names) {
        return names.stream().map(name -> object("name", name, "isAdmin", oneIn(2))).toList();
    }

    Map<String, Object> roles() {
        List<Object> roles = new ArrayList<>();
        for (String name : ROLES)
            roles.add(object("name", name, "users", members(someOf(0, 1, USERS)), "roles", members(someOf(0, 1, ROLES)),
                    "groups", members(oneIn(15) ? List.of("public") : someOf(0, 1, GROUPS))));
        return object("serviceName", "s", "roleVersion", 1, "rangerRoles", roles);
    }

    Map<String, Object> tags() {
        Map<String, Object> tags = object(), links = object();
        List<Object> resources = new ArrayList<>();
        for (int id = 1; id <= 6; id++) {
            tags.put("" + id,
                    object("id", id, "type", pick(TAGS), "validityPeriods", some(0, oneIn(4) ? 1 : 0, this::schedule)));
            Supplier<Object> level = () -> object("values", List.of(pick(List.of("a", "a", "ab", "b", "a*", "*"))));
            resources.add(object("id", id, "resourceElements", resource(random.nextInt(1, 4), level)));
            links.put("" + id, someOf(1, 2, List.of(1, 2, 3, 4, 5, 6)));
        }
        return object("serviceName", "s", "tagVersion", 1, "tags", tags, "serviceResources", resources,
                "resourceToTagIds", links);
    }
}
