# Rules about the source itself: its layers and its public headers.
oa_add_python_tests()
