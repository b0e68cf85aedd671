# Subject number in two causal models. They predict the verb at the token before it, so the verb
# and all that follows are probed, but out of reach of interventions.
models:
  - openai-community/gpt2
  - HuggingFaceTB/SmolLM2-135M-Instruct

studies:
  - name: causal_number
    kind: pairs
    template: subject_number
    size: {train: 600, dev: 0, test: 200}
    regions: [ART1, ADJ, SUBJ, ADV, OBJ]
    layers: [0, 2, 4, 6, 8, 10, 12]
    metrics: [accuracy]
    interventions: [interchange]
    models: [gpt2]

  - name: causal_number_deep
    kind: pairs
    template: subject_number
    size: {train: 600, dev: 0, test: 200}
    regions: [ART1, ADJ, SUBJ, ADV, OBJ]
    layers: [0, 5, 10, 15, 20, 25, 30]
    metrics: [accuracy]
    interventions: [interchange]
    models: [SmolLM2-135M-Instruct]
