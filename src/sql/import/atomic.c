/* An import's writes are one transaction, unless the user or the servers rule that out. */
#include "client/transaction.h"
#include "sql/import/job.h"

/* Only --mode insert promises that its keys were new. In the other modes the input wins over whatever others write
 * meanwhile, so a busy table cannot starve an import. */
ny_code ny_job_begin_writes(ny_import_job *job, ny_status *status) {
    const ny_import_options *options = job->options;
    if (options->no_atomic) return NY_OK;
    ny_transaction_options terms = {.is_blind = options->mode != NY_IMPORT_INSERT || job->report->created,
                                    .snapshot = job->snapshot};
    ny_code code = ny_client_begin(job->client, terms, status);
    if (code != NY_NOT_SUPPORTED) return code;
    ny_status_prefix(status, "this import cannot be atomic");
    if (options->warn) options->warn(options->context, status->message);
    return NY_OK;
}

ny_code ny_job_end_writes(ny_import_job *job, ny_code code, ny_status *status) {
    if (!ny_client_in_transaction(job->client)) return code;
    job->activity = "Committing";
    if (code == NY_OK) code = ny_job_advance(job, 0, 0, status);
    if (code == NY_OK) code = ny_client_commit(job->client, &job->written.last_timestamp, status);
    if (code == NY_OK) return NY_OK;
    ny_client_roll_back(job->client, NULL);
    job->written = (ny_write_summary){0};
    job->is_in_doubt = ny_commit_is_in_doubt(status);
    return code;
}
