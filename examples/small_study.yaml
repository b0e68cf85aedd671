# An experiment of 76 pairs. With `folds` every pair is tested, by probes fitted on the others.
models:
  - distilbert/distilbert-base-cased

studies:
  - name: small_study
    kind: pairs
    template: subject_number
    size: {test: 76}
    folds: 5
