/* Ranger's JSON for tests, with ' for ". */
#pragma once

#include "base/memory.h"

#define DATABASE(name) "'database':{'values':['" name "']}"
#define ON_DATABASE(database) "'resources':{" DATABASE(database) "}"
#define ON_TABLE(database, table) "'resources':{" DATABASE(database) ",'table':{'values':['" table "']}}"
#define ON_COLUMN(database, table, column)                                                                             \
    "'resources':{" DATABASE(database) ",'table':{'values':['" table "']},'column':{'values':['" column "']}}"
#define MAY(user, access) "'users':['" user "'],'accesses':[{'type':'" access "'}]"
#define ALLOW(item) ",'policyItems':[{" item "}]"
#define DENY(item) ",'denyPolicyItems':[{" item "}]"
#define MASK(user, type) "{" MAY(user, "select") ",'dataMaskInfo':{'dataMaskType':'" type "'}}"
#define FILTER(user, text) "{" MAY(user, "select") ",'rowFilterInfo':{'filterExpr':'" text "'}}"
#define MASKS(items) ",'policyType':1,'dataMaskPolicyItems':[" items "]"
#define FILTERS(items) ",'policyType':2,'rowFilterPolicyItems':[" items "]"
#define CONDITION ",'conditions':[{'type':'ip-range','values':['10.*']}]"
#define POLICIES(list) "{'policies':[" list "]}"

/* Release with free(). */
static inline char *with_double_quotes(const char *text) {
    char *json = ny_strdup(text);
    for (char *at = json; *at; at++)
        if (*at == '\'') *at = '"';
    return json;
}
