# English words, model-written and model-labelled. A noun's `kind` says what it is; other words
# name the kinds that they take. Nouns have regular plurals. Those that can be subjects mostly
# have as many tokens in the plural as in the singular, for BERT and for RoBERTa.

demonstratives:
  forms: &numbers [{number: singular}, {number: plural}]
  groups:
    - words: [this/these, that/those]

nouns:
  forms: *numbers
  groups:
    - kind: [person, adult]
      words: [teacher/teachers, doctor/doctors, lawyer/lawyers, nurse/nurses, farmer/farmers,
        soldier/soldiers, pilot/pilots, driver/drivers, officer/officers, manager/managers,
        senator/senators, judge/judges, priest/priests, neighbor/neighbors, tourist/tourists,
        visitor/visitors, customer/customers, guest/guests, friend/friends, cousin/cousins,
        brother/brothers, sister/sisters, parent/parents, mother/mothers, father/fathers,
        lady/ladies, passenger/passengers, citizen/citizens, resident/residents,
        volunteer/volunteers, colleague/colleagues, partner/partners, owner/owners, leader/leaders,
        politician/politicians, minister/ministers, detective/detectives, guard/guards,
        sailor/sailors, hunter/hunters, captain/captains, coach/coaches, athlete/athletes,
        player/players, runner/runners, merchant/merchants, servant/servants, employee/employees,
        agent/agents, stranger/strangers, veteran/veterans]
    - kind: [person, adult, writer]
      words: [writer/writers, author/authors, poet/poets, journalist/journalists,
        reporter/reporters, editor/editors, critic/critics, historian/historians,
        professor/professors, scholar/scholars, philosopher/philosophers]
    - kind: [person, adult, scientist]
      words: [scientist/scientists, researcher/researchers, expert/experts, analyst/analysts]
    - kind: [person, adult, artist]
      words: [artist/artists, designer/designers, photographer/photographers, architect/architects]
    - kind: [person, adult, performer]
      words: [singer/singers, musician/musicians, actor/actors, dancer/dancers]
    - kind: [person, adult, builder]
      words: [worker/workers, engineer/engineers, builder/builders, mechanic/mechanics,
        technician/technicians, contractor/contractors]
    - kind: [person, child]
      words: [boy/boys, girl/girls, kid/kids, student/students, pupil/pupils, teenager/teenagers,
        youngster/youngsters]
    - kind: [animal, pet, predator]
      words: [dog/dogs, cat/cats]
    - kind: [animal, pet]
      words: [kitten/kittens, rabbit/rabbits]
    - kind: [animal, livestock, grazer]
      words: [horse/horses, cow/cows, goat/goats, pig/pigs]
    - kind: [animal, wild, predator]
      words: [lion/lions, bear/bears]
    - kind: [animal, wild, grazer]
      words: [elephant/elephants]
    - kind: [animal, wild]
      words: [monkey/monkeys]
    - kind: [animal, small]
      words: [bird/birds, rat/rats, duck/ducks, frog/frogs, chicken/chickens]
    - kind: [food, dish]
      words: [meal/meals, pizza/pizzas, soup/soups, steak/steaks]
    - kind: [food, snack]
      words: [cake/cakes, pie/pies, sandwich/sandwiches, salad/salads, dessert/desserts,
        cookie/cookies]
    - kind: [food, produce]
      words: [apple/apples, potato/potatoes, carrot/carrots, tomato/tomatoes, onion/onions,
        vegetable/vegetables, bean/beans]
    - kind: plant
      words: [tree/trees, flower/flowers, plant/plants, bush/bushes, rose/roses]
    - kind: [text, story]
      words: [book/books, novel/novels, story/stories, poem/poems, essay/essays, article/articles]
    - kind: [text, document]
      words: [letter/letters, report/reports, document/documents, contract/contracts,
        message/messages]
    - kind: media
      words: [movie/movies, film/films, video/videos, documentary/documentaries]
    - kind: music
      words: [song/songs, tune/tunes, melody/melodies, ballad/ballads]
    - kind: instrument
      words: [piano/pianos, guitar/guitars, drum/drums, violin/violins]
    - kind: picture
      words: [picture/pictures, painting/paintings, photograph/photographs, portrait/portraits,
        drawing/drawings, poster/posters]
    - kind: [vehicle, car]
      words: [car/cars, truck/trucks, van/vans, bus/buses, taxi/taxis]
    - kind: vehicle
      words: [boat/boats, bicycle/bicycles, motorcycle/motorcycles]
    - kind: [building, home]
      words: [house/houses, apartment/apartments, cottage/cottages, cabin/cabins]
    - kind: [building, venue]
      words: [museum/museums, church/churches, library/libraries, theater/theaters,
        restaurant/restaurants, hotel/hotels, castle/castles, school/schools, shop/shops,
        hospital/hospitals]
    - kind: room
      words: [room/rooms, kitchen/kitchens, bedroom/bedrooms, bathroom/bathrooms, office/offices]
    - kind: outdoors
      words: [park/parks, garden/gardens, beach/beaches, forest/forests, field/fields,
        valley/valleys, farm/farms]
    - kind: settlement
      words: [city/cities, town/towns, village/villages, island/islands]
    - kind: way
      words: [road/roads, street/streets, bridge/bridges, river/rivers]
    - kind: opening
      words: [door/doors, window/windows, gate/gates]
    - kind: furniture
      words: [table/tables, chair/chairs, desk/desks, bed/beds, couch/couches, bench/benches]
    - kind: clothing
      words: [shirt/shirts, coat/coats, jacket/jackets, hat/hats, dress/dresses, uniform/uniforms,
        sweater/sweaters]
    - kind: container
      words: [box/boxes, bag/bags, basket/baskets, bottle/bottles, suitcase/suitcases]
    - kind: crockery
      words: [plate/plates, cup/cups, bowl/bowls, pot/pots, dish/dishes]
    - kind: device
      words: [computer/computers, phone/phones, camera/cameras, machine/machines, printer/printers,
        radio/radios]
    - kind: event
      words: [meeting/meetings, concert/concerts, party/parties, festival/festivals,
        conference/conferences, lecture/lectures]
    - kind: contest
      words: [game/games, race/races, match/matches, tournament/tournaments]
    - kind: idea
      words: [idea/ideas, plan/plans, theory/theories, proposal/proposals, decision/decisions,
        policy/policies]
    - kind: rule
      words: [rule/rules, law/laws, regulation/regulations]
    - kind: problem
      words: [problem/problems, puzzle/puzzles, mystery/mysteries]
    - kind: question
      words: [question/questions]

