/* Applies the top-level `include`: adds the models, tools and graphs of other files to the
 * pipeline's tree. documents.c calls it before any key is read. A file's own entry replaces one
 * that it includes, and two files that it includes may not disagree, so their order never matters.
 */
#include "pipeline/files/files.h"

/* The top-level keys whose entries an included file adds. */
static const char *const shared_sections[] = {"models",  "tools",  "graphs",
                                              "indexes", "checks", NULL};

static oa_status add_entries(const oa__loader *loader, const char *section, oa__item *from,
                             oa__item *own, oa__yaml_node *merged, oa_error **err) {
    if (!from)
        return OA_OK;
    if (!oa__is(from, OA_KIND_MAP))
        return oa__refuse(loader, from, err, "\"%s\" must be a map", section);
    for (size_t i = 0; i < from->count; i++) {
        oa__yaml_entry entry = from->entries[i];
        const char *name = oa__text_of(entry.key);
        oa__item *earlier = oa__yaml_key(merged, name);
        if (from != own && oa__yaml_key(own, name))
            continue;
        if (earlier && earlier != entry.key)
            return oa__refuse(loader, entry.key, err,
                              "\"%.80s\" is also among the %s at %s:%u; rename one, or define it "
                              "in the file that includes both",
                              name, section, earlier->source->name, earlier->place.line);
        OA_TRY(oa__yaml_put(merged, entry, err));
    }
    return OA_OK;
}

/* `included` is a list of the included files' roots. */
static oa_status merge_section(const oa__loader *loader, const char *section, oa__item *included,
                               oa__yaml_node *root, oa_error **err) {
    oa__item *own = oa__given(root, section);
    oa__item *key = oa__yaml_key(root, section);
    oa__yaml_node *merged = NULL;
    OA_TRY(oa__yaml_new_node(loader->tree, root->source, NULL, oa_value_new_map(), &merged, err));
    OA_TRY(add_entries(loader, section, own, own, merged, err));
    for (size_t i = 0; i < included->count; i++) {
        oa__item *file = included->entries[i].node;
        OA_TRY(add_entries(loader, section, oa__given(file, section), own, merged, err));
        key = key ? key : oa__yaml_key(file, section);
    }
    return key ? oa__yaml_put(root, (oa__yaml_entry){key, merged}, err) : OA_OK;
}

static oa_status resolve(oa__loader *loader, oa__item **root, size_t depth, oa_error **err);

static oa_status include_file(oa__loader *loader, oa__item *name, size_t depth, oa__item **out,
                              oa_error **err) {
    oa__document *document = NULL;
    OA_TRY(oa__open_document(loader, name, &document, err));
    *out = document->with_includes;
    if (*out)
        return OA_OK;
    oa__item *root = oa__yaml_root(document->yaml);
    if (document->is_being_included ||
        oa_value_equal(root->value, oa__yaml_root(loader->tree)->value))
        return oa__refuse(loader, name, err, "\"%.120s\" would include itself", oa__text_of(name));
    if (depth >= OA__PIPELINE_MAX_INCLUDE_DEPTH)
        return oa__refuse(loader, name, err, "includes are nested more than %d deep",
                          OA__PIPELINE_MAX_INCLUDE_DEPTH);
    OA_TRY(oa__check_top_keys(loader, root, err));
    document->is_being_included = true;
    OA_TRY(resolve(loader, &root, depth + 1, err));
    *out = document->with_includes = root;
    return OA_OK;
}

/* Replaces a file's root with one that also has what the file includes. */
static oa_status resolve(oa__loader *loader, oa__item **root, size_t depth, oa_error **err) {
    oa__item *names = oa__given(*root, "include");
    if (!names)
        return OA_OK;
    bool is_list = oa__is(names, OA_KIND_LIST);
    oa__yaml_node *included = NULL;
    OA_TRY(
        oa__yaml_new_node(loader->tree, names->source, NULL, oa_value_new_list(), &included, err));
    for (size_t i = 0; i < (is_list ? names->count : 1); i++) {
        oa__item *file = NULL;
        OA_TRY(include_file(loader, is_list ? names->entries[i].node : names, depth, &file, err));
        if (oa__is(file, OA_KIND_MAP))
            OA_TRY(oa__yaml_put(included, (oa__yaml_entry){NULL, file}, err));
    }
    oa__yaml_node *whole = NULL;
    OA_TRY(oa__yaml_copy(loader->tree, *root, &whole, err));
    for (const char *const *section = shared_sections; *section; section++)
        OA_TRY(merge_section(loader, *section, included, whole, err));
    *root = whole;
    return OA_OK;
}

oa_status oa__apply_includes(oa__loader *loader, oa_error **err) {
    return resolve(loader, &loader->root, 0, err);
}
