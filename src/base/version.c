#include <openarmature/common.h>

const char *oa_version(void) {
    return OA_VERSION;
}
