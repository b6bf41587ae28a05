import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.util.Date;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.ranger.authorization.hadoop.config.RangerPluginConfig;
import org.apache.ranger.authorization.utils.JsonUtils;
import org.apache.ranger.plugin.contextenricher.RangerContextEnricher;
import org.apache.ranger.plugin.contextenricher.RangerTagEnricher;
import org.apache.ranger.plugin.model.RangerServiceDef;
import org.apache.ranger.plugin.policyengine.RangerAccessRequestImpl;
import org.apache.ranger.plugin.policyengine.RangerAccessResourceImpl;
import org.apache.ranger.plugin.policyengine.RangerAccessResult;
import org.apache.ranger.plugin.policyengine.RangerPluginContext;
import org.apache.ranger.plugin.policyengine.RangerPolicyEngineImpl;
import org.apache.ranger.plugin.policyengine.RangerPolicyEngineOptions;
import org.apache.ranger.plugin.util.RangerRoles;
import org.apache.ranger.plugin.util.ServiceDefUtil;
import org.apache.ranger.plugin.util.ServicePolicies;
import org.apache.ranger.plugin.util.ServiceTags;

/**
 * Usage: Verdicts FILE FIRST_SEED LAST_SEED. Writes a line of JSON for each seed: a service's downloads as Ranger
 * writes them, some requests, and what Ranger's evaluator answers. compare.c reads it.
 */
final class Verdicts {
    private static final int REQUESTS = 40;
    private static final ObjectMapper JSON = new ObjectMapper();

    private final boolean isHive;
    private final JsonNode definition, tagDefinition;
    private final RangerPluginConfig config;

    private Verdicts(String type) throws IOException {
        isHive = type.equals("hive");
        definition = asAdminSendsIt(definitionOf(type));
        tagDefinition = tagDefinitionFor(type, definition);
        RangerPolicyEngineOptions options = new RangerPolicyEngineOptions();
        options.disableTagPolicyEvaluation = false;
        options.disableTagRetriever = true;
        options.disableUserStoreRetriever = true;
        options.cacheAuditResults = false; // It keeps them by resource, whoever asks and when.
        config = new RangerPluginConfig(type, "s", "kudu", "", "", options);
    }

    private static ObjectNode definitionOf(String type) throws IOException {
        return (ObjectNode) JSON.readTree(
                Verdicts.class.getResource("/service-defs/ranger-servicedef-" + type + ".json"));
    }

    /** But with wildcards for masks and row filters, which Nyala always honours. */
    private static JsonNode asAdminSendsIt(JsonNode definition) throws IOException {
        for (String part : List.of("dataMaskDef", "rowFilterDef"))
            for (JsonNode resource : definition.path(part).path("resources"))
                ((ObjectNode) resource.get("matcherOptions")).put("wildCard", "true");
        RangerServiceDef parsed = JsonUtils.jsonToObject(definition.toString(), RangerServiceDef.class);
        parsed.setMarkerAccessTypes(ServiceDefUtil.getMarkerAccessTypes(parsed.getAccessTypes()));
        return JSON.readTree(JsonUtils.objectToJson(ServiceDefUtil.normalize(parsed)));
    }

    /** Ranger Admin gives the tag service every other type's access types, each with a prefix. */
    private static JsonNode tagDefinitionFor(String type, JsonNode definition) throws IOException {
        ObjectNode tags = definitionOf("tag");
        ArrayNode accessTypes = tags.putArray("accessTypes");
        for (JsonNode access : definition.get("accessTypes")) {
            ObjectNode copy = accessTypes.addObject().put("itemId", accessTypes.size());
            ArrayNode implied = copy.put("name", type + ":" + access.get("name").asText()).putArray("impliedGrants");
            for (JsonNode grant : access.path("impliedGrants")) implied.add(type + ":" + grant.asText());
        }
        ObjectNode masks = tags.putObject("dataMaskDef");
        masks.set("resources", tags.get("resources"));
        masks.putArray("accessTypes").addObject().put("name", type + ":select");
        return tags;
    }

