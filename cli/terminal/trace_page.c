/* Writes trace_page.html with a run's spans embedded in it, for `oa trace --html`. The build turns
 * that page into the list of bytes that is included here. */
#include "terminal/trace_page.h"

#include <errno.h>
#include <string.h>

#define PLACEHOLDER "\"THE TRACE GOES HERE\""

static const unsigned char page[] = {
#include "trace_page.bytes"
    0};

/* Only a `<` could end the script element that holds the JSON, and one is always inside a string.
 */
static void put_page(const char *json, FILE *stream) {
    const char *before = (const char *)page;
    const char *placeholder = strstr(before, PLACEHOLDER);
    fprintf(stream, "%.*s", (int)(placeholder - before), before);
    for (; *json; json++) {
        if (*json == '<')
            fputs("\\u003c", stream);
        else
            fputc(*json, stream);
    }
    fputs(placeholder + strlen(PLACEHOLDER), stream);
}

oa_status cli_write_trace_page(const oa_value *run, const oa_value *rows, const char *path,
                               oa_error **err) {
    OA_AUTO(oa_value) trace = oa_value_pack("{s:v, s:v}", "run", run, "spans", rows);
    OA_AUTO(oa_value) json = NULL;
    OA_TRY(cli_made(trace, err));
    OA_TRY(oa_value_to_json(trace, 0, &json, err));
    FILE *stream = fopen(path, "we");
    if (stream) {
        put_page(oa_value_string(json), stream);
        bool written = !ferror(stream);
        if (fclose(stream) == 0 && written)
            return OA_OK;
    }
    return oa_fail(err, OA_ERR_IO, "cannot write %s: %s", path, strerror(errno));
}
