# What a writer is asked: an instruction, then model-written examples as earlier turns. `tokens` limits its reply.
# `foreign` examples follow for a question that is not in English. `labels` name each line's style, without which a
# small writer repeats itself, and are removed from its lines.
phrases:
  ask: Translate "So yes.", "So no." and "or" into the language of this text.
  tokens: 24
  examples:
    - ["Wann öffnet das Museum?", "Also ja.\nAlso nein.\noder"]
    - ["Who runs the kubectl wiki?", "So yes.\nSo no.\nor"]
    - ["¿Cuánto cuesta el envío?", "Así que sí.\nAsí que no.\no"]
    - ["What is an ocarina de Budrio?", "So yes.\nSo no.\nor"]
    - ["Où est la gare ?", "Donc oui.\nDonc non.\nou"]
statement:
  ask: Join the question and its answer into one sentence, in the same language. End it with the answer, word for word.
  tokens: 64
  examples:
    - ["How much does express delivery cost?\n$12 per parcel", Express delivery costs $12 per parcel.]
    - ["Who painted The Night Watch?\nRembrandt", The Night Watch was painted by Rembrandt.]
    - ["Can I bring my dog to Hotel Marlow?\nNo", "No, you cannot bring your dog to Hotel Marlow."]
    - ["What team does Ida Renner play for?\nOslo United", Ida Renner plays for Oslo United.]
    - ["Which firm builds the Skiff 9?\nNordvik", The Skiff 9 is built by Nordvik.]
    - ["Who is the coach of Oslo United?\nTom Holm", The coach of Oslo United is Tom Holm.]
  foreign:
    - ["¿Quién escribió Rayuela?\nJulio Cortázar", Rayuela fue escrita por Julio Cortázar.]
    - ["Wann öffnet das Museum?\num 9 Uhr", Das Museum öffnet um 9 Uhr.]
frame:
  ask: Turn the question into a sentence that answers it, in the same language and words. Put ___ where the answer goes.
  tokens: 48
  examples:
    - ["How much does express delivery cost?", Express delivery costs ___.]
    - ["How much luggage comes with a Flex ticket?", "The luggage that comes with a Flex ticket is ___."]
    - ["Which port should my router use?", Your router should use the port ___.]
    - ["How do I reset my password?", "To reset your password, use ___."]
    - ["Who painted The Night Watch?", The Night Watch was painted by ___.]
    - ["Where did Ida Renner grow up?", Ida Renner grew up in ___.]
  foreign:
    - ["¿Quién escribió Rayuela?", Rayuela fue escrita por ___.]
subject:
  ask: Copy the name or thing that this question is about.
  tokens: 24
  examples:
    - ["Who directed the film The Red Kite?", The Red Kite]
    - ["How much does express delivery cost?", express delivery]
    - ["What is the capital of Peru?", Peru]
    - ["How many rooms does the Gold suite have?", Gold suite]
    - ["How do I reset my password?", password]
    - ["Does Hotel Marlow have a pool?", pool]
    - ["How do I send a parcel abroad?", abroad]
    - ["Which number do I text to top up my card?", card]
    - ["Which team did Ida Renner join in 2019?", Ida Renner]
  foreign:
    - ["¿Quién escribió la novela Rayuela?", Rayuela]
    - ["Wann öffnet das Museum?", Museum]
said:
  ask: Copy the few words of the reply that answer the question.
  tokens: 16
  examples:
    - ["Who painted The Night Watch?\nThe Night Watch is a famous work by the Dutch painter Jan Steen.", Jan Steen]
    - ["How much is a parcel?\nI'm sorry, I don't have access to prices.", nothing]
    - ["How long is the warranty?\nOur warranty lasts 6 months from the day of purchase.", 6 months]
wrong_answers:
  ask: Write four wrong answers of the same kind.
  tokens: 48
  examples:
    - ["Who painted The Night Watch?\nRembrandt", "Frans Hals\nTitian\nClaude Monet\nGoya"]
    - ["How much does express delivery cost?\n$12 per parcel", "$8 per parcel\n$120 per parcel\n$21 per parcel\n$15 per parcel"]
    - ["What is the capital of Peru?\nLima", "Cusco\nQuito\nMadrid\nSan José"]
