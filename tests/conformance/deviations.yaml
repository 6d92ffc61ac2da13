# Every place where the runner departs from a fixture as written. The summary prints those it used.
#
# cases    Globs for the start of `file/case`, in quotes: "020", "005*/case_name".
# reason   Required.
#
# A repair makes a fixture say what it means, and the case can still pass. In this order:
# rename   {PATH: NEW_KEY}
# remove   [PATH]
# set      {PATH: VALUE}. A last step that does not exist is added.
# flags    [NAME], which a driver asks for with repaired().
#
# An exception waives one assertion that contradicts another fixture. The case must fail with it and
# pass without it, and counts as skipped.
# waives   PATH
#
# A PATH is keys and indices joined by "/". A step may be a glob, and "**" is any number of steps.

graph-engine:
  repairs: []

pipeline-utilities:
  repairs: []

sessions:
  repairs: []

suspension:
  repairs: []

# Providers and prompts.

llm-provider:
  repairs: []

retrieval-provider:
  repairs: []

prompt-management:
  repairs: []

# Telemetry.

observability:
  repairs: []

# Harnesses.

harness:
  repairs: []

harness-chat:
  repairs: []
