/* Writes an input to a file, for the targets whose parsers take a path. */
#include "fuzz.h"

#include "base/memory.h"
#include "table/xlsx/zip_writer.h"

#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define MAX_PARTS 8

static char folder[PATH_MAX / 2];
static char path[PATH_MAX];

static int remove_entry(const char *name, const struct stat *facts, int kind, struct FTW *place) {
    return remove(name);
}

static void remove_folder(void) {
    nftw(folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
}

static FILE *create(const char *name) {
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/oa-fuzz-XXXXXX", parent ? parent : "/tmp");
        REQUIRE(mkdtemp(folder) != NULL && atexit(remove_folder) == 0);
    }
    snprintf(path, sizeof path, "%s/%s", folder, name);
    remove(path);
    FILE *file = fopen(path, "w+e");
    REQUIRE(file != NULL);
    return file;
}

const char *write_file(const char *name, fuzz_input contents) {
    FILE *file = create(name);
    REQUIRE(fwrite(contents.bytes, 1, contents.length, file) == contents.length && !fclose(file));
    return path;
}

const char *write_archive(const char *name, const char *const *part_names, fuzz_input parts) {
    if (parts.length >= 2 && !memcmp(parts.bytes, "PK", 2))
        return write_file(name, parts);
    FILE *file = create(name);
    oa_value *texts[MAX_PARTS] = {0};
    oa__zip_writer zip = {0};
    REQUIRE(oa__zip_writer_open(&zip, file, ERR) == OA_OK);
    for (size_t i = 0; part_names[i]; i++) {
        texts[i] = text_of(take_until(&parts, '\f'));
        REQUIRE(!oa__zip_writer_add_text(&zip, part_names[i], oa_value_string(texts[i]), ERR));
    }
    REQUIRE(oa__zip_writer_finish(&zip, ERR) == OA_OK);
    oa__zip_writer_clear(&zip);
    for (size_t i = 0; i < OA__COUNT(texts); i++)
        oa_value_free(texts[i]);
    REQUIRE(fclose(file) == 0);
    return path;
}
