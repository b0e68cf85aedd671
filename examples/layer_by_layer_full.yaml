# The four analyses of Jawahar, Sagot and Seddah (2019) and of Dubey, Qin and Meghwal, on the
# papers' corpora at their full sizes. It needs a GPU or a cluster, and about 200 GB of disk.
models:
  - {source: google-bert/bert-base-uncased, untrained: true}

studies:
  - {name: phrases, kind: phrases, corpus: conll2000}
  - {name: tagging, kind: tagging, corpus: ud_english_ewt}
  - {name: attractors, kind: attractors, corpus: linzen_full, balance: false}
  - {name: sentence_length, kind: sentences, corpus: senteval/sentence_length}
  - {name: word_content, kind: sentences, corpus: senteval/word_content}
  - {name: bigram_shift, kind: sentences, corpus: senteval/bigram_shift}
  - {name: tree_depth, kind: sentences, corpus: senteval/tree_depth}
  - {name: top_constituents, kind: sentences, corpus: senteval/top_constituents}
  - {name: past_present, kind: sentences, corpus: senteval/past_present}
  - {name: subj_number, kind: sentences, corpus: senteval/subj_number}
  - {name: obj_number, kind: sentences, corpus: senteval/obj_number}
  - {name: odd_man_out, kind: sentences, corpus: senteval/odd_man_out}
  - {name: coordination_inversion, kind: sentences, corpus: senteval/coordination_inversion}
