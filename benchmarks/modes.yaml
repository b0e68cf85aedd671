# The sweep that `make bench` runs twice, exactly and in the fastest mode.
models:
  - google-bert/bert-base-cased

studies:
  - name: modes
    kind: pairs
    template: subject_number
    size: {train: 16, dev: 0, test: 1000}
    probes: []
    interventions: [interchange]
