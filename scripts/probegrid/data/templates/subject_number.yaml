# Hanna, Zamparelli and Mareček 2023:
#   This tall boy often feeds the cats nowadays. / These tall boys often feed the cats nowadays.
lexicons: [english]
slots:
  ART1: {from: demonstratives, agree: {number: SUBJ}}
  ADJ: {from: adjectives, suits: {noun: SUBJ.kind}}
  SUBJ: {from: nouns}
  ADV: {from: adverbs, suits: {verb: VERB.aspect}}
  VERB: {from: verbs, agree: {number: SUBJ}, suits: {subject: SUBJ.kind, object: OBJ.kind}}
  ART2: the
  OBJ: {from: nouns}
  _end: nowadays.
distinct: [SUBJ, OBJ]
flip: SUBJ.number
target: VERB
answers: english_verb_number
