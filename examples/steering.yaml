# How hard must a chat model be pushed before it calls praise a complaint, and at what cost?
# The reviews are model-written. See docs/steering.md.
models: [HuggingFaceTB/SmolLM2-360M-Instruct]

studies:
  - name: steering
    kind: pairs
    suite: examples/reviews.csv
    columns: {prompt: praise, twin: complaint, right: verdict, wrong: opposite}
    size: {train: 24, dev: 0, test: 12}
    chat: {system: "Say how the reviewer felt.", reply: "The reviewer's feelings were very"}
    regions: [END]
    layers: [20, 24]
    interventions: []
    steer: {direction: mean, strengths: [-1, 0, 0.5, 1, 2, 4], generate: 20}
