name: loop
state:
  limit: int
  n: {type: int, default: 0}
entry: work
nodes:
  work:
    set: {n: "{{ n + 1 }}"}
    next:
      - {if: n < limit, to: work}
      - {to: END}
