# Extracts the fields of a folder of invoices into a workbook.
#
#   oa batch pipeline.yaml inbox --output invoices.xlsx --flatten
#
# It answers from replies.yaml until OPENAI_BASE_URL names a server.
name: invoices

state:
  file: file # a folder gives a row for each file, in the column of this name
  invoice: {type: dict, default: null}
output: [invoice]

models:
  main:
    base_url: ${OPENAI_BASE_URL:-}
    model: ${MODEL:-gpt-4o-mini}
    api_key_env: OPENAI_API_KEY
    replies: replies.yaml
    price: {input: 0.15, output: 0.60}

entry: extract
nodes:
  extract:
    llm:
      model: main
      system: You read invoices. Give the date as YYYY-MM-DD, and the total with tax.
      # For scans and photos, send the file itself: user: ["{{ file }}"]
      user: "{{ file | text(layout=true) }}"
      schema:
        type: object
        properties:
          vendor: {type: string}
          number: {type: string}
          date: {type: string}
          currency: {type: string}
          total: {type: number}
        required: [vendor, number, date, currency, total]
        additionalProperties: false
      reask: {}
      into: invoice