# Transitive, in the present tense.
verbs:
  forms: *numbers
  groups:
    - subject: person
      object: person
      aspect: event
      words: [helps/help, visits/visit, calls/call, meets/meet, greets/greet, thanks/thank,
        praises/praise, criticizes/criticize, blames/blame, annoys/annoy, interrupts/interrupt,
        invites/invite, ignores/ignore, avoids/avoid, encourages/encourage, surprises/surprise,
        impresses/impress, confuses/confuse, defends/defend, teases/tease, insults/insult,
        amuses/amuse]
    - subject: person
      object: person
      aspect: state
      words: [likes/like, loves/love, trusts/trust, admires/admire, respects/respect, hates/hate,
        dislikes/dislike, knows/know, understands/understand, envies/envy, fears/fear,
        appreciates/appreciate]
    - subject: adult
      object: adult
      aspect: event
      words: [consults/consult, advises/advise, interviews/interview, contacts/contact]
    - subject: adult
      object: child
      aspect: event
      words: [teaches/teach, punishes/punish, supervises/supervise, comforts/comfort]
    - subject: person
      object: [pet, livestock]
      aspect: event
      words: [feeds/feed, pets/pet, grooms/groom]
    - subject: adult
      object: pet
      aspect: event
      words: [trains/train]
    - subject: person
      object: food
      aspect: event
      words: [eats/eat, tastes/taste, serves/serve, orders/order, shares/share]
    - subject: adult
      object: dish
      aspect: event
      words: [cooks/cook]
    - subject: adult
      object: food
      aspect: event
      words: [prepares/prepare]
    - subject: person
      object: produce
      aspect: event
      words: [chops/chop, washes/wash]
    - subject: person
      object: plant
      aspect: event
      words: [waters/water, trims/trim]
    - subject: person
      object: text
      aspect: event
      words: [reads/read, copies/copy, prints/print]
    - subject: [writer, scientist]
      object: text
      aspect: event
      words: [writes/write, edits/edit, revises/revise, translates/translate]
    - subject: [writer, scientist]
      object: [story, idea]
      aspect: event
      words: [cites/cite, analyzes/analyze]
    - subject: writer
      object: [story, media]
      aspect: event
      words: [reviews/review]
    - subject: adult
      object: document
      aspect: event
      words: [signs/sign, checks/check, sends/send]
    - subject: person
      object: [media, contest]
      aspect: event
      words: [watches/watch]
    - subject: person
      object: [story, media, music, idea]
      aspect: event
      words: [discusses/discuss, mentions/mention]
    - subject: person
      object: [story, media, music, venue]
      aspect: event
      words: [recommends/recommend]
    - subject: person
      object: [story, media, music, event]
      aspect: state
      words: [enjoys/enjoy, remembers/remember, prefers/prefer]
    - subject: person
      object: music
      aspect: event
      words: [sings/sing, hums/hum]
    - subject: performer
      object: music
      aspect: event
      words: [performs/perform, records/record, rehearses/rehearse]
    - subject: [performer, child]
      object: instrument
      aspect: event
      words: [plays/play, practices/practice]
    - subject: artist
      object: picture
      aspect: event
      words: [displays/display, exhibits/exhibit, frames/frame]
    - subject: artist
      object: [building, outdoors, plant]
      aspect: event
      words: [paints/paint, sketches/sketch]
    - subject: adult
      object: car
      aspect: event
      words: [drives/drive, parks/park]
    - subject: adult
      object: [vehicle, home]
      aspect: event
      words: [rents/rent]
    - subject: adult
      object: [vehicle, home, device]
      aspect: state
      words: [owns/own, needs/need]
    - subject: builder
      object: [vehicle, device, furniture, opening]
      aspect: event
      words: [repairs/repair, fixes/fix]
    - subject: builder
      object: [building, vehicle, device]
      aspect: event
      words: [inspects/inspect]
    - subject: [scientist, builder]
      object: [device, vehicle]
      aspect: event
      words: [tests/test]
    - subject: person
      object: [room, furniture, crockery, vehicle]
      aspect: event
      words: [cleans/clean]
    - subject: person
      object: [room, home]
      aspect: event
      words: [decorates/decorate]
    - subject: person
      object: [building, room]
      aspect: event
      words: [enters/enter, leaves/leave]
    - subject: person
      object: [outdoors, settlement]
      aspect: event
      words: [explores/explore]
    - subject: person
      object: way
      aspect: event
      words: [crosses/cross]
    - subject: person
      object: opening
      aspect: event
      words: [opens/open, closes/close, locks/lock]
    - subject: person
      object: [furniture, container]
      aspect: event
      words: [moves/move]
    - subject: person
      object: clothing
      aspect: event
      words: [wears/wear, folds/fold, irons/iron]
    - subject: person
      object: container
      aspect: event
      words: [carries/carry, fills/fill, empties/empty, packs/pack]
    - subject: person
      object: device
      aspect: event
      words: [uses/use, borrows/borrow]
    - subject: adult
      object: [food, clothing]
      aspect: event
      words: [buys/buy, sells/sell]
    - subject: person
      object: event
      aspect: event
      words: [attends/attend, misses/miss, skips/skip]
    - subject: adult
      object: [event, contest]
      aspect: event
      words: [organizes/organize, hosts/host]
    - subject: person
      object: contest
      aspect: event
      words: [wins/win, loses/lose]
    - subject: adult
      object: [idea, rule]
      aspect: state
      words: [supports/support, opposes/oppose, doubts/doubt]
    - subject: adult
      object: [idea, rule]
      aspect: event
      words: [explains/explain, questions/question, challenges/challenge]
    - subject: person
      object: rule
      aspect: event
      words: [follows/follow, breaks/break, obeys/obey]
    - subject: person
      object: problem
      aspect: event
      words: [tackles/tackle]
    - subject: scientist
      object: [problem, wild, plant]
      aspect: event
      words: [studies/study, examines/examine]
    - subject: scientist
      object: problem
      aspect: event
      words: [investigates/investigate]
    - subject: person
      object: question
      aspect: event
      words: [answers/answer, asks/ask]
    - subject: predator
      object: small
      aspect: event
      words: [chases/chase, catches/catch, hunts/hunt, attacks/attack]
    - subject: grazer
      object: produce
      aspect: event
      words: [chews/chew]
    - subject: animal
      object: person
      aspect: event
      words: [frightens/frighten, approaches/approach, bites/bite, scares/scare]
    - subject: [pet, livestock]
      object: food
      aspect: event
      words: [sniffs/sniff, steals/steal]

