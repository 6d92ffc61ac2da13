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

static bool has_capabilities(corpus_case *item) {
    static const oa_value *declared;
    if (!declared)
        declared = load_yaml(CONFORMANCE_DIR "/capabilities.yaml");
    const oa_value *required = oa_value_get(item->spec, "requires_capability");
    bool met = true;
    EACH (wanted, required) {
        const oa_value *name = oa_value_key_at(required, wanted_index);
        const oa_value *own = oa_value_find(declared, name);
        if (!own || oa_value_kind(wanted) != OA_KIND_BOOL)
            item->problem = text_of("capabilities.yaml cannot say whether %s is %s\n",
                                    json_of(name), json_of(wanted));
        met &= oa_value_equal(own, wanted);
    }
    return met;
}

static void add_case(corpus *all, const oa_value *filters, corpus_case item) {
    if (!is_selected(item.id, filters))
        return;
    if (all->count == MAX_CASES)
        give_up(NULL, "there are more than %d cases", MAX_CASES);
    item.applies = has_capabilities(&item);
    if (item.spec && item.applies)
        apply_deviations(&item);
    all->cases[all->count++] = item;
}

/* A case has the keys of its file too, unless it has its own. If it declares subgraphs, which rank
 * above the file's, those of the file move to `file_level`. */
static const oa_value *merge(const oa_value *file, const oa_value *own) {
    static const char *const forms[] = {"subgraph", "subgraphs"};
    bool declares = oa_value_get(own, forms[0]) || oa_value_get(own, forms[1]);
    const oa_value *outer = NULL;
    oa_value *spec = oa_value_ref(file);
    MUST(oa_value_remove(&spec, "cases", WHY));
    for (size_t i = 0; declares && i < COUNT(forms); i++) {
        if (!oa_value_get(file, forms[i]))
            continue;
        put(&outer, forms[i], oa_value_get(file, forms[i]));
        MUST(oa_value_remove(&spec, forms[i], WHY));
    }
    MUST(oa_value_extend(&spec, own, WHY));
    const oa_value *merged = keep(spec);
    if (outer)
        put(&merged, "file_level", outer);
    return merged;
}

/* FNV-1a, which is enough to tell two versions of a file apart. */
static const char *digest_of(const oa_value *file) {
    uint32_t hash = 2166136261U;
    for (const char *byte = json_of(file); *byte; byte++)
        hash = (hash ^ (uint8_t)*byte) * 16777619U;
    return text_of("%08x", hash);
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
    item.digest = digest_of(file);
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
