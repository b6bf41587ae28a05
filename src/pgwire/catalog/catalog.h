/* pg_catalog and information_schema. A statement that uses them is rewritten into the engine's dialect, and the
 * relations that it names are put before it as common table expressions over JSON text. That is gathered with the
 * user's own client, so it holds only what the user may see, and nothing has to be kept in step. */
#pragma once

#include "pgwire/settings.h"
#include "sql/session.h"

typedef struct {
    ny_session *session;
    const ny_pg_settings *settings; /* They name the user and the current schema. */
    uint32_t process;
} ny_pg_scene;

/* `out` is empty, and stays so if the statement can run as it is. */
NY_MUST_USE bool ny_pg_translate(const ny_pg_scene *scene, ny_slice sql, ny_buffer *out, ny_pg_error *error);
