name: two_nodes
state:
  n: {type: int, default: 0}
entry: first
nodes:
  first:
    set: {n: "{{ n + 1 }}"}
    next: second
  second:
    set: {n: "{{ n + 1 }}"}
