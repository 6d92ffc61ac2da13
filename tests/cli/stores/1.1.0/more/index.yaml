state: {fact: string}
models:
  m: {base_url: "http://embeddings.test/v1", model: small}
indexes: {docs: {model: m}}
entry: note
nodes:
  note: {remember: {index: docs, text: "{{ fact }}"}}
