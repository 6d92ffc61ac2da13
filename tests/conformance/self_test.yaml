# The self-test alters every value that lies under a key named here.
expectations:
  - expected*
  - "*_expected*"
  - "*_assertions"
  - invariants
  - loaded_*

# It leaves alone what lies under these, since a wrong value there makes a claim that is still true.
unalterable:
  "*absent_keys": A key that never existed is absent too.
  log_records_absent: A record of a made-up name is absent too.
  attributes_absent: A key that never existed is absent too.
  "*_one_of": One wrong alternative leaves the right one.
  error_category_not: The error does not have a made-up category either.
  llm_span_attributes_absent: A key that never existed is absent too.
  metadata_absent: A key that never existed is absent too.
  ignore_attributes: It names what may differ, and the library has no timing attributes.
  max_bytes: A higher bound holds as well.
  final_state_bounds: A wider range holds as well.
