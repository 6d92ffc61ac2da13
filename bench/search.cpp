// Measures an index of 100,000 passages of 768 dimensions beside exact search and hnswlib, on the
// same vectors and queries. `make bench-search` runs it. Times are of the CPU, on one thread.
//
//     bench_search FOLDER [ours|hnswlib]
//
// It leaves the store and a pipeline file in FOLDER, and builds the index only if it is not there.
#include <openarmature/openarmature.h>
#include <openarmature/sys/retrieval_provider.h>

#include <hnswlib/hnswlib.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <functional>
#include <numeric>
#include <random>
#include <string>
#include <vector>

namespace {

constexpr size_t PASSAGES = 100000, PAGES = 100, QUERIES = 100, DIMENSIONS = 768, TOP = 10;
constexpr size_t SUBJECTS = 50, TOPICS = 1000, VOCABULARY = 50000, WORDS = 150;

using Floats = std::vector<float>;
using Ids = std::vector<size_t>;

Floats vectors; // the passages', and then the queries'

const float *vector_of(size_t id) {
    return &vectors[id * DIMENSIONS];
}

double cpu_ms() {
    return 1000.0 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
}

// Each row is a row of `centres` plus noise, which is wider in some dimensions than in others.
Floats scatter(const Floats &centres, size_t count, float spread, std::mt19937 &random) {
    std::normal_distribution<float> normal;
    Floats rows(count * DIMENSIONS);
    for (size_t row = 0; row < count; row++) {
        const float *centre = &centres[random() % (centres.size() / DIMENSIONS) * DIMENSIONS];
        for (size_t i = 0; i < DIMENSIONS; i++)
            rows[row * DIMENSIONS + i] =
                centre[i] + spread * normal(random) / std::sqrt(1 + static_cast<float>(i) / 64);
    }
    return rows;
}

// As in real embeddings, all share a direction in which a few dimensions are far larger than the
// rest, and they gather into subjects and topics. The largest make quantising coarse.
void make_vectors() {
    std::mt19937 random(1);
    Floats mean = scatter(Floats(DIMENSIONS), 1, 1, random);
    mean[5] = mean[300] = 10;
    Floats topics = scatter(scatter(mean, SUBJECTS, 0.7F, random), TOPICS, 0.6F, random);
    vectors = scatter(topics, PASSAGES + QUERIES, 0.8F, random);
    for (float *row = vectors.data(); row < vectors.data() + vectors.size(); row += DIMENSIONS) {
        float length = std::sqrt(std::inner_product(row, row + DIMENSIONS, row, 0.0F));
        std::for_each(row, row + DIMENSIONS, [=](float &number) { number /= length; });
    }
}

// A text begins with the number of its vector. Its words follow Zipf's law.
std::string text_of(size_t id, size_t words) {
    std::mt19937 random(static_cast<unsigned>(id));
    std::uniform_real_distribution<double> uniform;
    std::string text = std::to_string(id);
    while (words-- > 0)
        text += " w" + std::to_string(static_cast<int>(std::pow(VOCABULARY, uniform(random))));
    return text;
}

Ids search_exactly(size_t query) {
    static hnswlib::InnerProductSpace space(DIMENSIONS);
    std::vector<std::pair<float, size_t>> all;
    for (size_t id = 0; id < PASSAGES; id++)
        all.emplace_back(
            space.get_dist_func()(vector_of(query), vector_of(id), space.get_dist_func_param()),
            id);
    std::partial_sort(all.begin(), all.begin() + TOP, all.end());
    Ids best;
    for (size_t i = 0; i < TOP; i++)
        best.push_back(all[i].second);
    return best;
}

// Prints a row of the table, and gives what each query found. Recall needs the `truth`.
std::vector<Ids> measure(const std::string &name, const std::function<Ids(size_t)> &search,
                         const std::vector<Ids> &truth) {
    std::vector<Ids> found;
    std::vector<double> times;
    long right = 0;
    for (size_t i = 0; i < QUERIES; i++) {
        double start = cpu_ms();
        found.push_back(search(PASSAGES + i));
        times.push_back(cpu_ms() - start);
        for (size_t id : truth.empty() ? Ids() : truth[i])
            right += std::count(found[i].begin(), found[i].end(), id);
    }
    std::sort(times.begin(), times.end());
    printf("| %s | %.2f | %.2f | ", name.c_str(), times[QUERIES / 2], times[QUERIES * 95 / 100]);
    printf(truth.empty() ? "|\n" : "%.3f |\n", static_cast<double>(right) / (QUERIES * TOP));
    fflush(stdout);
    return found;
}

oa_error *error;

void check(oa_status status) {
    if (status == OA_OK)
        return;
    fprintf(stderr, "%s\n", oa_error_summary(error));
    exit(1);
}

oa_status embed(const oa_value *request, const oa_cancel *, void *, oa_value **out,
                oa_error **err) {
    const oa_value *texts = oa_value_get(request, "input");
    OA_AUTO(oa_value) all = nullptr;
    for (size_t i = 0; i < oa_value_count(texts); i++) {
        // A text begins with its number, except the sample by which the index knows the model.
        const float *vector =
            vector_of(std::strtoul(oa_value_string(oa_value_at(texts, i)), nullptr, 10));
        OA_AUTO(oa_value) numbers = nullptr;
        for (size_t j = 0; j < DIMENSIONS; j++) {
            oa_value *number = oa_value_new_float(vector[j]);
            OA_TRY(oa_value_append_take(&numbers, &number, err));
        }
        OA_TRY(oa_value_append(&all, numbers, err));
    }
    *out = oa_value_pack("{s:v}", "vectors", all);
    return OA_OK;
}

void build(oa_index *index) {
    std::filesystem::create_directory("docs");
    for (size_t first = 0; first < PASSAGES; first += PAGES) {
        std::ofstream file("docs/" + std::to_string(first) + ".txt");
        for (size_t id = first; id < first + PAGES; id++)
            file << text_of(id, WORDS) << '\f';
    }
    OA_AUTO(oa_value) paths = oa_value_pack("[s]", "docs");
    OA_AUTO(oa_value) report = nullptr;
    oa_index_update_request request = {paths};
    double start = cpu_ms();
    check(oa_index_update(index, &request, &report, &error));
    fprintf(stderr, "Updating the index took %.1f s: ", (cpu_ms() - start) / 1000);
    check(oa_value_print(report, stderr, &error));
}

Ids search_index(oa_index *index, const std::string &text) {
    OA_AUTO(oa_value) query = oa_value_new_string(text.c_str());
    OA_AUTO(oa_value) results = nullptr;
    oa_search_request request = {query, TOP};
    check(oa_index_search(index, &request, &results, &error));
    Ids ids;
    for (size_t i = 0; i < oa_value_count(results); i++)
        ids.push_back(std::stoul(oa_value_string(oa_value_get(oa_value_at(results, i), "text"))));
    return ids;
}

void measure_ours(const std::vector<Ids> &truth) {
    std::ofstream("pipeline.yaml") << "models: {m: {model: bench, base_url: '${URL}'}}\n"
                                      "indexes: {docs: {model: m}}\n"
                                      "entry: a\nnodes: {a: {set: {}}}\n";
    OA_AUTO(oa_store) store = nullptr;
    OA_AUTO(oa_embedder) embedder = nullptr;
    OA_AUTO(oa_index) index = nullptr;
    oa_retrieval_provider provider = {"bench", "bench", embed};
    check(oa_store_open(".oa/store.db", nullptr, &store, &error));
    check(oa_embedder_new(&provider, &embedder, &error));
    oa_index_options options = {"docs", store, embedder};
    check(oa_index_open(&options, &index, &error));
    build(index);
    double start = cpu_ms();
    search_index(index, text_of(PASSAGES, 8));
    fprintf(stderr, "The first search took %.0f ms.\n", cpu_ms() - start);
    // No passage has a query's number, so without other words only the vectors decide.
    measure(
        "ours, by vector", [&](size_t id) { return search_index(index, text_of(id, 0)); }, truth);
    measure("ours, with 8 keywords", [&](size_t id) { return search_index(index, text_of(id, 8)); },
            {});
}

void measure_hnswlib(const std::vector<Ids> &truth) {
    hnswlib::InnerProductSpace space(DIMENSIONS);
    hnswlib::HierarchicalNSW<float> graph(&space, PASSAGES, 16, 100);
    double start = cpu_ms();
    for (size_t id = 0; id < PASSAGES; id++)
        graph.addPoint(vector_of(id), id);
    fprintf(stderr, "Building hnswlib's graph took %.1f s.\n", (cpu_ms() - start) / 1000);
    auto search = [&](size_t query) {
        Ids ids;
        for (auto best = graph.searchKnn(vector_of(query), TOP); !best.empty(); best.pop())
            ids.push_back(best.top().second);
        return ids;
    };
    for (size_t breadth : {16, 64}) {
        graph.setEf(breadth);
        measure("hnswlib, ef " + std::to_string(breadth), search, truth);
    }
}

} // namespace

int main(int count, char **words) {
    if (count < 2)
        return fputs("Usage: bench_search FOLDER [ours|hnswlib]\n", stderr), 2;
    std::string only = count > 2 ? words[2] : "";
    std::filesystem::create_directories(words[1]);
    std::filesystem::current_path(words[1]);
    make_vectors();
    puts("| search | median ms | 95th percentile | recall at 10 |\n|---|---|---|---|");
    std::vector<Ids> truth = measure("exact, in floats", search_exactly, {});
    if (only != "hnswlib")
        measure_ours(truth);
    if (only != "ours")
        measure_hnswlib(truth);
}
