# Reflection fails at the subject from layer 1 on. Does some other single direction work there?
models:
  - distilbert/distilbert-base-cased

studies:
  - name: subject_number
    kind: pairs
    template: subject_number
    regions: [SUBJ]
    layers: [0, 1, 2, 3]
    metrics: [accuracy]
    interventions: [interchange, reflection, swap_probe, swap_mean, swap_das, swap_random, leace]
