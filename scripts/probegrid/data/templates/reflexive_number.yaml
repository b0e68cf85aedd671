# The verb is in the past tense, so only the subject shows number:
#   The shy girl hurt herself yesterday. / The shy girls hurt themselves yesterday.
lexicons: [english]
slots:
  ART: the
  ADJ: {from: adjectives, suits: {noun: SUBJ.kind}}
  SUBJ: {from: gendered_nouns, where: {plural_tokens: even}}
  VERB: {from: reflexive_verbs}
  REFL: {from: reflexives, agree: {number: SUBJ, gender: SUBJ}}
  _end: {from: past_endings}
flip: SUBJ.number
target: REFL
answers: pair
