# A support desk. The triage agent passes money matters to the billing agent, which reaches only the
# orders of the run's tenant, asks a sub-agent about the shop's rules, and needs approval for a
# refund of more than 50.
#
#   oa chat pipeline.yaml --meta tenant=acme
#   > Orders 1042 and 1043 arrived broken
#
# It answers from replies.yaml until OPENAI_BASE_URL names a server.
name: support_desk

state:
  request: string
  reply: {type: string, default: ""}
  messages: {type: list, default: [], reducer: append}
output: [reply]

models:
  main:
    base_url: ${OPENAI_BASE_URL:-}
    model: ${MODEL:-gpt-4o-mini}
    api_key_env: OPENAI_API_KEY
    replies: replies.yaml

tools:
  find_order:
    description: Look up an order by its number.
    parameters:
      type: object
      properties: {order: {type: integer}}
      required: [order]
    command: [./shop.sh, find]
    bind: {tenant: "{{ meta.tenant }}"}
    parallel: true
  refund:
    description: Pay money back for an order.
    parameters:
      type: object
      properties: {order: {type: integer}, amount: {type: number, exclusiveMinimum: 0}}
      required: [order, amount]
    command: [./shop.sh, refund]
    bind: {tenant: "{{ meta.tenant }}"}
    approval: amount > 50
    parallel: true
  read_handbook:
    description: Read a chapter of the shop's handbook.
    parameters:
      type: object
      properties: {chapter: {enum: [returns, shipping]}}
      required: [chapter]
    command: [./shop.sh, handbook]
    parallel: true
  researcher:
    description: Answer one question about the shop's rules.
    graph: research
    parallel: true

graphs:
  research:
    state:
      question: string
      report: {type: string, default: ""}
    entry: read
    nodes:
      read:
        agent:
          model: main
          system: You research the handbook, and answer in one sentence.
          user: "{{ question }}"
          tools: [read_handbook]
          into: report

entry: triage
nodes:
  triage:
    agent:
      model: main
      system: You greet the customers of a shop, and find out what they need.
      messages: "{{ messages }}"
      user: "{{ request }}"
      handoffs: {billing: For payments and refunds.}
      into: reply
      messages_into: messages
  billing:
    agent:
      model: main
      system: You handle billing. Look up each order and the shop's rules before you refund.
      tools: [find_order, researcher, refund]
      handoffs: {triage: For anything but money.}
      history: {max_tokens: 50000, summarize: main}
      into: reply
      messages_into: messages
