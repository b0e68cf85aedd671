# French gender agreement in multilingual BERT. Many answers are several tokens, and so are the
# twins' nouns, which `last_token` keeps where their token counts differ.
models:
  - google-bert/bert-base-multilingual-cased

studies:
  - name: french_gender
    kind: pairs
    template: french_gender
    size: {train: 400, dev: 0, test: 60}
    unequal: last_token
    layers: [0, 3, 6, 9, 12]
    metrics: [accuracy]
    interventions: [interchange]
