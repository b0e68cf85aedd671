# Which heads of BERT carry the subject's number to the mask? See docs/circuits.md.
models:
  - google-bert/bert-base-cased

studies:
  - &screen
    name: screen
    kind: pairs
    template: subject_number
    size: {train: 100, dev: 0, test: 200}
    regions: [MASK]
    components: [head]
    probes: []
    interventions: [attribution]

  # Verdicts for the upper half of the model.
  - <<: *screen
    name: number_heads
    layers: [7, 8, 9, 10, 11, 12]
    components: [attention, mlp, head]
    probes: [linear]
    metrics: [accuracy]
    interventions: [interchange]

  # Lasri et al. (2022): over which layers must the mask be kept from the subject?
  - &cut
    name: cut_1
    kind: pairs
    template: subject_number
    size: {train: 2, dev: 0, test: 100}
    groups: {subject: [ART1, SUBJ]}
    regions: [subject]
    probes: []
    interventions: [cut_attention]
  - {<<: *cut, name: cut_3, window: 3}
  - {<<: *cut, name: cut_6, window: 6}
  - {<<: *cut, name: cut_12, window: 12}
