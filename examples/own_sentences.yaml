# From a 40-row spreadsheet to a heat map.
models:
  - distilbert/distilbert-base-cased

studies:
  - name: my_agreement
    kind: pairs
    table: examples/own_sentences.csv
    target: VERB
