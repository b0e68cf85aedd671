# Which heads of BERT carry the subject's number to the mask? See docs/circuits.md.
models:
  - google-bert/bert-base-cased

studies:
  - name: number_heads
    kind: pairs
    template: subject_number
    size: {train: 200, dev: 0, test: 200}
    regions: [MASK]
    components: [attention, mlp, head]
    metrics: [accuracy]
    interventions: [interchange, attribution]

  # Lasri et al. (2022): over which layers must the mask be kept from the subject?
  - &cut
    name: cut_1
    kind: pairs
    template: subject_number
    size: {train: 200, dev: 0, test: 200}
    groups: {subject: [ART1, SUBJ]}
    regions: [subject]
    probes: []
    interventions: [cut_attention]
  - {<<: *cut, name: cut_3, window: 3}
  - {<<: *cut, name: cut_6, window: 6}
  - {<<: *cut, name: cut_12, window: 12}
