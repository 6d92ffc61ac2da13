# host.c runs this file, and gives it the function look_up_plan.
name: welcome

state:
  customer: string
  plan: {type: string, default: ""}
  greeting: {type: string, default: ""}

entry: look_up
nodes:
  look_up:
    call: look_up_plan
    next: greet
  greet:
    set: {greeting: "Welcome back, {{ customer }}. You are on the {{ plan }} plan."}
