# Subject-verb agreement in natural sentences, from the three files of UD English EWT, which
# go in the working directory.
models:
  - distilbert/distilbert-base-cased

studies:
  - name: natural_agreement
    kind: pairs
    treebank: [en_ewt-ud-train.conllu, en_ewt-ud-dev.conllu, en_ewt-ud-test.conllu]
    unequal: last_token
    both_directions: true # Most attested subjects are singular.
    metrics: [accuracy]
    interventions: [interchange]
