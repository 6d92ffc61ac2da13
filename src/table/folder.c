/* Lists a folder's files as a table with the columns `file` and `name`, for table.c. They come in
 * the order of their names' bytes, whatever the locale. Each is read once, for the digest that is
 * its row's version. Only the names of the folders that are being listed are held in memory. */
#include "table/folder.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "table/grid.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

typedef struct listing {
    oa__table *table;
    oa__buffer path;   /* of the file or folder at hand */
    size_t name_start; /* where the part below the table's folder begins */
    struct stat output;
    int64_t rows;
} listing;

typedef struct folder {
    const struct folder *parent;
    struct stat facts;
    oa__buffer names; /* each ends with a NUL */
    size_t count;
} folder;

static void listing_clear(listing *self) {
    oa__buffer_free(&self->path);
}

static void folder_clear(folder *self) {
    oa__buffer_free(&self->names);
}

static bool is_same_file(const struct stat *left, const struct stat *right) {
    return left->st_dev == right->st_dev && left->st_ino == right->st_ino;
}

bool oa__folder_hides(const char *name) {
    return *name == '.' || !strncmp(name, "~$", 2) || !strcasecmp(name, "Thumbs.db") ||
           !strcasecmp(name, "desktop.ini") || !strcmp(name, "__MACOSX");
}

static void add_version(const char *path, oa__buffer *line) {
    uint8_t hash[OA__SHA256_BYTES];
    char text[256];
    FILE *file = fopen(path, "rbe");
    bool was_read = file && oa__sha256_file(file, hash);
    if (was_read)
        oa__hex_encode(hash, sizeof hash, text);
    else
        (void)snprintf(text, sizeof text, "the file cannot be read: %s", strerror(errno));
    oa__grid_add_cell(line, was_read ? OA__GRID_VERSION : OA__GRID_PROBLEM, text, strlen(text));
    if (file)
        fclose(file);
}

static oa_status add_file(listing *self, oa_error **err) {
    static const char bad_name[] = "the file's name is not UTF-8: rename it";
    const oa__buffer *path = &self->path;
    OA__BUFFER(line);
    OA__BUFFER(shown);
    oa__utf8_repair(&shown, path->bytes, path->length);
    OA_TRY(oa__buffer_check(&shown, err));
    oa__grid_add_cell(&line, OA__CELL_TEXT, shown.bytes, shown.length);
    oa__grid_add_cell(&line, OA__CELL_TEXT, shown.bytes + self->name_start,
                      shown.length - self->name_start);
    if (oa__utf8_valid_length(path->bytes, path->length) < path->length)
        oa__grid_add_cell(&line, OA__GRID_PROBLEM, bad_name, strlen(bad_name));
    else
        add_version(path->bytes, &line);
    self->rows++;
    return oa__grid_write(self->table, &line, err);
}

static oa_status read_names(const char *path, folder *out, oa_error **err) {
    DIR *directory = opendir(path);
    for (const struct dirent *entry; directory && (errno = 0, entry = readdir(directory));) {
        if (oa__folder_hides(entry->d_name))
            continue;
        oa__buffer_append(&out->names, entry->d_name, strlen(entry->d_name) + 1);
        out->count++;
    }
    int problem = errno;
    if (directory)
        closedir(directory);
    return problem ? oa__fail_errno(err, OA_ERR_IO, problem, "cannot list %s", path)
                   : oa__buffer_check(&out->names, err);
}

static int by_name(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static oa_status add_folder(listing *self, const folder *parent, const struct stat *facts,
                            oa_error **err);

/* A link is followed, and one that leads nowhere is a file that cannot be read. */
static oa_status add_entry(listing *self, const folder *parent, oa_error **err) {
    struct stat facts;
    OA_TRY(oa__buffer_check(&self->path, err));
    if (stat(self->path.bytes, &facts) != 0)
        return add_file(self, err);
    if (!S_ISDIR(facts.st_mode))
        return S_ISREG(facts.st_mode) && !is_same_file(&facts, &self->output) ? add_file(self, err)
                                                                              : OA_OK;
    for (const folder *above = parent; above; above = above->parent)
        if (is_same_file(&above->facts, &facts))
            return OA_OK;
    oa__buffer_append_byte(&self->path, '/');
    return add_folder(self, parent, &facts, err);
}

/* The path is empty, for the working folder, or ends with a slash. */
static oa_status add_folder(listing *self, const folder *parent, const struct stat *facts,
                            oa_error **err) {
    __attribute__((cleanup(folder_clear))) folder here = {parent, *facts};
    size_t length = self->path.length;
    OA_TRY(oa__buffer_check(&self->path, err));
    OA_TRY(read_names(length ? self->path.bytes : ".", &here, err));
    OA__AUTO(const char *) names = (const char **)oa__calloc(here.count, sizeof *names);
    OA_TRY(oa__made((const void *)names, err));
    for (size_t i = 0; i < here.count; i++)
        names[i] = i ? strchr(names[i - 1], '\0') + 1 : here.names.bytes;
    qsort((void *)names, here.count, sizeof *names, by_name);
    for (size_t i = 0; i < here.count; i++) {
        oa__buffer_truncate(&self->path, length);
        oa__buffer_append_string(&self->path, names[i]);
        OA_TRY(add_entry(self, &here, err));
    }
    return OA_OK;
}

/* So that `./invoices/` gives the same rows as `invoices`. */
static void append_tidy_path(oa__buffer *out, const char *path) {
    if (*path == '/')
        oa__buffer_append_byte(out, '/');
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        if (length > 1 || *path != '.')
            oa__buffer_format(out, "%.*s/", (int)length, path);
        path += length;
    }
}

oa_status oa__folder_copy(oa__table *file, const char *path, const char *output, oa_error **err) {
    __attribute__((cleanup(listing_clear))) listing self = {file};
    struct stat facts;
    if (stat(path, &facts) != 0)
        return oa_fail(err, OA_ERR_IO, "%s", strerror(errno));
    if (output)
        (void)stat(output, &self.output);
    append_tidy_path(&self.path, path);
    self.name_start = self.path.length;
    OA_TRY(add_folder(&self, NULL, &facts, err));
    if (self.rows == 0)
        return oa_fail(err, OA_ERR_INVALID, "the folder has no files");
    return oa__made(file->columns = oa_value_pack("[s, s]", "file", "name"), err);
}
