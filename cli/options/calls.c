/* Reads --cache, --record and --replay for the commands that run a pipeline, and holds the one
 * recording of the process. It runs on the main thread. */
#include "options/calls.h"

#include "terminal/terminal.h"

static oa_recording *recording;

oa_status cli_read_call_options(const cli_arguments *arguments, oa_pipeline_options *options,
                                oa_error **err) {
    const char *record = cli_value(arguments, "record");
    const char *replay = cli_value(arguments, "replay");
    if (record && replay)
        return oa_fail(err, OA_ERR_INVALID, "give --record or --replay, not both");
    if (!recording && (record || replay))
        OA_TRY(oa_recording_open(record ? record : replay,
                                 record ? OA_RECORDING_RECORD : OA_RECORDING_REPLAY, &recording,
                                 err));
    options->recording = recording;
    options->cache = cli_value(arguments, "cache") ? OA_ON : OA_OFF;
    return OA_OK;
}

oa_status cli_finish_recording(oa_error **err) {
    OA_AUTO(oa_recording) finished = OA_MOVE(recording);
    return oa_recording_save(finished, err);
}

void cli_put_call_options(const cli_arguments *arguments, FILE *stream) {
    if (cli_value(arguments, "cache"))
        fputs(" --cache", stream);
    const char *option = cli_value(arguments, "record") ? "record" : "replay";
    if (!cli_value(arguments, option))
        return;
    fprintf(stream, " --%s ", option);
    cli_put_quoted(cli_value(arguments, option), stream);
}
