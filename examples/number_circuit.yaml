# Which edges and neurons carry the subject's number to the verb? See docs/circuits.md.
models:
  - google-bert/bert-base-cased
  - openai-community/gpt2

studies:
  - name: number
    kind: pairs
    template: subject_number
    size: {train: 40, dev: 0, test: 30}
    probes: []
    interventions: []
    discover:
      - {over: edges, exact: 10}
      - {over: neurons, exact: 10}
