# A blind search for the circuit of indirect objects, at MIB's sizes. See docs/circuits.md.
models:
  - openai-community/gpt2

studies:
  - name: ioi_search
    kind: pairs
    table: examples/ioi_flipped.csv
    target: ANSWER
    size: {train: 100, test: 40}
    both_directions: false
    probes: []
    interventions: []
    discover: {over: edges, sizes: mib, exact: 0}
