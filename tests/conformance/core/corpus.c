/* Reads a folder of fixtures and splits its files into cases. */
#include "core.h"

#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>

#define MAX_CASES 10000

static oa_status read_yaml(const char *path, const oa_value **out, oa_error **err) {
    FILE *file = fopen(path, "re");
    if (!file)
        return oa_fail(err, OA_ERR_NOT_FOUND, "cannot be opened");
    char *text = NULL;
    size_t capacity = 0;
    ssize_t length = getdelim(&text, &capacity, '\0', file);
    fclose(file);
    oa_value *value = NULL;
    oa_status status = oa_value_parse_yaml(text, length < 0 ? 0 : (size_t)length, &value, err);
    free(text);
    *out = keep(value);
    return status;
}

const oa_value *load_yaml(const char *path) {
    const oa_value *value = NULL;
    if (read_yaml(path, &value, WHY) != OA_OK)
        give_up(NULL, "%s: %s", path, oa_error_summary(*WHY));
    return value;
}

static bool is_selected(const char *id, const oa_value *filters) {
    EACH (filter, filters)
        if (fnmatch(text_of("*%s*", oa_value_string(filter)), id, 0) == 0)
            return true;
    return oa_value_count(filters) == 0;
}

static void add_case(corpus *all, const oa_value *filters, corpus_case item) {
    if (!is_selected(item.id, filters))
        return;
    if (all->count == MAX_CASES)
        give_up(NULL, "there are more than %d cases", MAX_CASES);
    if (item.spec)
        apply_deviations(&item);
    all->cases[all->count++] = item;
}

/* A case has the keys of its file too, unless it has its own. */
static const oa_value *merge(const oa_value *file, const oa_value *own) {
    oa_value *spec = oa_value_ref(file);
    MUST(oa_value_remove(&spec, "cases", WHY));
    MUST(oa_value_extend(&spec, own, WHY));
    return keep(spec);
}

/* `relative` is CAPABILITY/FILE.yaml or CAPABILITY/conformance/FILE.yaml. */
static void add_file(corpus *all, const oa_value *filters, const char *path, const char *relative) {
    const char *name = strrchr(relative, '/') + 1;
    corpus_case item = {.capability = text_of("%.*s", (int)strcspn(relative, "/"), relative)};
    const char *id =
        text_of("%s/%.*s", item.capability, (int)(strlen(name) - strlen(".yaml")), name);
    item.id = id;
    const oa_value *file = NULL;
    OA_AUTO(oa_error) err = NULL;
    if (read_yaml(path, &file, &err) != OA_OK)
        item.problem = text_of("%s\n", oa_error_summary(err));
    const oa_value *cases = oa_value_get(file, "cases");
    if (oa_value_count(cases) == 0) {
        item.spec = file;
        add_case(all, filters, item);
    }
    EACH (own, cases) {
        const char *case_name = oa_value_string(oa_value_get(own, "name"));
        item.id = text_of("%s/%s", id, case_name ? case_name : text_of("%zu", own_index));
        item.spec = merge(file, own);
        add_case(all, filters, item);
    }
}

corpus load_corpus(const char *folder, const oa_value *filters) {
    corpus all = {.cases = scratch(MAX_CASES * sizeof(corpus_case))};
    glob_t found = {0};
    glob(text_of("%s/*/{conformance/,}*.yaml", folder), GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *relative = found.gl_pathv[i] + strlen(folder);
        add_file(&all, filters, found.gl_pathv[i], relative + strspn(relative, "/"));
    }
    globfree(&found);
    return all;
}
