# The four analyses of Jawahar, Sagot and Seddah (2019) and of Dubey, Qin and Meghwal, at a size
# for a laptop. `xprobe` stands in for SentEval, and `linzen` for Linzen's full set.
# layer_by_layer_full.yaml has the papers' corpora and sizes.
models:
  - google-bert/bert-base-uncased

studies:
  - name: phrases
    kind: phrases
    corpus: conll2000

  - name: tagging
    kind: tagging
    corpus: ud_english_ewt
    size: {train: 2000, dev: 300} # Sentences. The test split is the treebank's, whole.

  - name: tree_depth
    kind: sentences
    corpus: xprobe/tree_depth
    size: {train: 3000, dev: 500, test: 1000}

  - name: subj_number
    kind: sentences
    corpus: xprobe/subj_number
    size: {train: 3000, dev: 500, test: 1000}
    models: # With the same architecture at random weights beside it.
      - {source: google-bert/bert-base-uncased, untrained: true}

  - name: attractors
    kind: attractors
    corpus: linzen
