# TransformerLens's saved patching results. ioi_transformer_lens.py writes the table, and compares.
models:
  - openai-community/gpt2

studies:
  - &by_position
    name: by_position
    kind: pairs
    table: ioi_prompts.csv
    target: ANSWER
    both_directions: true
    start_token: true
    probes: []
    components: [residual, attention, mlp, head, query]
    interventions: [interchange, attribution]

  - <<: *by_position
    name: all_positions
    components: [head, query, pattern]
    groups: {everywhere: all}
    regions: [everywhere]
