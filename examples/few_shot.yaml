# A few-shot chat prompt: does it work, and where does the model carry the review's sentiment?
# Screen it first, in seconds: probegrid run study_bare study_screen --configfile examples/few_shot.yaml
# The reviews are model-written.
models: [HuggingFaceTB/SmolLM2-360M-Instruct]

studies:
  - &reviews
    name: bare
    kind: pairs
    suite: examples/reviews.csv
    columns: {prompt: praise, twin: complaint, right: verdict, wrong: opposite}
    both_directions: true
    chat: {system: "Is the review positive or negative? Answer with one word."}
    interventions: []
  - &few_shot
    <<: *reviews
    name: screen
    chat:
      system: Is the review positive or negative? Answer with one word.
      examples:
        - {user: I loved it., assistant: positive}
        - {user: What a waste of money., assistant: negative}
  - <<: *few_shot
    name: sentiment
    size: {test: 30}
    interventions: [interchange]
    layers: [0, 8, 16, 20, 24, 28]
