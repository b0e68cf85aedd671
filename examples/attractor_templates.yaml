# Agreement across a prepositional phrase and across a relative clause, and reflexives.
models:
  - distilbert/distilbert-base-cased

studies:
  - {name: across_pp, kind: pairs, template: agreement_pp, size: &size {train: 400, dev: 0, test: 100}}
  - {name: across_relative, kind: pairs, template: agreement_relative, size: *size}
  - {name: reflexive_number, kind: pairs, template: reflexive_number, size: *size}
  - {name: reflexive_gender, kind: pairs, template: reflexive_gender, size: *size}
