# Canned replies, for running without a model. The first that fits the request is used.
- when: {contains: Acme}
  json: {supplier: Acme Paper, total: 120.5, currency: EUR, due: "2027-03-31"}
- when: {contains: Globex}
  json: {supplier: Globex, total: 89, currency: USD, due: null}
- json: {supplier: null, total: null, currency: null, due: null}