adjectives:
  groups:
    - noun: person
      words: [young, tall, short, happy, sad, friendly, polite, rude, clever, smart, lazy, busy,
        quiet, shy, brave, honest, kind, nice, nervous, calm, proud, curious, cheerful, serious,
        patient, careful, careless, generous, selfish, stubborn, lonely, angry, tired, anxious,
        modest, gentle, charming, bright, foolish, thoughtful, funny, strange, popular, confident,
        ambitious, energetic, grumpy]
    - noun: adult
      words: [old, elderly, rich, wealthy, poor, famous, wise, retired, local, foreign, French,
        German, Italian, Spanish, Canadian, British, American, Japanese]
    - noun: [writer, scientist, artist, performer, builder]
      words: [talented, skilled, experienced, successful, brilliant, gifted, respected]
    - noun: child
      words: [little, naughty, spoiled]
    - noun: animal
      words: [big, small, large, tiny, huge, fat, brown, gray, hungry, noisy, aggressive, playful,
        restless]
    - noun: wild
      words: [wild, fierce, dangerous]
    - noun: pet
      words: [cute, fluffy, loyal]

# A state takes no adverb of frequency: "often owns" is odd.
adverbs:
  groups:
    - verb: event
      words: [often, usually, rarely, always, never, seldom, sometimes, frequently, occasionally,
        regularly, normally, typically, routinely, constantly, generally]
    - verb: [event, state]
      words: [still, also]
    - verb: state
      words: [apparently, probably, actually, certainly, evidently, really, clearly, truly,
        obviously, definitely, genuinely]

