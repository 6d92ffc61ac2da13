/* usage: interop_retrieve JSON
 *
 * Makes one embedding call for the interop tests or, given a `query`, one rerank call. The argument
 * has the names of oa_provider_options and of the request. It checks that the model is ready first,
 * and prints the response, or {error: CATEGORY}. */
#include <openarmature/openarmature.h>

static oa_status embed(const oa_provider_options *options, const oa_value *job, oa_value **out,
                       oa_error **err) {
    OA_AUTO(oa_embedder) model = NULL;
    OA_TRY(oa_embedder_open(options, &model, err));
    OA_TRY(oa_embedder_ready(model, NULL, err));
    oa_embed_request request = {oa_value_get(job, "input"), oa_value_get(job, "config")};
    return oa_embedder_embed(model, &request, out, err);
}

static oa_status rerank(const oa_provider_options *options, const oa_value *job, oa_value **out,
                        oa_error **err) {
    OA_AUTO(oa_reranker) model = NULL;
    OA_TRY(oa_reranker_open(options, &model, err));
    OA_TRY(oa_reranker_ready(model, NULL, err));
    oa_rerank_request request = {oa_value_get(job, "query"), oa_value_get(job, "documents"),
                                 oa_value_int(oa_value_get(job, "top_k")),
                                 oa_value_get(job, "config")};
    return oa_reranker_rerank(model, &request, out, err);
}

static oa_status run(const char *argument, oa_error **err) {
    OA_AUTO(oa_value) job = NULL;
    OA_TRY(oa_value_parse_json(argument, OA_TERMINATED, &job, err));
    oa_provider_options options = {
        .api = oa_value_string(oa_value_get(job, "api")),
        .model = "tiny",
        .cloud = oa_value_string(oa_value_get(job, "cloud")),
        .api_version = oa_value_string(oa_value_get(job, "api_version")),
        .api_key = oa_value_string(oa_value_get(job, "api_key")),
        .base_url = oa_value_string(oa_value_get(job, "base_url")),
        .lenient = oa_value_bool(oa_value_get(job, "lenient")) ? OA_ON : OA_DEFAULT,
        .chunk_size = (uint64_t)oa_value_int(oa_value_get(job, "chunk_size"))};
    if (!options.base_url)
        return oa_fail(err, OA_ERR_INVALID, "tests always name their own server");
    OA_AUTO(oa_value) result = NULL;
    if ((oa_value_get(job, "query") ? rerank : embed)(&options, job, &result, err))
        result = oa_value_pack("{s:s}", "error", oa_error_category(*err));
    return oa_value_print(result, stdout, err);
}

int main(int argc, char **argv) {
    OA_AUTO(oa_error) err = NULL;
    if (run(argc == 2 ? argv[1] : "", &err) == OA_OK)
        return 0;
    oa_error_print(err, stderr);
    return 1;
}
