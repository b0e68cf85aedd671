# What 0.1.0 offered. Rules, targets and paths are in workflow.json, and columns in the tables.

# By where a key stands: at the top, in a model, or in a study of some kind. `others` are the other
# values where they are few, and else examples, with the ends of a range.
keys:
  top:
    models: {others: [[owner/other], [./folder, {source: owner/other}]]}
    seed: {default: 0, others: [1, 4294967295]}
    device: {default: auto, others: [cpu, cuda, "cuda:1"]}
    precision: {default: float32, others: [bfloat16]}
    tolerance: {default: null, others: [0.005, 0.5]}
    engine: {default: tuned, others: [general]}
    batch_size: {default: null, others: [1, 64]}
    cache_dtype: {default: float32, others: [float16]}
    corpora: {default: null, others: [.]}
    figures: {default: {}, others: []}
    figures.dpi: {others: [30, 1200]}
    figures.font_size: {others: [4, 10.5, 40]}
    figures.colormap: {others: [magma]}
    figures.width: {others: [2, 6.5, 60]}
  model:
    source: {others: [gpt2, ./folder]}
    name: {default: tiny, others: [SmolLM2-135M, v1.0+é_2]}
    revision: {others: [step1000]}
    tolerance: {others: [0.005, 0.5]}
    untrained: {others: [true]}
    trust_remote_code: {others: [true]}
  pairs:
    name: {others: [7th-study.é_2+]}
    models: {default: [tiny], others: [[owner/other], [{source: owner/other, untrained: true}]]}
    size: {default: {}, others: [{train: 2, dev: 0, test: 2}, {test: 100}]}
    seed: {default: 0, others: [1, 4294967295]}
    split_by: {default: null, others: [SUBJ]}
    regions: {others: [[SUBJ, MASK]]}
    layers: {others: [[0, 3]]}
    probes: {default: [linear], others: [[], [mlp], [linear, mlp]]}
    metrics: {default: [accuracy, v_information, codelength], others: [[], [accuracy]]}
    interventions:
      default: [interchange, reflection]
      others:
        - []
        - [swap_probe, swap_mean, swap_random, swap_das, leace]
        - [swap_das_control]
    target: {others: [END]}
    answers:
      default: pair
      others: [surprisal, english_verb_number, {singular: [is, was], plural: [are]}]
    both_directions: {default: null, others: [true, false]}
    unequal: {default: drop, others: [last_token]}
    smallest_effect: {default: 0.05, others: [0.001, 2]}
    shuffle_labels: {default: false, others: [true]}
    linear.C: {default: 1, others: [0.01, 100]}
    mlp.units: {default: 50, others: [1]}
    mlp.activation: {default: sigmoid, others: [relu]}
    mlp.l2: {default: [0.00001, 0.0001, 0.001, 0.01], others: [[0]]}
    mlp.epochs: {default: 200, others: [1]}
    mlp.patience: {default: 5, others: [1]}
    codelength.shuffles: {default: 10, others: [1]}
  phrases:
    probes: {default: [kmeans], others: []}
    metrics: {default: [nmi], others: []}
    interventions: {default: [], others: []}
    size: {default: {}, others: [{test: 70}]}
    kmeans.clusters: {default: 10, others: [2]}
    kmeans.restarts: {default: 10, others: [2]}
  tagging:
    probes: {default: [linear, mlp], others: [[linear]]}
    metrics: {default: [accuracy, selectivity], others: [[v_information, codelength]]}
    label: {default: upos, others: [xpos, Number]}
    shuffle_labels: {default: false, others: [true]}
    mlp.units: {default: 10, others: [50]}
    mlp.activation: {default: relu, others: [sigmoid]}
    mlp.l2: {default: [0], others: [[0.01]]}
  sentences:
    probes: {default: [mlp], others: [[linear]]}
    metrics: {default: [accuracy], others: [[v_information, codelength]]}
    pooling: {default: null, others: [first, mean, last]}
    split_by: {default: null, others: [topic]}
  attractors:
    probes: {default: [mlp], others: [[linear]]}
    metrics: {default: [accuracy], others: [[v_information, codelength]]}
    balance: {default: true, others: [false]}

sources:
  - given: {kind: pairs, template: subject_number}
    defaults:
      size: {train: 4000, dev: 1000, test: 1000}
      target: VERB
      answers: english_verb_number
  - {given: {kind: pairs, blimp: a.jsonl}, defaults: {target: TARGET, answers: surprisal}}
  - {given: {kind: pairs, treebank: a.conllu}, defaults: {target: VERB, answers: pair}}
  - {given: {kind: pairs, treebank: [a.conllu, b.conllu]}, defaults: {target: VERB, answers: pair}}
  - {given: {kind: phrases, corpus: conll2000}, defaults: {size: {}}}
  - {given: {kind: tagging, files: {train: a, dev: b, test: c}}, defaults: {size: {}}}

# The words that each command's help names.
commands:
  probegrid: [--version, init, check, run, snakefile]
  probegrid init: [DIR]
  probegrid check: [--configfile]
  probegrid run: [--configfile, --cores, --profile, --dry-run]
  probegrid snakefile: [snakefile]

provenance:
  study:
    [name, kind, table, target, answers, size, seed, split_by, regions, layers, probes, metrics,
     interventions, both_directions, unequal, smallest_effect, shuffle_labels, linear, mlp,
     codelength]
  model: [name, source, revision, local, causal, trust_remote_code, untrained_seed]
  settings: [precision, tolerance, cache_dtype]
  inputs: [pairs.tsv]
  stand_in: []
  engine: []
  packages: []
  key: []

cache:
  datasets: [states, stimulus, item, label, split, region, token, tokens]
  attributes:
    [format, format_version, model, revision, layer, precision, stimuli_sha256, regions,
     region_bounds, key]

probe_files:
  linear: [weights0, biases0, activation]
  mlp: [weights0, biases0, weights1, biases1, activation]

api:
  load_scores: ["results='results'"]
  load_items: [study, model, "results='results'"]
  load_cache: [study, model, region, layer, "results='results'"]
  load_probe: [study, model, region, layer, "method='linear'", "results='results'"]
  sweep: [model, pairs, target, "answers='pair'", layers=None, "unequal='drop'", "device='auto'"]

returned:
  load_scores: [study, model, method, region, layer, subset, metric, value, low, high, n]
  load_items: [item, stimulus, text, label, method, region, layer]
  load_cache: [item, token, stimulus, label, split]
  sweep: [pair, method, region, layer, p_error, p_correct, error_share, error_rate, log_odds]
  Probe: [weights, biases, "activation='none'"]
  Probe methods:
    load: [path]
    save: [path]
    log_probabilities: [states]
    judge: [states, labels]
