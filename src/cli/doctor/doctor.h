/* `nyala doctor` gathers facts, judges them, and prints the findings. docs/diagnosis.md lists the causes. */
#pragma once

#include "cli/roster.h"
#include "service/diagnosis.h"

/* cluster.c */
void ny_judge_servers(const ny_cli_roster *roster, json_t *findings);
void ny_judge_clocks(const ny_cli_roster *roster, json_t *findings);
void ny_judge_replication(const ny_cli_roster *roster, const json_t *tables, json_t *findings);
void ny_judge_holds(const json_t *holds, json_t *findings);
/* balance.c */
void ny_judge_balance(const ny_vitals *servers, size_t count, json_t *findings);
