/* Runs a target's seeds and findings without libFuzzer. */
#include "fuzz.h"

#include "base/buffer.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SEED_BYTES ((size_t)1 << 20)

/* In a block of its exact size, so that a sanitizer sees a read past the end. */
static void replay(const char *path) {
    OA__BUFFER(seed);
    REQUIRE(oa__buffer_read_file(&seed, path, MAX_SEED_BYTES, ERR) == OA_OK);
    uint8_t *exact = malloc(seed.length);
    REQUIRE(exact != NULL);
    memcpy(exact, oa__buffer_text(&seed), seed.length);
    LLVMFuzzerTestOneInput(exact, seed.length);
    free(exact);
}

int main(int argc, char **argv) {
    glob_t seeds;
    REQUIRE(argc == 2 && glob(argv[1], 0, NULL, &seeds) == 0);
    for (size_t i = 0; i < seeds.gl_pathc; i++) {
        fprintf(stderr, "%s\n", seeds.gl_pathv[i]);
        replay(seeds.gl_pathv[i]);
    }
    globfree(&seeds);
    return 0;
}
