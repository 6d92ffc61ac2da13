#include "support/harness.h"

#include <ftw.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MAX_OPEN_FOLDERS 16

typedef struct kept_path {
    struct kept_path *next;
    char text[];
} kept_path;

static kept_path *paths;
static const char *folder;

static char *join(const char *parent, const char *name) {
    size_t size = strlen(parent) + strlen(name) + 2;
    kept_path *path = malloc(sizeof *path + size);
    if (!path)
        abort();
    (void)snprintf(path->text, size, "%s/%s", parent, name);
    path->next = paths;
    paths = path;
    return path->text;
}

const char *temp_folder(void) {
    const char *parent = getenv("TMPDIR");
    if (!folder)
        folder = mkdtemp(join(parent && *parent ? parent : "/tmp", "oa-test-XXXXXX"));
    if (!folder)
        abort();
    return folder;
}

const char *temp_path(const char *name) {
    return join(temp_folder(), name);
}

const char *temp_file(const char *name, const char *contents) {
    char *path = join(temp_folder(), name);
    for (char *slash = strchr(path + strlen(folder), '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    bool written = file && fputs(contents, file) >= 0;
    assert_true(file && fclose(file) == 0 && written);
    return path;
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *where) {
    return remove(path);
}

void temp_remove(void) {
    if (folder)
        nftw(folder, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    folder = NULL;
    while (paths) {
        kept_path *next = paths->next;
        free(paths);
        paths = next;
    }
}