# Prepositions of place, by the kinds of noun that they take.
prepositions:
  groups:
    - object: [person, livestock, plant, car, venue, home, furniture, opening]
      words: [near, beside, behind]
    - object: [person, pet, container]
      words: [with]
    - object: [venue, home]
      words: [outside]

# Transitive, with a person as subject. The past tense shows neither number nor gender.
past_verbs:
  groups:
    - object: person
      words: [helped, visited, called, met, greeted, thanked, praised, criticized, invited, ignored,
        interrupted]
    - object: [person, animal]
      words: [saw, noticed, followed]
    - object: [pet, livestock]
      words: [fed]
    - object: text
      words: [read, copied]
    - object: [vehicle, device, furniture, clothing, picture]
      words: [bought, sold]
    - object: [container, clothing, device]
      words: [found, lost]
    - object: [room, car, crockery]
      words: [cleaned]
    - object: opening
      words: [opened, closed]
    - object: food
      words: [ate, ordered]

reflexive_verbs:  # Past tense, and natural with a reflexive object.
  groups:
    - words: [hurt, injured, cut, burned, blamed, defended, introduced, embarrassed, praised,
        criticized, doubted, enjoyed, amused, surprised, protected, disguised, excused,
        contradicted, corrected, admired, hated, exhausted, scratched, weighed, behaved,
        distinguished, repeated]

reflexives:
  forms: &genders_and_numbers
    - {gender: masculine, number: singular}
    - {gender: masculine, number: plural}
    - {gender: feminine, number: singular}
    - {gender: feminine, number: plural}
  groups:
    - words: [himself/themselves/herself/themselves]

# Gender is part of these words' meaning. Unlike `nouns`, some have an irregular plural.
# `plural_tokens` says whether BERT and RoBERTa give the plurals as many tokens as the singulars.
gendered_nouns:
  forms: *genders_and_numbers
  groups:
    - kind: [person, adult]
      plural_tokens: even
      words: [man/men/woman/women, father/fathers/mother/mothers, husband/husbands/wife/wives,
        gentleman/gentlemen/lady/ladies, monk/monks/nun/nuns]
    - kind: [person, adult]
      plural_tokens: longer
      words: [king/kings/queen/queens, uncle/uncles/aunt/aunts, prince/princes/princess/princesses,
        waiter/waiters/waitress/waitresses, dad/dads/mom/moms]
    - kind: person
      plural_tokens: even
      words: [brother/brothers/sister/sisters, son/sons/daughter/daughters]
    - kind: person
      plural_tokens: longer
      words: [nephew/nephews/niece/nieces, boyfriend/boyfriends/girlfriend/girlfriends,
        grandson/grandsons/granddaughter/granddaughters]
    - kind: [person, child]
      plural_tokens: even
      words: [boy/boys/girl/girls]
    - kind: [person, child]
      plural_tokens: longer
      words: [schoolboy/schoolboys/schoolgirl/schoolgirls]

past_endings:
  groups:
    - words: [yesterday., last night., last week., this morning., that day., that evening.,
        on Monday., on Friday., on Sunday., at the party., at the meeting., again.]
