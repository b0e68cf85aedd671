# A verb agrees with its subject in number:
#   Le médecin du village travaille souvent le soir. / Les médecins du village travaillent ...
lexicons: [french]
slots:
  DET:
    from: determiners
    where: {lemma: le}
    agree: {gender: SUBJ, number: SUBJ}
  SUBJ: {from: nouns}
  PP: {from: origins}
  VERB: {from: verbs, agree: {number: SUBJ}}
  ADV: {from: frequency_adverbs}
  _end: {from: habitual_endings}
flip: SUBJ.number
target: VERB
answers: pair
