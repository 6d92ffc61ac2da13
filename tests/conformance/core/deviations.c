/* Applies the repairs and exceptions of deviations.yaml, which describes their form. */
#include "core.h"

#include <fnmatch.h>

typedef enum edit_kind {
    EDIT_SET,
    EDIT_REMOVE,
    EDIT_RENAME
} edit_kind;

typedef struct edit {
    edit_kind kind;
    const oa_value *argument;
    size_t places; /* how many it changed */
} edit;

/* What the summary prints: each deviation that was used, with the cases that used it. */
static const oa_value *used;

static const oa_value *deviations(const char *capability, const char *kind) {
    static const oa_value *file;
    if (!file)
        file = load_yaml(CONFORMANCE_DIR "/deviations.yaml");
    return oa_value_get(oa_value_get(file, capability), kind);
}

static void add_entry(const oa_value **container, const char *key, const oa_value *item) {
    if (oa_value_kind(*container) == OA_KIND_MAP)
        put(container, key, item);
    else
        push(container, item);
}

static const oa_value *edited(const oa_value *value, const char *path, edit *change) {
    bool is_map = oa_value_kind(value) == OA_KIND_MAP;
    if (!is_map && oa_value_kind(value) != OA_KIND_LIST)
        return value;
    int length = (int)strcspn(path, "/");
    const char *step = text_of("%.*s", length, path);
    bool any_depth = same(step, "**");
    const oa_value *result = PACK(is_map ? "{}" : "[]");
    bool found = false;
    EACH (item, value) {
        const char *key = is_map ? oa_value_string(oa_value_key_at(value, item_index))
                                 : text_of("%zu", item_index);
        bool named = fnmatch(step, key, 0) == 0;
        found |= named;
        change->places += named && !path[length];
        if (!named)
            add_entry(&result, key, item);
        else if (path[length])
            add_entry(&result, key, edited(item, any_depth ? path : path + length + 1, change));
        else if (change->kind == EDIT_SET)
            add_entry(&result, key, change->argument);
        else if (change->kind == EDIT_RENAME)
            add_entry(&result, oa_value_string(change->argument), item);
    }
    if (any_depth)
        return edited(result, path + length + 1, change);
    if (!found && !path[length] && change->kind == EDIT_SET && !strchr(step, '*')) {
        add_entry(&result, step, change->argument);
        change->places++;
    }
    return result;
}

static const oa_value *apply(corpus_case *item, const char *path, edit change) {
    const oa_value *spec = edited(item->spec, path, &change);
    if (change.places == 0)
        item->problem = text_of("deviations.yaml names %s, which the case lacks\n", path);
    return spec;
}

static void apply_each(corpus_case *item, const oa_value *paths, edit_kind kind) {
    EACH (argument, paths) {
        const oa_value *path =
            kind == EDIT_REMOVE ? argument : oa_value_key_at(paths, argument_index);
        item->spec = apply(item, oa_value_string(path), (edit){kind, argument, 0});
    }
}

static void note(const char *heading, const char *file) {
    const oa_value *files = oa_value_get(used, heading);
    push(&files, string(file));
    put(&used, heading, files);
}

static bool names(const oa_value *deviation, const char *name) {
    EACH (glob, oa_value_get(deviation, "cases")) {
        if (!oa_value_string(glob))
            give_up(NULL, "deviations.yaml: the case %s needs quotes", json_of(glob));
        if (fnmatch(text_of("%s*", oa_value_string(glob)), name, 0) == 0)
            return true;
    }
    return false;
}

/* Says whether the deviation is for the case, and if so notes that for the summary. */
static bool use(const oa_value *deviation, const char *kind, const corpus_case *item) {
    const char *reason = oa_value_string(oa_value_get(deviation, "reason"));
    if (!reason)
        give_up(NULL, "deviations.yaml: %s has no reason", json_of(deviation));
    const char *name = strchr(item->id, '/') + 1;
    if (!names(deviation, name))
        return false;
    const char *number = text_of("%.*s", (int)strcspn(name, "-"), name);
    const char *source = oa_value_string(oa_value_get(deviation, "upstream"));
    const oa_value *digest = oa_value_get(deviations(item->capability, "uncorrected"), number);
    if (source && !same(oa_value_string(digest), item->digest)) {
        note(text_of("not corrected, %s: the file is not the uncorrected one", item->capability),
             text_of("%s is %s", number, item->digest));
        return false;
    }
    note(source ? text_of("correction %s, %s: %s", source, item->capability, reason)
                : text_of("%s, %s: %s", kind, item->capability, reason),
         number);
    return true;
}

static void apply_all(corpus_case *item, const oa_value *deviation) {
    apply_each(item, oa_value_get(deviation, "rename"), EDIT_RENAME);
    apply_each(item, oa_value_get(deviation, "remove"), EDIT_REMOVE);
    apply_each(item, oa_value_get(deviation, "set"), EDIT_SET);
    EACH (flag, oa_value_get(deviation, "flags"))
        push(&item->flags, flag);
}

void apply_deviations(corpus_case *item) {
    EACH (repair, deviations(item->capability, "repairs")) {
        if (!use(repair, "repair", item))
            continue;
        apply_all(item, repair);
        if (item->wording != REPAIRED)
            item->wording = oa_value_get(repair, "upstream") ? CORRECTED : REPAIRED;
    }
    EACH (exception, deviations(item->capability, "exceptions")) {
        if (!use(exception, "exception", item))
            continue;
        corpus_case *waived = scratch(sizeof *waived);
        *waived = item->waived ? *item->waived : *item;
        apply_all(waived, exception);
        item->problem = waived->problem;
        item->waived = waived;
    }
}

void print_deviations(void) {
    EACH (files, used) {
        printf("%s (", oa_value_string(oa_value_key_at(used, files_index)));
        EACH (file, distinct(files))
            printf("%s%s", file_index ? ", " : "", oa_value_string(file));
        puts(")");
    }
}
