# The circuit of "The war lasted from the year 1732 to the year 17", as EAP-IG's notebook finds it.
# examples/greater_than.py makes years.jsonl. See docs/circuits.md.
models:
  - {source: openai-community/gpt2, start_token: true}

studies:
  - name: greater_than
    kind: pairs
    suite: years.jsonl
    columns: {prompt: clean, twin: corrupted, right: later, wrong: earlier}
    spacing: exact
    interventions: []
    discover:
      - &edges {over: edges, metric: probability, sizes: [200], exact: 0, held_out: false}
      - {<<: *edges, name: plain, steps: 1}
