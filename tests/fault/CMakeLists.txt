# What happens when memory, a disk or a peer fails.
oa_add_c_tests()
