# Behaviour, through the public API wherever a part has one.
oa_add_c_tests()
