# What happens when memory, a disk or a peer fails.
oa_add_c_tests()
string(LENGTH "${OA_SANITIZE}" sanitizers)
target_compile_definitions(limits_test PRIVATE OA_SANITIZED=$<BOOL:${sanitizers}>)
