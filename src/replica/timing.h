/* When an entry passed each stage on this server. */
#pragma once

#include "replica/replica.h"
#include "runtime/stages.h"

/* Only within the `done` of a proposal that has not failed. Ends the stages from admission to apply, unless it was a
 * repeat and so had none of its own. */
void ny_proposal_end_stages(const ny_proposal *proposal, ny_stage_clock *clock);
