# Recall with many labels: twins name two of 48 countries, and the probes predict the continent.
models:
  - openai-community/gpt2

studies:
  - name: capitals
    kind: pairs
    table: examples/capitals.csv
    target: CAPITAL
    label: "#continent"
    split_by: COUNTRY
    folds: 4
    bounds: bootstrap
    regions: [COUNTRY, LAST]
    metrics: [accuracy, restored]
    interventions: [interchange, logit_lens]
