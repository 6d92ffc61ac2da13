# Pauses inside a subgraph.
state:
  log: {type: list<string>, default: [], reducer: append}
graphs:
  review:
    state:
      seen: list<string>
      verdict: {type: string, default: ""}
      notes: {type: list<string>, default: []}
    entry: ask
    nodes:
      ask: {suspend: {signal_id: verdict, accept: [verdict]}, next: note}
      note: {set: {notes: ["{{ seen | join('+') }} is {{ verdict }}"]}}
entry: draft
nodes:
  draft: {set: {log: [draft]}, next: review}
  review: {subgraph: {graph: review, inputs: {seen: log}, outputs: {log: notes}}}
