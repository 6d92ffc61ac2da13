# What the scripted model answers. The first reply that fits the invoice's text is used.
- when: {contains: Acme Fasteners}
  json: {vendor: Acme Fasteners, number: A-1042, date: "2026-03-02", currency: USD, total: 186.5}
- when: {contains: Globex Hosting}
  json: {vendor: Globex Hosting, number: "000871", date: "2026-03-31", currency: EUR, total: 58.8}
- when: {contains: Initech Printing}
  json: {vendor: Initech Printing, number: 2026/17, date: "2026-04-07", currency: GBP, total: 420}
