# Has multilingual BERT one direction of number for English, German and French?
# The sentences are model-written. See docs/steering.md.
models: [google-bert/bert-base-multilingual-cased]

studies:
  - name: languages
    kind: pairs
    table: examples/languages.csv
    target: VERB
    unequal: last_token
    folds: 4
    regions: [SUBJ, MASK]
    layers: [2, 4, 6, 8, 10]
    metrics: [accuracy]
    interventions: [swap_mean]
    transfer: "#language"
