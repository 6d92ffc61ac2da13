/* Checks what overrides put in a chat model's `config`. models.c and chat.c call it. A config sends
 * any unknown key to the server, which may ignore it, so a slip would leave the setting that the
 * user meant to try as it was. A file's own keys are not judged, since they may be a vendor's. */
#include "pipeline/checks/checks.h"

#include "llm/request.h"

#include <string.h>

enum {
    MIN_COMPARED_BYTES = 8, /* shorter names, such as `top_k`, are near by chance */
    MAX_SLIPS = 2
};

static oa_status check_name(const oa__loader *loader, oa__item *key, oa_error **err) {
    const char *name = oa__text_of(key);
    for (size_t i = 0; strlen(name) >= MIN_COMPARED_BYTES && i < OA__SETTING_COUNT; i++) {
        const char *known = oa__setting_name((oa__setting)i);
        if (strcmp(name, known) != 0 && oa__edit_distance(name, known) <= MAX_SLIPS)
            return oa__refuse(loader, key, err,
                              "unknown setting \"%.80s\"; did you mean \"%s\"? To send it as it "
                              "is, put it under \"extras\"",
                              name, known);
    }
    return OA_OK;
}

static oa_status check_value(const oa__loader *loader, oa__yaml_entry entry, oa_error **err) {
    if (entry.node->text && strchr(oa__text_of(entry.node), '{')) /* a template or a variable */
        return OA_OK;
    OA_AUTO(oa_value) config = NULL;
    OA_AUTO(oa_value) request = oa_value_pack("{s:{}, s:{}}", "config", "extras");
    OA_TRY(oa__made(request, err));
    OA_TRY(oa_value_put(&config, entry.key->text, entry.node->value, err));
    return oa__locate_error(loader, entry.node, oa__request_configure(&request, config, err), err);
}

oa_status oa__check_config_overrides(const oa__loader *loader, oa__item *config, oa_error **err) {
    for (size_t i = 0; oa__is(config, OA_KIND_MAP) && i < config->count; i++) {
        oa__yaml_entry entry = config->entries[i];
        if (!entry.key->source->text)
            OA_TRY(check_name(loader, entry.key, err));
        if (!entry.node->source->text)
            OA_TRY(check_value(loader, entry, err));
    }
    return OA_OK;
}
