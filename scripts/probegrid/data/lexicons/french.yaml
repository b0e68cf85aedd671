# French words, model-written and model-labelled. No noun starts with a vowel or an h, so no
# determiner elides or changes before one. A noun's forms have equal token counts for multilingual
# BERT and for XLM-R.

determiners:
  forms:
    - {gender: masculine, number: singular}
    - {gender: feminine, number: singular}
    - {gender: masculine, number: plural}
    - {gender: feminine, number: plural}
  groups:
    - noun: role
      words: [le/la/les/les, ce/cette/ces/ces]
    - noun: relation
      words: [mon/ma/mes/mes, ton/ta/tes/tes, son/sa/ses/ses]

# An epicene noun has one form for both genders, so only its determiner shows which is meant.
gendered_nouns:
  forms:
    - {gender: masculine, number: singular}
    - {gender: feminine, number: singular}
  groups:
    - kind: relation
      marking: marked
      words: [père/mère, frère/sœur, fils/fille, mari/femme, copain/copine, grand-père/grand-mère,
        beau-père/belle-mère, compagnon/compagne, petit-fils/petite-fille]
    - kind: role
      marking: marked
      words: [chanteur/chanteuse, danseur/danseuse, vendeur/vendeuse, client/cliente,
        comédien/comédienne, conducteur/conductrice, cuisinier/cuisinière, coiffeur/coiffeuse,
        pharmacien/pharmacienne, traducteur/traductrice, chercheur/chercheuse, jardinier/jardinière,
        nageur/nageuse, voyageur/voyageuse, lycéen/lycéenne, magicien/magicienne]
    - kind: role
      marking: epicene
      words: [journaliste/journaliste, ministre/ministre, secrétaire/secrétaire, pianiste/pianiste,
        dentiste/dentiste, touriste/touriste, libraire/libraire, juge/juge, photographe/photographe,
        pilote/pilote]
    - kind: relation
      marking: epicene
      words: [collègue/collègue, camarade/camarade]

nouns:
  forms: &numbers [{number: singular}, {number: plural}]
  groups:
    - gender: masculine
      words: [musicien/musiciens, danseur/danseurs, peintre/peintres, paysan/paysans,
        facteur/facteurs, pêcheur/pêcheurs, vendeur/vendeurs, cuisinier/cuisiniers,
        jardinier/jardiniers, mécanicien/mécaniciens, pompier/pompiers, chauffeur/chauffeurs,
        joueur/joueurs, notaire/notaires, dentiste/dentistes, libraire/libraires,
        retraité/retraités, berger/bergers, pharmacien/pharmaciens, coiffeur/coiffeurs,
        boucher/bouchers, maçon/maçons, forgeron/forgerons, menuisier/menuisiers]
    - gender: feminine
      words: [femme/femmes, fille/filles, dame/dames, danseuse/danseuses, vendeuse/vendeuses,
        serveuse/serveuses, boulangère/boulangères, cuisinière/cuisinières, coiffeuse/coiffeuses,
        commerçante/commerçantes, bergère/bergères, religieuse/religieuses]

# Intransitive, in the present tense.
verbs:
  forms: *numbers
  groups:
    - words: [travaille/travaillent, chante/chantent, danse/dansent, joue/jouent, marche/marchent,
        voyage/voyagent, cuisine/cuisinent, dessine/dessinent, téléphone/téléphonent, nage/nagent,
        lit/lisent, écrit/écrivent, sort/sortent, court/courent, peint/peignent, vient/viennent]

adjectives:  # Predicative, singular, and spelt differently in the two genders.
  forms: [{gender: masculine}, {gender: feminine}]
  groups:
    - words: [fatigué/fatiguée, occupé/occupée, déçu/déçue, surpris/surprise, tendu/tendue,
        pressé/pressée, distrait/distraite, fâché/fâchée, énervé/énervée, stressé/stressée,
        impatient/impatiente, méfiant/méfiante, agité/agitée, ému/émue, troublé/troublée,
        gêné/gênée, préoccupé/préoccupée, tourmenté/tourmentée, découragé/découragée,
        embarrassé/embarrassée, nerveux/nerveuse, anxieux/anxieuse, malheureux/malheureuse,
        soucieux/soucieuse, heureux/heureuse, joyeux/joyeuse, inquiet/inquiète, pensif/pensive,
        jaloux/jalouse, agressif/agressive]

copulas:
  groups:
    - words: [est, semble, paraît]

degree_adverbs:
  groups:
    - words: [très, vraiment, assez, plutôt, bien, particulièrement, extrêmement, tellement,
        étonnamment, vraiment très, incroyablement]

present_endings:
  groups:
    - words: [aujourd'hui., ce matin., ce soir., en ce moment., ces jours-ci., depuis hier.,
        depuis lundi., cette semaine., ces derniers temps., depuis quelques jours.]

origins:
  groups:
    - words: [du village, du quartier, de la ville, de la région, du coin, de la commune,
        de la vallée, du bourg]

frequency_adverbs:
  groups:
    - words: [souvent, parfois, toujours, rarement, régulièrement, généralement, quelquefois,
        volontiers, habituellement, fréquemment]

habitual_endings:
  groups:
    - words: [le soir., le matin., le dimanche., le samedi., le lundi., le vendredi., le week-end.,
        la nuit., en été., en hiver.]