    private Map<String, Object> ask(RangerPolicyEngineImpl engine, Policies made) {
        int type = isHive ? made.pick(List.of(1, 2)) : 0;
        int depth = type == 0 ? made.pick(List.of(1, 2, 2, 3, 3)) : 4 - type;
        List<String> names = made.some(depth, depth, () -> made.oneIn(3) ? "a" : made.pick(Policies.NAMES));
        String user = !isHive && made.oneIn(8) ? "{OWNER}" : made.pick(Policies.USERS);
        String access = isHive ? "select" : made.oneIn(10) ? "_admin" : made.pick(Policies.ACCESSES);
        List<String> groups = made.someOf(0, 2, Policies.GROUPS);
        boolean isOwner = isHive && made.oneIn(4);
        long timeMs = made.instantMs();

        RangerAccessResourceImpl resource = new RangerAccessResourceImpl();
        for (int i = 0; i < depth; i++) resource.setValue(Policies.LEVELS.get(i), names.get(i));
        if (isOwner) resource.setOwnerUser(user);
        RangerAccessRequestImpl request =
                new RangerAccessRequestImpl(resource, access, user, new HashSet<>(groups), null);
        request.setAccessTime(new Date(timeMs));
        RangerAccessResult result = engine.evaluatePolicies(request, type, null);

        String verdict = result.getIsAllowed() ? "allowed" : result.getPolicyId() == -1 ? "undecided" : "denied";
        if (isHive) verdict = type == 1 ? result.getMaskType() : result.getFilterExpr();
        return Policies.object("type", type, "names", names, "user", user, "groups", groups, "access", access,
                "isOwner", isOwner, "timeMs", timeMs, "verdict", verdict == null ? "undecided" : verdict, "policy",
                result.getPolicyId(), "isAudited", result.getIsAudited());
    }

    private static <T> T convert(Object plain, Class<T> type, Map<String, Object> line, String key) throws IOException {
        T converted = JsonUtils.jsonToObject(JSON.writeValueAsString(plain), type);
        line.put(key, JsonUtils.objectToJson(converted));
        return converted;
    }

    private String line(long seed) throws IOException {
        Policies made = new Policies(new Random(seed * 0x9E3779B97F4A7C15L), isHive);
        Map<String, Object> line = Policies.object("seed", seed, "isHive", isHive);
        ServicePolicies policies =
                convert(made.service(definition, tagDefinition), ServicePolicies.class, line, "policies");
        RangerRoles roles = convert(made.roles(), RangerRoles.class, line, "roles");
        ServiceTags tags = convert(made.tags(), ServiceTags.class, line, "tags");
        RangerPolicyEngineImpl engine = new RangerPolicyEngineImpl(policies, new RangerPluginContext(config), roles);
        if (policies.getTagPolicies() != null)
            for (RangerContextEnricher enricher : engine.getPolicyEngine().getAllContextEnrichers())
                if (enricher instanceof RangerTagEnricher tagger) tagger.setServiceTags(tags);
        line.put("requests", made.some(REQUESTS, REQUESTS, () -> ask(engine, made)));
        engine.releaseResources(true);
        return JSON.writeValueAsString(line);
    }

    public static void main(String[] arguments) throws IOException {
        Verdicts kudu = new Verdicts("kudu"), hive = new Verdicts("hive");
        try (PrintWriter out = new PrintWriter(arguments[0], StandardCharsets.UTF_8)) {
            for (long seed = Long.parseLong(arguments[1]); seed <= Long.parseLong(arguments[2]); seed++)
                out.println((seed % 4 == 0 ? hive : kudu).line(seed));
            if (out.checkError()) throw new IOException("cannot write " + arguments[0]);
        }
    }
}
