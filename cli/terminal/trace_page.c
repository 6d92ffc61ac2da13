/* Writes web/trace.html as one file that needs no other, for `oa trace --html`. It assumes that
 * each `import` of the modules is on one line, and that no two of them declare the same name. */
#include "terminal/trace_page.h"

#include "web_files.h"

#include <errno.h>
#include <string.h>

#define INCLUDE "#include "
#define TRACE "#trace"

static bool begins(const char *line, const char *start) {
    return !strncmp(line, start, strlen(start));
}

/* Only a `<` could end the script element that holds the JSON, and one is always inside a string.
 */
static void put_json(const char *json, FILE *stream) {
    for (; *json; json++) {
        if (*json == '<')
            fputs("\\u003c", stream);
        else
            fputc(*json, stream);
    }
}

/* The modules become one, so their imports go. */
static void put_file(const char *path, const char *json, FILE *stream) {
    for (const char *line = cli_web_file(path); line && *line;) {
        size_t length = strcspn(line, "\n");
        char included[64];
        if (begins(line, INCLUDE) && sscanf(line + strlen(INCLUDE), "%63s", included) == 1)
            put_file(included, json, stream);
        else if (begins(line, TRACE))
            put_json(json, stream);
        else if (!begins(line, "import "))
            fprintf(stream, "%.*s\n", (int)length, line);
        line += length + (line[length] == '\n');
    }
}

oa_status cli_write_trace_page(const oa_value *run, const oa_value *rows, const char *path,
                               oa_error **err) {
    OA_AUTO(oa_value) trace = oa_value_pack("{s:v, s:v}", "run", run, "spans", rows);
    OA_AUTO(oa_value) json = NULL;
    OA_TRY(cli_made(trace, err));
    OA_TRY(oa_value_to_json(trace, 0, &json, err));
    FILE *stream = fopen(path, "we");
    if (stream) {
        put_file("trace.html", oa_value_string(json), stream);
        bool written = !ferror(stream);
        if (fclose(stream) == 0 && written)
            return OA_OK;
    }
    return oa_fail(err, OA_ERR_IO, "cannot write %s: %s", path, strerror(errno));
}
