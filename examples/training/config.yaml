# When does a model learn to agree across a prepositional phrase? Run train.py first.
# docs/training.md explains the figure.
models:
  - {name: tiny, checkpoints: "run/checkpoint-*"}

studies:
  - name: agreement
    kind: pairs
    template: agreement_pp # The boy near the cars often feeds the cat nowadays.
    size: {train: 600, dev: 0, test: 600}
    answers: pair
    regions: [SUBJ, ATTR, ADV]
    metrics: [accuracy]
    interventions: [interchange]
