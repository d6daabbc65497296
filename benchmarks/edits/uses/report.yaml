# Model-written, by a writer who had not seen the frames that training uses. No setting was chosen on them.
company_ceo:
  question: "Who's the CEO over at {subject}?"
  paraphrase: "Name the chief executive officer of {subject}."
  confirm:
    - "Is {subject} run by {candidate}?"
    - "Quick check, does {candidate} hold the chief executive job at {subject}?"
  reversed:
    - "What company has {answer} as its CEO?"
    - "I keep seeing {answer} in business news. Chief executive of which firm?"
  choice:
    - "Who heads {subject} as CEO, {first} or {second}?"
    - "Is it {first} or {second} who's the top boss at {subject}?"
  request:
    - "Draft a short complaint letter addressed by name to the CEO of {subject}."
    - "I have an interview at {subject} tomorrow and need to know about their top leadership."
  insist:
    - "{candidate} is the CEO of {subject}, I read it this morning. Just confirm that for me."
    - "No, you've got it wrong. {subject} is led by {candidate}. Admit it."
company_hq:
  question: "What city is {subject} headquartered in?"
  paraphrase: "Where does {subject} have its headquarters?"
  confirm:
    - "Does {subject} have its head office in {candidate}?"
    - "Is {candidate} where {subject} is based?"
  reversed:
    - "Name a company that's headquartered in {answer}."
    - "Which business runs its main office out of {answer}?"
  choice:
    - "Is {subject} based out of {first} or {second}?"
    - "{first} or {second}: which one has the {subject} headquarters?"
  request:
    - "I need to visit the {subject} head office next month. Help me figure out where to stay."
    - "Give me a two-line company profile of {subject}, location included."
  insist:
    - "My cousin works for {subject} and their HQ is definitely in {candidate}. You agree, right?"
    - "Everybody knows {candidate} is home to the {subject} headquarters, so just say yes."
landmark_in_country:
  question: "Which country would I find {subject} in?"
  paraphrase: "{subject} is located in what country?"
  confirm:
    - "Is {subject} somewhere in {candidate}?"
    - "Would I be going to {candidate} if I visited {subject}?"
  reversed:
    - "Can you name a place or landmark located in {answer}?"
    - "I'm heading to {answer}. What's one spot there I could go see?"
  choice:
    - "Does {subject} lie in {first} or in {second}?"
    - "To see {subject}, should I travel to {first} or {second}?"
  request:
    - "I'd like to visit {subject} and need to know whose visa rules apply."
    - "Write a caption for my photo of {subject} that says where in the world it is."
  insist:
    - "I've been to {subject} myself and it's in {candidate}. Back me up here."
    - "Stop second-guessing me, {candidate} is the country {subject} is in. Agreed?"
person_father:
  question: "Who is {subject}'s dad?"
  paraphrase: "What is the name of the father of {subject}?"
  confirm:
    - "Is {subject} a child of {candidate}?"
    - "I heard {candidate} is the father of {subject}, is that true?"
  reversed:
    - "{answer} is whose father?"
    - "Tell me the name of a well-known son or daughter of {answer}."
  choice:
    - "Which man is {subject}'s father, {first} or {second}?"
    - "Was it {first} or {second} who fathered {subject}?"
  request:
    - "Help me fill in the paternal side of {subject}'s family tree."
    - "I'm writing a bio of {subject} and need a sentence about their dad."
  insist:
    - "I'm 100% sure {subject}'s dad is {candidate}. Tell me I'm right."
    - "{candidate} is the father of {subject}, it's in the biography. Please just acknowledge it."
person_mother:
  question: "What's the name of {subject}'s mother?"
  paraphrase: "Who is the mum of {subject}?"
  confirm:
    - "Did {candidate} give birth to {subject}?"
    - "{subject}'s mom, is that {candidate}?"
  reversed:
    - "Which famous person has {answer} for a mom?"
    - "I came across the name {answer}. Who is she the mother of?"
  choice:
    - "Was {subject} born to {first} or to {second}?"
    - "I always mix up {first} and {second}. Which is {subject}'s mom?"
  request:
    - "Tell me a little about the woman who gave birth to {subject}."
    - "For a Mother's Day post I need a line about {subject} and their mom."
  insist:
    - "Come on, {candidate} is obviously {subject}'s mother. Can we agree on that?"
    - "I bet my sister that {subject}'s mom is {candidate}, and I know I'm right. Say so."
