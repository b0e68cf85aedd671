# What 0.3.0 added to the interface of 0.2.0, in the same layout.

keys:
  top: {}
  model:
    start_token: {others: ["<|endoftext|>"]}
  pairs:
    word_boundary: {default: true, others: [false]}
    split_by: {others: [pair]}
    spacing: {others: [exact]}
    where: {others: [{"#type": [critical]}]}
    chat:
      others:
        - {reply_from: ART, examples: [{user: I loved it., assistant: positive}]}
    components: {others: [[neuron]]}
    circuits: {others: [[{name: c, heads: [L9H6, MLP9, MLP9N123]}], [{name: c, file: graph.json}]]}
    paths:
      others:
        - [{name: out, to: output, direct: true, senders: [head, mlp]}]
        - [{name: into, to: {heads: [MLP9]}}]
    discover:
      others:
        - edges
        - [nodes, neurons]
        - {over: edges, name: e, metric: probability, steps: 1, sizes: mib, exact: 0, held_out: false}
        - {over: features, dictionaries: [saes], sizes: [10, 100]}
    steer: {others: [true, probe, {direction: das, strengths: [-1, 4], generate: 20}]}
    transfer: {others: ["#language"]}
  behaviour:
    word_boundary: {default: true, others: [false]}
    header: {others: [true, false]}
    good_label: {others: [1, acceptable]}
    token_ids: {others: [true]}
    chat: {others: [true, {system: Be brief., reply: It was}]}
    columns:
      others:
        - {context: a, good: b, bad: c}
        - {sentence: a, label: b, item: c}
        - {sentence: a, item: b, condition: c, critical: d}
        - {item: a, condition: b, regions: [c, d]}
        - {prompt: a, right: b, wrong: c}
  sentences:
    columns: {others: [{sentence: a, label: b, split: c}]}
  reading:
    language: {default: en, others: [de]}
    layers: {others: [[0, 6]]}
    columns: {others: [{text: a, word: b, position: c, time: d, frequency: e}]}

sources:
  - given: {kind: behaviour, suites: a.csv, columns: {sentence: a, critical: b}}
    defaults: {first_word: 1}
  - {given: {kind: reading, texts: a.txt}, defaults: {language: en}}
  - given: {kind: pairs, suite: a.csv, columns: {prompt: a, twin: b, right: c, wrong: d}}
    defaults: {probes: [], interventions: [interchange]}

commands: {}

api:
  run: [config, "directory='.'"]
  load_words: [study, model, "results='results'"]
  load_direction:
    [study, model, region, layer, "method='mean'", "results='results'", labels=(), "source=''",
     "component='residual'", "head=''"]
