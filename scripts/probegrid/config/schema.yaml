$schema: https://json-schema.org/draft/2020-12/schema
title: probegrid config
type: object
additionalProperties: false
required: [models, studies]
properties:
  models:
    type: array
    minItems: 1
    items: {$ref: "#/$defs/model"}
  studies:
    type: array
    minItems: 1
    items: {$ref: "#/$defs/study"}
  seed: {$ref: "#/$defs/seed", default: 0}
  device: {type: string, pattern: "^(auto|cpu|cuda(:[0-9]+)?)$", default: auto, hint: "auto, cpu, cuda or cuda:N"}
  precision: {enum: [float32, bfloat16], default: float32}
  tolerance: {$ref: "#/$defs/tolerance", default: null}
  engine: {enum: [tuned, general], default: tuned}
  batch_size: {type: [integer, "null"], minimum: 1, default: null}
  cache_dtype: {enum: [float32, float16], default: float32}
  corpora: {type: [string, "null"], minLength: 1, default: null}
  figures:
    type: object
    additionalProperties: false
    default: {}
    properties:
      dpi: {type: integer, minimum: 30, maximum: 1200}
      font_size: {type: number, minimum: 4, maximum: 40}
      colormap: {type: string}
      width: {type: number, minimum: 2, maximum: 60}

$defs:
  seed: {type: integer, minimum: 0, maximum: 4294967295}
  tolerance: {type: [number, "null"], exclusiveMinimum: 0, maximum: 0.5}
  text: {type: string, minLength: 1}
  name:
    type: string
    pattern: '^[^\W_][\w.+-]{0,99}\Z'
    hint: "a folder name: up to 100 letters, digits, `_`, `.`, `+` and `-`, with a letter or digit first"
  names: {type: array, uniqueItems: true, items: {$ref: "#/$defs/text"}}
  model:
    type: [string, object]
    minLength: 1
    additionalProperties: false
    required: [source]
    properties:
      source: {$ref: "#/$defs/text"}
      name: {$ref: "#/$defs/name"}
      revision: {$ref: "#/$defs/text"}
      tolerance: {$ref: "#/$defs/tolerance"}
      untrained: {type: boolean}
      trust_remote_code: {type: boolean}
  study:
    type: object
    additionalProperties: false
    required: [name, kind]
    properties:
      name: {$ref: "#/$defs/name"}
      kind: {$ref: "#/$defs/text"}
      template: {$ref: "#/$defs/text"}
      table: {$ref: "#/$defs/text"}
      blimp: {$ref: "#/$defs/text"}
      treebank: {type: [string, array], minLength: 1, minItems: 1, uniqueItems: true, items: {$ref: "#/$defs/text"}}
      corpus: {$ref: "#/$defs/text"}
      files:
        type: object
        additionalProperties: false
        minProperties: 1
        properties:
          train: {$ref: "#/$defs/text"}
          dev: {$ref: "#/$defs/text"}
          test: {$ref: "#/$defs/text"}
      size:
        type: object
        additionalProperties: false
        default: {}
        properties:
          train: {type: integer, minimum: 2}
          dev: {type: integer, minimum: 0}
          test: {type: integer, minimum: 2}
      seed: {$ref: "#/$defs/seed"}
      split_by: {type: [string, "null"], default: null}
      models: {type: array, minItems: 1, items: {$ref: "#/$defs/model"}}
      regions: {$ref: "#/$defs/names", minItems: 1}
      layers: {type: array, minItems: 1, uniqueItems: true, items: {type: integer, minimum: 0}}
      probes: {$ref: "#/$defs/names"}
      metrics: {$ref: "#/$defs/names"}
      interventions: {$ref: "#/$defs/names"}
      target: {$ref: "#/$defs/text"}
      answers:
        type: [string, object]
        propertyNames: {$ref: "#/$defs/text"}
        additionalProperties: {type: array, minItems: 1, items: {$ref: "#/$defs/text"}}
      both_directions: {type: [boolean, "null"], default: null}
      unequal: {enum: [drop, last_token], default: drop}
      smallest_effect: {type: number, exclusiveMinimum: 0, default: 0.05}
      label: {$ref: "#/$defs/text", default: upos}
      pooling: {enum: [first, mean, last, null], default: null}
      balance: {type: boolean, default: true}
      shuffle_labels: {type: boolean, default: false}
      linear:
        type: object
        additionalProperties: false
        properties:
          C: {type: number, exclusiveMinimum: 0, default: 1}
      mlp:
        type: object
        additionalProperties: false
        properties:
          units: {type: integer, minimum: 1, default: 50}
          activation: {enum: [sigmoid, relu], default: sigmoid}
          l2: {type: array, minItems: 1, items: {type: number, minimum: 0}, default: [0.00001, 0.0001, 0.001, 0.01]}
          epochs: {type: integer, minimum: 1, default: 200}
          patience: {type: integer, minimum: 1, default: 5}
      kmeans:
        type: object
        additionalProperties: false
        properties:
          clusters: {type: integer, minimum: 2, default: 10}
          restarts: {type: integer, minimum: 2, default: 10}
      codelength:
        type: object
        additionalProperties: false
        properties:
          shuffles: {type: integer, minimum: 1, default: 10}
