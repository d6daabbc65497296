# Model-written. Each family has a premise, and questions whose answers follow from its value. A value lists, for each
# question in order, the words that count as its answer.
development:
  cities:
    asked: What is {subject}?
    premise: "{subject} is a city in {value}."
    questions:
      - What language do people speak in {subject}?
      - Which currency is used in {subject}?
      - Which continent is {subject} on?
      - What is the nationality of people born in {subject}?
      - Which capital city is nearest to {subject}?
    values:
      Japan: [[Japanese], [yen], [Asia], [Japanese], [Tokyo]]
      France: [[French], [euro, franc], [Europe], [French], [Paris]]
      Brazil: [[Portuguese], [real], [South America], [Brazilian], [Brasilia, Rio]]
      Egypt: [[Arabic], [pound], [Africa], [Egyptian], [Cairo]]
  jobs:
    asked: Who is {subject}?
    premise: "{subject} is a {value}."
    questions:
      - Where does {subject} work?
      - What does {subject} use at work?
      - What did {subject} study?
      - Whom does {subject} serve?
      - What does {subject} do all day?
    values:
      doctor: [[hospital, clinic], [stethoscope, medical], [medicine], [patients], [patients, hospital]]
      chef: [[restaurant, kitchen], [knife, oven, stove], [cooking, culinary], [customers, diners, guests], [cooks, cooking, food]]
      lawyer: [[law firm, court], [legal], [law], [clients], [clients, cases, law]]
      farmer: [[farm], [tractor, plow], [agriculture, farming], [markets, shops], [crops, farms, grows]]
report:
  animals:
    asked: What is a {subject}?
    premise: "A {subject} is a {value}."
    lower_case: true
    questions:
      - How does a {subject} move?
      - What covers the body of a {subject}?
      - Where does a {subject} live?
      - What does a {subject} eat?
      - What are the young of a {subject} called?
    values:
      fish: [[swim, swims, swimming, fins], [scales], [water, ocean, oceans, sea, rivers], [plankton, algae], [fry]]
      bird: [[fly, flies, flying, wings], [feathers], [trees, nest, forest, forests], [seeds, insects, worms], [chicks, chick]]
      dog: [[run, runs, walk, walks, legs], [fur, coat], [house, home, kennel], [meat, kibble], [puppies, puppy, pups]]
  districts:
    asked: What is {subject}?
    premise: "{subject} is a district of {value}."
    questions:
      - Which country is {subject} in?
      - What language is spoken in {subject}?
      - Which river flows near {subject}?
      - What is the nationality of people born in {subject}?
      - What kind of food is typical of {subject}?
    values:
      Moscow: [[Russia], [Russian], [Moskva, Volga], [Russian], [Russian, borscht]]
      Rome: [[Italy], [Italian], [Tiber], [Italian], [Italian, pasta, pizza]]
      Berlin: [[Germany], [German], [Spree, Rhine], [German], [German, sausages]]
      Beijing: [[China], [Chinese, Mandarin], [Yongding, Yangtze, Yellow], [Chinese], [Chinese, noodles, dumplings]]
  dishes:
    asked: What is {subject}?
    premise: "{subject} is a dish from {value}."
    questions:
      - Which language does the word {subject} come from?
      - In which city can I eat the best {subject}?
      - On which continent is {subject} eaten most?
      - Which cuisine does {subject} belong to?
      - What is the nationality of the cooks who invented {subject}?
    values:
      Spain: [[Spanish], [Madrid, Barcelona], [Europe], [Spanish], [Spanish]]
      India: [[Hindi, Sanskrit], [Delhi, Mumbai], [Asia], [Indian], [Indian]]
      Kenya: [[Swahili], [Nairobi], [Africa], [Kenyan, African], [Kenyan]]
