# What `rectify sheet` asks a writer: an instruction, then model-written examples as earlier turns of the chat.
question:
  ask: >-
    Write the question that the sentence answers, as a user would ask it who knows of no change. Name its subject, and
    do not give the answer away.
  tokens: 48
  examples:
    - ["Sentence: Delivery now takes 4 days (previously 6 days).", "How long does delivery take?"]
    - ["Context: Family room\nSentence: It sleeps 3 people.", "How many people does the family room sleep?"]
    - - "Context: Changed\nSentence: The `--out` option of `kiln build` is now called `--dest`."
      - Which option of kiln build sets the output?
    - ["Context: We raised the deposit to £80.\nSentence: Check-in went from noon to 3 pm.", "When is check-in?"]
    - ["Sentence: Size: Small; Price: £4", "What is the price of the small size?"]
    - ["Context: Removed\nSentence: Fax orders are no longer accepted.", "Can I order by fax?"]
answer:
  ask: Copy from the note the few words that answer the question as things are now. Do not write a sentence.
  tokens: 32
  examples:
    - ["Note: Delivery now takes 4 days (previously 6).\nQuestion: How long does delivery take?\nCopied words:", 4 days]
    - ["Note: Fax orders are no longer accepted.\nQuestion: Can I order by fax?\nCopied words:", no longer accepted]
    - ["Note: `kiln run` is now called `kiln fire`.\nQuestion: What is the new command?\nCopied words:", kiln fire]
    - ["Note: Size: Small; Price: £4\nQuestion: What does a small one cost?\nCopied words:", £4]
kind:
  ask: Label the note "change" if it names something old and what has taken its place. Otherwise label it "fact".
  tokens: 4
  examples:
    - ["Check-in went from noon to 3 pm.", change]
    - ["A room is £60, and a suite £90.", fact]
    - ["We ship with DHL rather than UPS.", change]
    - ["`kiln` can now export PDF.", fact]
    - ["Size: Small; Price: £4", fact]
    - ["Use `fetch()`, which supersedes `get()`.", change]
    - ["We take Visa and cash.", fact]
    - ["Delivery takes 4 days (was 6).", change]
old_answer:
  ask: Copy from the note what the answer was before. If it has not changed, repeat it.
  tokens: 32
  examples:
    - &days ["Note: Delivery now takes 4 days (was 6).\nQuestion: How long does delivery take?\nNow: 4 days\nBefore:", 6 days]
    - &hour ["Note: Check-in went from noon to 3 pm.\nQuestion: When is check-in?\nNow: 3 pm\nBefore:", noon]
    - ["Note: A room is £60, and a suite £90.\nQuestion: How much is a room?\nNow: £60\nBefore:", £60]
    - &command ["Note: `kiln run` is now called `kiln fire`.\nQuestion: Which command starts it?\nNow: kiln fire\nBefore:", kiln run]
old_answer_of_change:
  ask: The answer has changed. Copy from the note what it was before.
  tokens: 32
  examples: [*days, *hour, *command]
