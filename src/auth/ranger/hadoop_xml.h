/* Hadoop's configuration files: <configuration><property><name>...</name><value>...</value></property>... */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

typedef struct {
    const char *name, *value;
    bool is_final; /* Later files cannot change it. */
} ny_hadoop_property;

/* All zeros is empty. */
typedef struct {
    ny_arena arena;
    NY_ARRAY(ny_hadoop_property) properties;
} ny_hadoop_config;

/* Adds a file's properties to those of earlier files. Messages never quote a value. */
NY_MUST_USE ny_code ny_hadoop_config_parse(ny_hadoop_config *config, ny_slice xml, ny_status *status);
/* Trimmed, and with ${other.property} and ${env.VARIABLE} replaced. Empty if it is absent. Lasts until the free. */
const char *ny_hadoop_config_get(ny_hadoop_config *config, const char *name);
void ny_hadoop_config_free(ny_hadoop_config *config);
