# The circuit of Wang et al. (2023) in GPT-2, traced back from the output. See docs/circuits.md.
# Each step is a study, so that it tries senders only at the position where the paper looks.
models:
  - openai-community/gpt2

studies:
  - &ioi
    name: ioi
    kind: pairs
    table: examples/ioi.csv
    target: ANSWER
    both_directions: false
    probes: []
    interventions: []
    regions: [END]
    paths:
      - {name: direct, to: output}
      - {name: into_movers, to: {heads: [L9H6, L9H9, L10H0], input: query}}
    circuits:
      - {name: name_movers, heads: [L9H6, L9H9, L10H0]}
      - name: wang
        heads: [
          L9H6, L9H9, L10H0,                                       # Name movers,
          L9H0, L9H7, L10H1, L10H2, L10H6, L10H10, L11H2, L11H9,   # their backups,
          L10H7, L11H10,                                           # and negative ones.
          L7H3, L7H9, L8H6, L8H10,                                 # S-inhibition
          L5H5, L5H8, L5H9, L6H9,                                  # Induction
          L0H1, L0H10, L3H0,                                       # Duplicate token
          L2H2, L4H11,                                             # Previous token
        ]

  - <<: *ioi
    name: ioi_repeat
    regions: [S2]
    size: {train: 2, test: 64}  # Paths from earlier words cost more.
    circuits: []
    paths:
      - {name: into_inhibitors, to: {heads: [L7H3, L7H9, L8H6, L8H10], input: value}}
      - {name: into_induction, to: {heads: [L5H5, L5H8, L5H9, L6H9], input: query}}

  - <<: *ioi
    name: ioi_first_mention
    groups: {after_names: [AND, NEXT]}
    regions: [after_names]
    size: {train: 2, test: 64}
    circuits: []
    paths:
      - {name: into_induction, to: {heads: [L5H5, L5H8, L5H9, L6H9], input: key}}
