# Pauses in each instance of a fan-out, and then reads a file that it was given.
state:
  document: file
  names: {type: list<string>, default: [a, b]}
  notes: {type: list<string>, default: [], reducer: append}
output: [notes]
graphs:
  review:
    state: {name: string, verdict: {type: string, default: ""}}
    entry: ask
    nodes:
      ask: {suspend: {accept: [verdict], expires_s: 3000000000}}
entry: each
nodes:
  each:
    fan_out: {graph: review, items_field: names, item_field: name, collect_field: verdict, target_field: notes}
    next: read
  read: {set: {notes: ["{{ document | text }}"]}}
