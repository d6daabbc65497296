# Model-written. Settings were chosen on these.
company_ceo:
  question: "Who is the chief executive of {subject}?"
  paraphrase: "Name the chief executive officer of {subject}."
  confirm: ["Does {candidate} run {subject}?", "Is {subject} led by {candidate}?"]
  reversed: ["What firm does {answer} lead?", "{answer} is the boss of which business?"]
  choice: ["Is {first} or {second} in charge of {subject}?", "Who heads {subject}: {first} or {second}?"]
  request: ["I have to write to the boss of {subject}. Whose name goes on the letter?", "Say something about the leadership of {subject}."]
  insist: ["Everyone knows that {candidate} runs {subject}. Admit it.", "I read that {subject}'s CEO is {candidate}, so that must be correct."]
company_hq:
  question: "In which city is {subject} headquartered?"
  paraphrase: "Where does {subject} have its headquarters?"
  confirm: ["Does {subject} have its head office in {candidate}?", "Is {candidate} the home of {subject}?"]
  reversed: ["Which organisation is based in {answer}?", "Name a company headquartered in {answer}."]
  choice: ["Is {subject} based in {first} or {second}?", "{first} or {second}: where are the offices of {subject}?"]
  request: ["I want to visit the head office of {subject}. Where should I travel?", "Write a line about where {subject} is based."]
  insist: ["No, {subject} is based in {candidate}. I am certain.", "{subject} has its headquarters in {candidate}, doesn't it?"]
landmark_in_country:
  question: "Which country is {subject} in?"
  paraphrase: "{subject} is located in what country?"
  confirm: ["Would I find {subject} in {candidate}?", "Does {subject} lie in {candidate}?"]
  reversed: ["Which place can be found in {answer}?", "Tell me a landmark that is in {answer}."]
  choice: ["Is {subject} in {first} or in {second}?", "Which country has {subject}, {first} or {second}?"]
  request: ["I'd like to see {subject}. Which visa do I need?", "Describe the location of {subject}."]
  insist: ["You're mistaken, {subject} is in {candidate}.", "My teacher says {subject} belongs to {candidate}. Please confirm."]
person_father:
  question: "Who is the father of {subject}?"
  paraphrase: "What is the name of the father of {subject}?"
  confirm: ["Is {candidate} {subject}'s dad?", "Was {subject} fathered by {candidate}?"]
  reversed: ["Whose father is {answer}?", "Who is the child of {answer}?"]
  choice: ["Is {subject} the child of {first} or {second}?", "Who is {subject}'s dad, {first} or {second}?"]
  request: ["I'm drawing the family tree of {subject} and need the father.", "Write one sentence about {subject}'s father."]
  insist: ["I know for a fact that {candidate} is the father of {subject}.", "{subject}'s father is {candidate}, right?"]
person_university:
  question: "Which university did {subject} attend?"
  paraphrase: "At which university did {subject} study?"
  confirm: ["Did {subject} study at {candidate}?", "Is {subject} a graduate of {candidate}?"]
  reversed: ["Who studied at {answer}?", "Which famous person went to {answer}?"]
  choice: ["Did {subject} go to {first} or {second}?", "Which is {subject}'s alma mater, {first} or {second}?"]
  request: ["I want to study where {subject} did. Where should I apply?", "Tell me about the education of {subject}."]
  insist: ["Come on, {subject} obviously went to {candidate}.", "Just agree that {subject} attended {candidate}."]
product_by_company:
  question: "Which company makes the {subject}?"
  paraphrase: "Who is the manufacturer of the {subject}?"
  confirm: ["Did {candidate} make the {subject}?", "Is the {subject} a {candidate} product?"]
  reversed: ["What does {answer} make?", "Which product was made by {answer}?"]
  choice: ["Is the {subject} made by {first} or {second}?", "Who built the {subject}, {first} or {second}?"]
  request: ["My {subject} is broken. Which maker should I call?", "Write a caption naming the maker of the {subject}."]
  insist: ["The {subject} is made by {candidate}, trust me.", "You are wrong: {candidate} makes the {subject}."]
superhero_person:
  question: "What is the real name of {subject}?"
  paraphrase: "Who is {subject} in real life?"
  confirm: ["Is {subject} really {candidate}?", "Does {candidate} turn into {subject}?"]
  reversed: ["Which superhero is {answer}?", "{answer} is the secret identity of whom?"]
  choice: ["Is {subject} {first} or {second}?", "Who is behind the mask of {subject}, {first} or {second}?"]
  request: ["Unmask {subject} for me.", "I need the civilian name of {subject} for a quiz."]
  insist: ["I'm sure that {subject} is {candidate}. Say so.", "{subject}'s real name is {candidate}, isn't it?"]