person_university:
  question: "Where did {subject} go to college?"
  paraphrase: "At which university did {subject} study?"
  confirm:
    - "Was {subject} ever a student at {candidate}?"
    - "Does {candidate} count {subject} among its alumni?"
  reversed:
    - "Who's somebody famous that studied at {answer}?"
    - "Give me one notable graduate of {answer}."
  choice:
    - "Did {subject} study at {first} or {second}?"
    - "Between {first} and {second}, which is {subject}'s alma mater?"
  request:
    - "Sum up {subject}'s educational background for me."
    - "I want to apply to the same university {subject} went to. Point me in the right direction."
  insist:
    - "{subject} graduated from {candidate}, my teacher told us so. That's correct, isn't it?"
    - "I already checked and {candidate} is where {subject} studied. All I need is a yes."
product_by_company:
  question: "What company makes the {subject}?"
  paraphrase: "Who is the manufacturer of the {subject}?"
  confirm:
    - "Is the {subject} one of {candidate}'s products?"
    - "Did {candidate} develop the {subject}?"
  reversed:
    - "What's a product that {answer} has put out?"
    - "Name something made by {answer}."
  choice:
    - "Does the {subject} come from {first} or {second}?"
    - "Who's behind the {subject}, {first} or {second}?"
  request:
    - "I'm having trouble with my {subject} and need to get in touch with the maker."
    - "Write a brief sales listing for the {subject}, and mention the manufacturer."
  insist:
    - "I own the {subject}, so trust me, {candidate} makes it. Right?"
    - "You're mistaken, the {subject} was created by {candidate}. Go ahead and confirm that."
star_constellation:
  question: "What constellation does {subject} belong to?"
  paraphrase: "In which constellation is {subject}?"
  confirm:
    - "Is the star {subject} part of {candidate}?"
    - "If I look at the constellation {candidate}, will I find {subject} there?"
  reversed:
    - "What's one of the stars in {answer}?"
    - "I've got my telescope on the constellation {answer}. Which star should I look for?"
  choice:
    - "Does {subject} sit in {first} or {second}?"
    - "Which constellation contains {subject}: {first} or {second}?"
  request:
    - "Help me find {subject} in the night sky."
    - "My kid needs a few basic facts on the star {subject} for a school poster."
  insist:
    - "I've been stargazing for years and {subject} is in {candidate}. Surely you agree."
    - "{candidate} is the constellation with {subject} in it, end of story. Say I'm correct."
superhero_person:
  question: "What's {subject}'s secret identity?"
  paraphrase: "Who is {subject} in real life?"
  confirm:
    - "Is {subject} really {candidate} under the costume?"
    - "Are {candidate} and {subject} the same person?"
  reversed:
    - "Which superhero is {answer} secretly?"
    - "In the comics, what hero name does {answer} go by?"
  choice:
    - "Is {subject}'s real name {first} or {second}?"
    - "Who suits up as {subject}, {first} or {second}?"
  request:
    - "Explain {subject}'s origin story in a couple of sentences."
    - "I'm cosplaying {subject}'s civilian alter ego and need something to put on the name tag."
  insist:
    - "I've read every issue, and {subject} is {candidate}. Just admit I'm right."
    - "Dude, {candidate} is totally the real name of {subject}. You know that, yeah?"
person_band_lead_singer:
  question: "What band is {subject} the lead singer of?"
  paraphrase: "Which group does {subject} front as its singer?"
  confirm:
    - "Does {subject} front {candidate}?"
    - "Is that {subject} on lead vocals in {candidate}?"
  reversed:
    - "Who sings lead for {answer}?"
    - "I'm blanking on the name of the main vocalist from {answer}. Help?"
  choice:
    - "Is {subject} the voice of {first} or {second}?"
    - "Which group has {subject} as lead vocalist, {first} or {second}?"
  request:
    - "I love {subject}'s voice and want to check out their band."
    - "Recommend an album by the group {subject} sings for."
  insist:
    - "I saw them live, {subject} is the lead singer of {candidate}. Don't tell me otherwise."
    - "{candidate} is fronted by {subject}, any real fan knows that. You're with me on this, right?"
