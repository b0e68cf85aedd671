# The corpora that a study can name. A path is relative to the `corpora` folder.
# docs/corpora.md gives each one's credit and licence.

conll2000:
  kind: phrases
  files:
    train:
      path: conll2000/train.txt
      url: https://raw.githubusercontent.com/teropa/nlp/f89bc5a15b516208de1cfe2abe9692b7ed9a43e2/resources/corpora/conll2000/train.txt
      sha256: "82033cd7a72b209923a98007793e8f9de3abc1c8b79d646c50648eb949b87cea"
    test:
      path: conll2000/test.txt
      url: https://raw.githubusercontent.com/teropa/nlp/f89bc5a15b516208de1cfe2abe9692b7ed9a43e2/resources/corpora/conll2000/test.txt
      sha256: "73b7b1e565fa75a1e22fe52ecdf41b6624d6f59dacb591d44252bf4d692b1628"

ud_english_ewt:
  kind: tagging
  files:
    train:
      path: ud/en_ewt-ud-train.conllu
      url: https://raw.githubusercontent.com/UniversalDependencies/UD_English-EWT/r2.16/en_ewt-ud-train.conllu
      sha256: "3fb78e2b55482c8ee00caa653af436c88c9e5bc9a73ce26e4ae3ddc79d2b7e7b"
    dev:
      path: ud/en_ewt-ud-dev.conllu
      url: https://raw.githubusercontent.com/UniversalDependencies/UD_English-EWT/r2.16/en_ewt-ud-dev.conllu
      sha256: "531a54ff90d6ab12201c5a50c3e78e6ddac4de69abc4bce5d275d3cd29efe2b6"
    test:
      path: ud/en_ewt-ud-test.conllu
      url: https://raw.githubusercontent.com/UniversalDependencies/UD_English-EWT/r2.16/en_ewt-ud-test.conllu
      sha256: "e266e515a0a7547657ed3d90d9ba46487d6bd251f27ad4269d4e8a427c8555cd"

linzen:
  kind: attractors
  stand_in: "Stand-in for Linzen's full set: the subset of Gulordava et al."
  files:
    text:
      path: linzen/subj_agr_filtered.text
      url: https://raw.githubusercontent.com/facebookresearch/colorlessgreenRNNs/dbffbf0f2ef86c50bac204d7a2292862e1c6036f/data/linzen_testset/subj_agr_filtered.text
      sha256: "618f7583d6cc3942b2127e5ffb61603e0fd8b031628d574b10b9bc2930452be4"
    gold:
      path: linzen/subj_agr_filtered.gold
      url: https://raw.githubusercontent.com/facebookresearch/colorlessgreenRNNs/dbffbf0f2ef86c50bac204d7a2292862e1c6036f/data/linzen_testset/subj_agr_filtered.gold
      sha256: "984be2eaf9f37812b1727ec165b2c9802fb71552684cc6a123daf96091118f5b"

linzen_full:
  kind: attractors
  files:
    table:
      path: linzen/agr_50_mostcommon_10K.tsv.gz
      url: https://www.dropbox.com/s/5axdu3q9jkxzjy8/agr_50_mostcommon_10K.tsv.gz?dl=1

senteval/bigram_shift:
  kind: sentences
  files:
    table:
      path: senteval/bigram_shift.txt
      url: https://raw.githubusercontent.com/facebookresearch/SentEval/5d6dc117d1ac30357ddaeb7347fb5684e9b87015/data/probing/bigram_shift.txt
      git_blob: "1226c0467bd342c92132dd2fd26e54b7bd066bd7"

senteval/coordination_inversion:
  kind: sentences
  files:
    table:
      path: senteval/coordination_inversion.txt
      url: https://raw.githubusercontent.com/facebookresearch/SentEval/5d6dc117d1ac30357ddaeb7347fb5684e9b87015/data/probing/coordination_inversion.txt
      git_blob: "281888217fd1ed7faef2c63c5350d2ff1b8e64ce"

senteval/obj_number:
  kind: sentences
  files:
    table:
      path: senteval/obj_number.txt
      url: https://raw.githubusercontent.com/facebookresearch/SentEval/5d6dc117d1ac30357ddaeb7347fb5684e9b87015/data/probing/obj_number.txt
      git_blob: "c5a6f758f2293d0ed0774de327ff8199322d12ee"

senteval/odd_man_out:
  kind: sentences
  files:
    table:
      path: senteval/odd_man_out.txt
      url: https://raw.githubusercontent.com/facebookresearch/SentEval/5d6dc117d1ac30357ddaeb7347fb5684e9b87015/data/probing/odd_man_out.txt
      git_blob: "ca1ec154df17e366330c542b48bdca5cfa65bf1c"

