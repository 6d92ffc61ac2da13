oa_add_python_tests()
