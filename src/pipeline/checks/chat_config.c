/* Refuses a chat model's config that every request would be refused for, as when a spare on Claude
 * has a `seed`. models.c and chat.c call it once the model is open. It sends nothing. */
#include "pipeline/checks/checks.h"

#include "base/memory.h"
#include "llm/wires/wire.h"

static oa_status try_config(const oa_llm *llm, const oa_value *config, bool is_whole,
                            oa_error **err) {
    OA_AUTO(oa_value) request = oa_value_pack("{s:[{s:s, s:s}], s:{}, s:{}}", "messages", "role",
                                              "user", "content", "?", "config", "extras");
    OA_TRY(oa__made(request, err));
    OA_TRY(oa__request_configure(&request, config, err));
    return oa__wire_check_settings(llm, request, is_whole, err);
}

oa_status oa__check_chat_config(const oa__loader *loader, oa__item *place, const oa_llm *llm,
                                const oa_value *config, bool is_whole, oa_error **err) {
    return oa__locate_error(loader, place, try_config(llm, config, is_whole, err), err);
}