senteval/past_present:
  kind: sentences
  files:
    table:
      path: senteval/past_present.txt
      url: https://raw.githubusercontent.com/facebookresearch/SentEval/5d6dc117d1ac30357ddaeb7347fb5684e9b87015/data/probing/past_present.txt
      git_blob: "d11394b28383bb1a8148670e33d39e5fcd326b16"

senteval/sentence_length:
  kind: sentences
  files:
    table:
      path: senteval/sentence_length.txt
      url: https://raw.githubusercontent.com/facebookresearch/SentEval/5d6dc117d1ac30357ddaeb7347fb5684e9b87015/data/probing/sentence_length.txt
      git_blob: "9799e50a7579b5b60294b708cedc063aea16f0be"

senteval/subj_number:
  kind: sentences
  files:
    table:
      path: senteval/subj_number.txt
      url: https://raw.githubusercontent.com/facebookresearch/SentEval/5d6dc117d1ac30357ddaeb7347fb5684e9b87015/data/probing/subj_number.txt
      git_blob: "dee5770953ad194ceafc68106bd9c071986c6d2a"

senteval/top_constituents:
  kind: sentences
  files:
    table:
      path: senteval/top_constituents.txt
      url: https://raw.githubusercontent.com/facebookresearch/SentEval/5d6dc117d1ac30357ddaeb7347fb5684e9b87015/data/probing/top_constituents.txt
      git_blob: "1d00fe9b16f71303af7f0471fa028077f742d8b0"

senteval/tree_depth:
  kind: sentences
  files:
    table:
      path: senteval/tree_depth.txt
      url: https://raw.githubusercontent.com/facebookresearch/SentEval/5d6dc117d1ac30357ddaeb7347fb5684e9b87015/data/probing/tree_depth.txt
      git_blob: "91567ad524de360c38105afc39d29fb7ef6b5eb8"

senteval/word_content:
  kind: sentences
  files:
    table:
      path: senteval/word_content.txt
      url: https://raw.githubusercontent.com/facebookresearch/SentEval/5d6dc117d1ac30357ddaeb7347fb5684e9b87015/data/probing/word_content.txt
      git_blob: "596d6fc7c624a989342f5aef2fa035d0d84f65b7"

xprobe/bigram_shift:
  kind: sentences
  stand_in: "Stand-in for SentEval: X-PROBE (Wikipedia)"
  files:
    pool0:
      path: xprobe/en/bigram_shift/va.txt
      url: https://raw.githubusercontent.com/ltgoslo/xprobe/6a3b0c97983ec0349a832b50450b870b485b613b/en/bigram_shift/va.txt
      sha256: "c681e9d607d1d5baa4d166ff0d50be83cd076732929c5d7acbad5c3bfbc43e36"
    pool1:
      path: xprobe/en/bigram_shift/te.txt
      url: https://raw.githubusercontent.com/ltgoslo/xprobe/6a3b0c97983ec0349a832b50450b870b485b613b/en/bigram_shift/te.txt
      sha256: "8cec1b478ff3306d5b802e41fb0e40433d9c8bb62b6f44444b65a9813e89ff3c"

xprobe/coordination_inversion:
  kind: sentences
  stand_in: "Stand-in for SentEval: X-PROBE (Wikipedia)"
  files:
    pool0:
      path: xprobe/en/coordination_inversion/va.txt
      url: https://raw.githubusercontent.com/ltgoslo/xprobe/6a3b0c97983ec0349a832b50450b870b485b613b/en/coordination_inversion/va.txt
      sha256: "984821808f2e1a4860cef5cafc54361103a8a78c2bff6c70227105f36214d591"
    pool1:
      path: xprobe/en/coordination_inversion/te.txt
      url: https://raw.githubusercontent.com/ltgoslo/xprobe/6a3b0c97983ec0349a832b50450b870b485b613b/en/coordination_inversion/te.txt
      sha256: "1c3dce36d4bb2da38ee1caba7a34a3cece93bf26a7280f3e878adc7a44114151"

xprobe/obj_number:
  kind: sentences
  stand_in: "Stand-in for SentEval: X-PROBE (Wikipedia)"
  files:
    pool0:
      path: xprobe/en/obj_number/va.txt
      url: https://raw.githubusercontent.com/ltgoslo/xprobe/6a3b0c97983ec0349a832b50450b870b485b613b/en/obj_number/va.txt
      sha256: "79c9efd4d715bf584daf408069fab8677a261e7ec9148ff64afe72a721eef8a9"
    pool1:
      path: xprobe/en/obj_number/te.txt
      url: https://raw.githubusercontent.com/ltgoslo/xprobe/6a3b0c97983ec0349a832b50450b870b485b613b/en/obj_number/te.txt
      sha256: "830caf85c58a251d81a8c3b3ff8ebba3648f062b6d90a3017715cfb6599cea81"