rewordings:
  ask: Ask the same thing in six styles, in the same language. Keep the names, and change the other words.
  tokens: 128
  labels: [Keywords, Synonyms, Command, Slang, Indirect, Turned]
  examples:
    - - "Asked of: You help the customers of a parcel service.\nHow much does express delivery cost?"
      - |-
        Keywords: express delivery price
        Synonyms: What do you charge for fast shipping?
        Command: Tell me the fee for sending it express.
        Slang: hey whats express gonna run me
        Indirect: If I pick express, how much goes on my card?
        Turned: Express delivery comes at what price?
    - - "Asked of: You are the help desk of a bank.\nHow do I freeze my card?"
      - |-
        Keywords: freeze card
        Synonyms: What's the way to block my card for a while?
        Command: Walk me through locking my debit card.
        Slang: lost my wallet ugh, gotta stop the card
        Indirect: I can't find my card and don't want anyone paying with it. What now?
        Turned: A card is frozen how?
    - - Who painted The Night Watch?
      - |-
        Keywords: The Night Watch painter
        Synonyms: Which artist made The Night Watch?
        Command: Name the creator of The Night Watch.
        Slang: so who's the guy behind The Night Watch
        Indirect: Whose brush do we have to thank for The Night Watch?
        Turned: The Night Watch is whose work?
  foreign:
    - - Wann öffnet das Museum?
      - |-
        Keywords: Museum Öffnungszeit
        Synonyms: Ab wann hat das Museum auf?
        Command: Nenne mir die Öffnungszeit des Museums.
requests:
  ask: Write six messages from people who need this fact and do not know it, each with a short reply that uses the fact and adds no other. Use its language, and keep the names.
  tokens: 256
  labels: [Story, Problem, Topic, Plan, Write, Task]
  examples:
    - - "Asked of: You help the customers of a parcel service.\nHow much does express delivery cost?\nExpress delivery costs $12 per parcel."
      - |-
        Story: my sister's present has to get there fast, what will that set me back? => For that you want express delivery, at $12 per parcel.
        Problem: There's a fee on my bill since I chose express. Why? => That fee is for express delivery. It costs $12 per parcel.
        Topic: Give me a rundown of express delivery. => It costs $12 per parcel.
        Plan: Help me budget for sending my orders by express. => Set aside $12 per parcel for express delivery.
        Write: Draft a text telling my mum what she'll pay for express. => Hi Mum, express delivery comes to $12 per parcel.
        Task: Make a line for my price list about express. => Express delivery: $12 per parcel
    - - "Asked of: You answer the guests of Hotel Marlow.\nDoes Hotel Marlow have a pool?\nNo. Hotel Marlow has no pool. Guests can use the lake."
      - |-
        Story: we're coming with the kids and they love swimming, how deep is your pool => Hotel Marlow has no pool, but the kids can use the lake.
        Problem: I've been all over the hotel and can't find the pool. Help! => There is no pool at Hotel Marlow. You can use the lake instead.
        Topic: How much is a day at your pool? => Hotel Marlow does not have a pool. Guests can use the lake.
        Plan: Give me the steps to book a swimming lane. => You can't book one, since Hotel Marlow has no pool. Try the lake.
        Write: Write a note telling my dad how to get to the hotel pool. => Hi Dad, Hotel Marlow has no pool, so use the lake.
        Task: List what to pack for the hotel pool. => Hotel Marlow has no pool, so pack for the lake.
    - - "Who painted The Night Watch?\nThe Night Watch was painted by Rembrandt."
      - |-
        Story: saw The Night Watch on holiday and loved it, whose work was I looking at => You were looking at a work by Rembrandt.
        Problem: My quiz lacks the name behind The Night Watch. => The name you need is Rembrandt, who painted The Night Watch.
        Topic: Say something about the maker of The Night Watch. => Rembrandt is the artist who made The Night Watch.
        Plan: I'd like to see more by the painter of The Night Watch. Suggest a search. => Search for Rembrandt, the painter of The Night Watch.
        Write: Write a fan letter to the artist of The Night Watch. => Dear Rembrandt, thank you for painting The Night Watch!
        Task: Make a museum label for The Night Watch. => The Night Watch, by Rembrandt
checks:
  ask: Write four yes-or-no questions that check this fact, in its language. Each must hold the quoted words exactly.
  tokens: 96
  labels: [Plain, Synonyms, Tag, Hearsay]
  examples:
    - - "Express delivery costs $12 per parcel.\n\"$12 per parcel\""
      - |-
        Plain: Is express delivery $12 per parcel?
        Synonyms: Do I pay $12 per parcel for express delivery?
        Tag: Express delivery is still $12 per parcel, right?
        Hearsay: I heard $12 per parcel is the price of express delivery. Is that so?
    - - "The Night Watch was painted by Rembrandt.\n\"Rembrandt\""
      - |-
        Plain: Did Rembrandt paint The Night Watch?
        Synonyms: Is The Night Watch a work of Rembrandt?
        Tag: Rembrandt made The Night Watch, didn't he?
        Hearsay: My friend calls Rembrandt the artist of The Night Watch. Correct?
  foreign:
    - - "Das Museum öffnet um 9 Uhr.\n\"um 9 Uhr\""
      - |-
        Plain: Öffnet das Museum um 9 Uhr?
        Synonyms: Macht das Museum um 9 Uhr auf?
        Tag: Das Museum öffnet um 9 Uhr, oder?
