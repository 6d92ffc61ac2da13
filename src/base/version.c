/* Tells a host which version of the library it has loaded, which may be newer than its headers. */
#include <openarmature/common.h>

const char *oa_version(void) {
    return OA_VERSION;
}
