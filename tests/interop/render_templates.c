/* Reads lines of {template, variables, folder?}, and answers each with {text} or {error}. */
#include "template/template.h"

#include <stdlib.h>

static oa_status render(const char *line, oa_value **text, oa_error **err) {
    OA_AUTO(oa_value) request = NULL;
    OA_AUTO(oa__template) compiled = NULL;
    OA_TRY(oa_value_parse_json(line, OA_TERMINATED, &request, err));
    const oa_value *source = oa_value_get(request, "template");
    const oa_value *variables = oa_value_get(request, "variables");
    oa__template_files files = {.folder = oa_value_string(oa_value_get(request, "folder"))};
    oa_status status =
        oa__template_compile_with(source, OA__TEMPLATE_TEXT, NULL, &files, &compiled, err);
    oa_value_free(files.found);
    OA_TRY(status);
    return oa__template_render(compiled, &variables, 1, text, err);
}

int main(void) {
    char *line = NULL;
    size_t capacity = 0;
    oa_status status = OA_OK;
    while (status == OA_OK && getline(&line, &capacity, stdin) > 0) {
        OA_AUTO(oa_value) text = NULL;
        OA_AUTO(oa_error) err = NULL;
        OA_AUTO(oa_value) answer = render(line, &text, &err) == OA_OK
                                       ? oa_value_pack("{s:v}", "text", text)
                                       : oa_value_pack("{s:s}", "error", oa_error_summary(err));
        status = oa_value_print(answer, stdout, NULL);
    }
    free(line);
    return status != OA_OK;
}