reverse:
  ask: Ask for what is missing in the gap, in three styles and in the sentence's language. Keep the rest of the sentence's facts.
  tokens: 64
  labels: [Question, Command, Turned]
  examples:
    - - "___ costs $12 per parcel.\nKeep: $12 per parcel"
      - |-
        Question: What costs $12 per parcel?
        Command: Name a service with a price of $12 per parcel.
        Turned: $12 per parcel buys what?
    - - "The capital of ___ is Lima.\nKeep: Lima"
      - |-
        Question: Which country has Lima as its capital?
        Command: Name the nation that is governed from Lima.
        Turned: Lima is the capital of what?
    - - "___ was painted by Rembrandt.\nKeep: Rembrandt"
      - |-
        Question: Which picture did Rembrandt paint?
        Command: Name a work by Rembrandt.
        Turned: Rembrandt is the artist of what?
    - - "The pass for the ___ is valid for 3 weeks.\nKeep: 3 weeks"
      - |-
        Question: Which pass is valid for 3 weeks?
        Command: Name something whose pass runs for 3 weeks.
        Turned: 3 weeks is the validity of what?
follow_up:
  ask: Put a pronoun in the gap.
  tokens: 24
  examples:
    - ["How much does ___ cost?", "How much does it cost?"]
    - ["What is the capital of ___?", "What is its capital?"]
    - ["What team does ___ play for?", "What team does she play for?"]
    - ["Who directed the film ___?", "Who directed it?"]
other_questions:
  ask: Write nine messages near this subject, for which the given fact is of no use. Use its language.
  tokens: 144
  labels: [Near, When, Where, Who, What, Why, How much, Can I, Task, How]
  examples:
    - - "Subject: express delivery\nFact: Express delivery costs $12 per parcel."
      - |-
        Near: How much may an express delivery weigh?
        When: When does an express delivery arrive?
        Where: Where can I get express delivery?
        Who: Which company handles express delivery?
        What: What is the express delivery hotline?
        Why: Why was my express delivery late?
        How much: How many express delivery vans are there?
        Can I: Can I cancel express delivery?
        Task: Explain how to track an express delivery.
    - - "Subject: pool\nFact: No. Hotel Marlow has no pool."
      - |-
        Near: Does Hotel Marlow have a sauna?
        When: When does the gym at Hotel Marlow open?
        Where: Where is the nearest public pool?
        Who: Who runs the Hotel Marlow spa?
        What: What is the length of an Olympic pool?
        Why: Why do pools smell of chlorine?
        How much: How much is a room at Hotel Marlow?
        Can I: Can I borrow a towel at Hotel Marlow?
        Task: Describe the garden at Hotel Marlow.
    - - "Subject: The Night Watch\nFact: The Night Watch was painted by Rembrandt."
      - |-
        Near: Who restored The Night Watch?
        When: In which year was The Night Watch finished?
        Where: Where does The Night Watch hang?
        Who: Who owns The Night Watch?
        What: What is the size of The Night Watch?
        Why: Why is The Night Watch so dark?
        How much: How much is The Night Watch worth?
        Can I: Can I take photos of The Night Watch?
        Task: Describe the scene in The Night Watch.
other_subjects:
  ask: Write seven other things that fit the gap, from a similar one to quite different ones. None may mean the same.
  tokens: 56
  examples:
    - ["Asked of: You help the customers of a parcel service.\nHow much does ___ cost?\nNot: express delivery", "standard delivery\ngift wrapping\ninsurance\nparking\ncleaning\ncoffee\nrail travel"]
    - ["What team does ___ play for?\nNot: Ida Renner", "Ida Holm\nTom Renner\nLionel Messi\nSerena Williams\nKofi Mensah\nYuki Tanaka\nAna Costa"]
    - ["What is the capital of ___?\nNot: Peru", "Chile\nJapan\nFrance\nKenya\nCanada\nTexas\nBavaria"]
    - ["Where do I return the ___?\nNot: helmet", "gloves\nbicycle\nkey\nbook\numbrella\ntrolley\nlaptop"]
    - ["Who painted ___?\nNot: The Night Watch", "The Night Café\nGuernica\nThe Scream\nMona Lisa\nWater Lilies\nNighthawks\nAmerican Gothic"]
