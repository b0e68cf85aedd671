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

blimp:
  kind: behaviour
  files:
    paradigms:
      path: blimp/BLiMP.zip
      url: https://raw.githubusercontent.com/alexwarstadt/blimp/3e56b06fcabca9b30822fc66435fca6b1aa40bb1/BLiMP.zip
      sha256: "172a1a714d72e72a89e8384dd531483f3d0f8a9aee3d33dccaf7992d8cecbb73"

syntaxgym:
  kind: behaviour
  files:
    center_embed:
      path: syntaxgym/suites/center_embed.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/center_embed.json
      sha256: "cc8b60e34eff4ec723a295d0378af07cceaf9bdccddd5a9508a1284e40d3390c"
    center_embed_mod:
      path: syntaxgym/suites/center_embed_mod.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/center_embed_mod.json
      sha256: "9688aebd2c4a8ff68ca25873fb9039304e3c70996488b74ffb69681dd236e8d7"
    cleft:
      path: syntaxgym/suites/cleft.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/cleft.json
      sha256: "b6e19bedec743fc8af079638d145e4af224efa4d671e403d2d7ff4a395d10713"
    cleft_modifier:
      path: syntaxgym/suites/cleft_modifier.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/cleft_modifier.json
      sha256: "d9823123e538ea8d3150c7f584881e1e7137339e9a136077d033c7cd5ae4f2a3"
    fgd-embed3:
      path: syntaxgym/suites/fgd-embed3.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/fgd-embed3.json
      sha256: "35db2d0535f2b4f896157149b3aa625e5fd08694480b4978fcc31a34156462ba"
    fgd-embed4:
      path: syntaxgym/suites/fgd-embed4.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/fgd-embed4.json
      sha256: "6933e47b9bc5e0635412bfa3dc89d44b34889e73f780f615ba6575dd069ab20b"
    fgd_hierarchy:
      path: syntaxgym/suites/fgd_hierarchy.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/fgd_hierarchy.json
      sha256: "ed5ddf73c04fc0bf577f6fcd4aef62b660b01c4fecb5b69216b1164128924693"
    fgd_object:
      path: syntaxgym/suites/fgd_object.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/fgd_object.json
      sha256: "64045162cd8158f07bcf9efc9b2ba9ad60324009f71bae8d58bb9a841e72eee5"
    fgd_pp:
      path: syntaxgym/suites/fgd_pp.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/fgd_pp.json
      sha256: "8baa56588f01f9807d465d910159ad0c89829a211088de88d8a9d2cb4df574ff"
    fgd_subject:
      path: syntaxgym/suites/fgd_subject.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/fgd_subject.json
      sha256: "bb641e69be1e4ad4d4077ceeb5fd86c87fcd1df69795b8654702bf7746386746"
    mvrr:
      path: syntaxgym/suites/mvrr.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/mvrr.json
      sha256: "5201adc7f9019caffc0bc54ca2d71db601f187d5a0dce55df0e90fd5592b2581"
    mvrr_mod:
      path: syntaxgym/suites/mvrr_mod.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/mvrr_mod.json
      sha256: "e6f7cea18cd1b5d22faaae0f2f9a08fecab53665dfc2926fabb1c6841637d2d2"
    nn-nv-rpl:
      path: syntaxgym/suites/nn-nv-rpl.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/nn-nv-rpl.json
      sha256: "7b06181fe8aa7cc6d3c3a224485b3023be2be638ca2ae16ef2dc1ee2c74d4dec"
    npi_orc_any:
      path: syntaxgym/suites/npi_orc_any.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/npi_orc_any.json
      sha256: "96f6bd4ab779633f4837132d2a17d89568e46b154a7052636da208ac360f7685"
    npi_orc_ever:
      path: syntaxgym/suites/npi_orc_ever.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/npi_orc_ever.json
      sha256: "7c69bb7c2d01df8107a650703ab12dfb900a09afb2d8e9c54da8ac82eaefd99d"
    npi_src_any:
      path: syntaxgym/suites/npi_src_any.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/npi_src_any.json
      sha256: "3ce002cc8a88beb0012dba511fff56edb60c58b5934275dbf4f8d36274505f75"
    npi_src_ever:
      path: syntaxgym/suites/npi_src_ever.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/npi_src_ever.json
      sha256: "cd7735f62dc7a301e0c48c825fb93b1824add388c7337954971f7da4bc2523f2"
    npz_ambig:
      path: syntaxgym/suites/npz_ambig.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/npz_ambig.json
      sha256: "2b46dd51f5985e62527e59e7f536656e28f462e33de9e3459cd635f73d5ca5e3"
    npz_ambig_mod:
      path: syntaxgym/suites/npz_ambig_mod.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/npz_ambig_mod.json
      sha256: "3cac79834de52d9cc4ff9b3ab0c8c8160cd9d602f1be2e503b6b622a4a2a582a"
    npz_obj:
      path: syntaxgym/suites/npz_obj.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/npz_obj.json
      sha256: "6852eddee888fce984dbe7734f90bfccd185e8b4d11affb8141434d5362b5cb6"
    npz_obj_mod:
      path: syntaxgym/suites/npz_obj_mod.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/npz_obj_mod.json
      sha256: "2c7d32dbf0167750510b6d7c30788665537210246024b30d9aa6545228ecb3bc"
    number_orc:
      path: syntaxgym/suites/number_orc.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/number_orc.json
      sha256: "b5c96cb8ed8306cc2c90f3bb65a4ba1c4d27c004bdb34855bfc7ec2973c934ac"
    number_prep:
      path: syntaxgym/suites/number_prep.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/number_prep.json
      sha256: "5c6a54fa244df2962b0700a2a6d6e03b8c0db8a1482cccfe64d16d01f8b3eeca"
    number_src:
      path: syntaxgym/suites/number_src.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/number_src.json
      sha256: "8c3a1db336d275fe7d10dac418450f83fc40c5456e94beb3a547ce314753f6df"
    reflexive_orc_fem:
      path: syntaxgym/suites/reflexive_orc_fem.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/reflexive_orc_fem.json
      sha256: "d18ce6a3a970b1356721ed8415e400b89020b5e0d76a3017d6be28689404b7b7"
    reflexive_orc_masc:
      path: syntaxgym/suites/reflexive_orc_masc.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/reflexive_orc_masc.json
      sha256: "03d31c93a4225e94decf38fe0c28cd01e869da2f209ae1ef7fb1d5c310323e7c"
    reflexive_prep_fem:
      path: syntaxgym/suites/reflexive_prep_fem.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/reflexive_prep_fem.json
      sha256: "e192369294f0780b1133349ec3d9a75532b0bce310ae50ddab9b2e2d394137e9"
    reflexive_prep_masc:
      path: syntaxgym/suites/reflexive_prep_masc.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/reflexive_prep_masc.json
      sha256: "81934e17431b72a553ab3a501471cb0b0eaa101ca7f78799abc48905a21f16ca"
    reflexive_src_fem:
      path: syntaxgym/suites/reflexive_src_fem.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/reflexive_src_fem.json
      sha256: "4e821bfd260762d996a72989fa350e64802e4f22e2188c0d5f58abcce2160a58"
    reflexive_src_masc:
      path: syntaxgym/suites/reflexive_src_masc.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/reflexive_src_masc.json
      sha256: "645ef6786dc63433c407de9d0085233df3b212579bef7b04f6e20493d37ec312"
    subordination:
      path: syntaxgym/suites/subordination.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/subordination.json
      sha256: "065fc960d7346cd96f152c389c36816bf330b415661319e7dc6022ff610855b4"
    subordination_orc-orc:
      path: syntaxgym/suites/subordination_orc-orc.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/subordination_orc-orc.json
      sha256: "91232f6eb5247b5fdccb399af642eb86411e099db2ba91b45b434401326a3497"
    subordination_pp-pp:
      path: syntaxgym/suites/subordination_pp-pp.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/subordination_pp-pp.json
      sha256: "e9eb380ba720048c4b6a503c23ccef2680db55bdd4093b41afb0d281ae0bb912"
    subordination_src-src:
      path: syntaxgym/suites/subordination_src-src.json
      url: https://raw.githubusercontent.com/cpllab/syntactic-generalization/43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json/subordination_src-src.json
      sha256: "f0b84b08402fbde49b9e2ae07db0a3e663ff149a4dcffc4c8c931ef8bbc843a5"