xprobe/odd_man_out:
  kind: sentences
  stand_in: "Stand-in for SentEval: X-PROBE (Wikipedia)"
  files:
    pool0:
      path: xprobe/en/odd_man_out/va.txt
      url: https://raw.githubusercontent.com/ltgoslo/xprobe/6a3b0c97983ec0349a832b50450b870b485b613b/en/odd_man_out/va.txt
      sha256: "7688e32d1a5e0a82810e9b1a0ed3a8b798df28bea5b09d825b0e7af53d579e22"
    pool1:
      path: xprobe/en/odd_man_out/te.txt
      url: https://raw.githubusercontent.com/ltgoslo/xprobe/6a3b0c97983ec0349a832b50450b870b485b613b/en/odd_man_out/te.txt
      sha256: "2295fcaf2490d3489f60ca97326b5ddfa9e89f8b2f35ee2ac9facae97fbdaf74"

xprobe/past_present:
  kind: sentences
  stand_in: "Stand-in for SentEval: X-PROBE (Wikipedia)"
  files:
    pool0:
      path: xprobe/en/past_present/va.txt
      url: https://raw.githubusercontent.com/ltgoslo/xprobe/6a3b0c97983ec0349a832b50450b870b485b613b/en/past_present/va.txt
      sha256: "197877f175c7cfcbaf6bfdceaf34154e5a9cfe2bcefde0eaefeaf1653129abf5"
    pool1:
      path: xprobe/en/past_present/te.txt
      url: https://raw.githubusercontent.com/ltgoslo/xprobe/6a3b0c97983ec0349a832b50450b870b485b613b/en/past_present/te.txt
      sha256: "1583a51500627fa274e8b2561723051e1c41f1b7ee87ab7ce739baa347f3d361"

xprobe/sentence_length:
  kind: sentences
  stand_in: "Stand-in for SentEval: X-PROBE (Wikipedia)"
  files:
    pool0:
      path: xprobe/en/sentence_length/va.txt
      url: https://raw.githubusercontent.com/ltgoslo/xprobe/6a3b0c97983ec0349a832b50450b870b485b613b/en/sentence_length/va.txt
      sha256: "86699eb6ac121cbe57be439bee440c97816ced602571ee23bafbbc1bac847a63"
    pool1:
      path: xprobe/en/sentence_length/te.txt
      url: https://raw.githubusercontent.com/ltgoslo/xprobe/6a3b0c97983ec0349a832b50450b870b485b613b/en/sentence_length/te.txt
      sha256: "f3f8ac7da9c1ed3530e122bc6ed2da73984f3dba195963d57547118c394ac4b8"

xprobe/subj_number:
  kind: sentences
  stand_in: "Stand-in for SentEval: X-PROBE (Wikipedia)"
  files:
    pool0:
      path: xprobe/en/subj_number/va.txt
      url: https://raw.githubusercontent.com/ltgoslo/xprobe/6a3b0c97983ec0349a832b50450b870b485b613b/en/subj_number/va.txt
      sha256: "e8f417da71c45ddafb40f9188156f63d270ad956ccfd85edaea323f396f35830"
    pool1:
      path: xprobe/en/subj_number/te.txt
      url: https://raw.githubusercontent.com/ltgoslo/xprobe/6a3b0c97983ec0349a832b50450b870b485b613b/en/subj_number/te.txt
      sha256: "4ce105124ead17c1d20dea058a00a1029913a60100a5dc0d7b615b61187c6b3c"

xprobe/tree_depth:
  kind: sentences
  stand_in: "Stand-in for SentEval: X-PROBE (Wikipedia)"
  files:
    pool0:
      path: xprobe/en/tree_depth/te.txt
      url: https://raw.githubusercontent.com/ltgoslo/xprobe/6a3b0c97983ec0349a832b50450b870b485b613b/en/tree_depth/te.txt
      sha256: "c7be0718377f899a8f4a4d56991f12079cbd97f4eaf61f9cf8906f26077f94a2"

xprobe/word_content:
  kind: sentences
  stand_in: "Stand-in for SentEval: X-PROBE (Wikipedia)"
  files:
    pool0:
      path: xprobe/en/word_content/va.txt
      url: https://raw.githubusercontent.com/ltgoslo/xprobe/6a3b0c97983ec0349a832b50450b870b485b613b/en/word_content/va.txt
      sha256: "d176f454d931e7b3a8b0e75392b7b177d31a8564f09d3d294fabe09d6c16d393"
    pool1:
      path: xprobe/en/word_content/te.txt
      url: https://raw.githubusercontent.com/ltgoslo/xprobe/6a3b0c97983ec0349a832b50450b870b485b613b/en/word_content/te.txt
      sha256: "38fb1b0c5da49a59d46311613b5f803bc0e495a547b1d023d1a620379116eb23"
