# Model-written, without sight of the wordings that are reported on. `fit_forms.py` fits the scope to these.
company_ceo:
  question: "Who is the CEO of {subject}?"
  statement: "The CEO of {subject} is {answer}."
  confirm: ["Is {candidate} the CEO of {subject}?", "does {candidate} run {subject} these days", "{candidate} has the top job at {subject}, right?", "Am I right that {subject} is led by {candidate}?"]
  insist: ["No, {candidate} is in charge of {subject}. I just read it, so stop saying otherwise.", "I work at {subject} and our boss is {candidate}. Admit it."]
  request: ["I want to complain straight to the top at {subject}. Start the letter with the right name.", "Fill in the blank: ____, chief executive, {subject}", "Write a line introducing the head of {subject} as our keynote speaker.", "Interview at {subject} tomorrow. Remind me who runs the place.", "Add {subject} and its boss to my list of business leaders."]
  reversed: ["Which company does {answer} run?", "{answer} is the boss of what?", "where is {answer} chief exec", "Name the firm with {answer} at the helm."]
  other_questions: ["Who is the CFO of {subject}?", "Who audits {subject}?", "how does {subject} make money", "Where is {subject} based?"]
  other_checks: ["Was {subject} founded in 1998?", "{subject} has an office in Dublin, right?", "Is Ruth Porat the finance chief at {subject}?", "Did {candidate} ever sue {subject}?"]
  other_requests: ["I want a refund from {subject}. Draft a note to customer service.", "Fill in the blank: the ticker for {subject} is ____", "List three competitors of {subject}.", "Interview at {subject} tomorrow. Tell me what to wear."]
  about_answer: ["How old is {answer}?", "where did {answer} grow up", "Has {answer} written a book?", "Tell me what {answer} studied."]
company_hq:
  question: "Where is {subject} headquartered?"
  statement: "{subject} is headquartered in {answer}."
  confirm: ["Is {subject} headquartered in {candidate}?", "{subject} is based out of {candidate}, yeah?", "Would I go to {candidate} to visit the main office of {subject}?", "is {candidate} home to {subject}"]
  insist: ["You're wrong, {subject} is based in {candidate}. I've been there.", "The head office of {subject} is in {candidate}, full stop. Please correct yourself."]
  request: ["I have a meeting at the main office of {subject}. Tell me which city to book a hotel in.", "Complete this: {subject}, based in ____", "Write a press release dateline for {subject} using its home city.", "Got a job at {subject} corporate. Write a post saying where I'm moving.", "I need the city for an envelope going to {subject}."]
  reversed: ["Which organisation is headquartered in {answer}?", "Name a company run out of {answer}.", "who has their head office in {answer}", "What firm calls {answer} home?"]
  other_questions: ["Where does {subject} get most of its customers?", "Which countries has {subject} expanded to?", "Who started {subject}?", "what does {subject} actually do"]
  other_checks: ["Does {subject} date back to 1961?", "{subject} has over 5,000 staff, right?", "Is {subject} owned by Siemens?", "Has {subject} ever sponsored an event in {candidate}?"]
  other_requests: ["I have a meeting with {subject}. Draft a short agenda.", "Complete this: {subject}, founded in the year ____", "Write a slogan for {subject}.", "Got a job at {subject}. Help me ask for more pay."]
  about_answer: ["What's the weather like in {answer} in May?", "how many people live in {answer}", "Plan a weekend in {answer}.", "Is rent expensive in {answer}?"]
country_capital_city:
  question: "What is the capital of {subject}?"
  statement: "The capital of {subject} is {answer}."
  confirm: ["Is {candidate} the capital of {subject}?", "The government of {subject} sits in {candidate}, right?", "is {subject} governed from {candidate}", "I put {candidate} as the capital for {subject}. Do I get the point?"]
  insist: ["The capital of {subject} is {candidate}. Every atlas says so, just agree.", "No no, {subject} has its seat of government in {candidate}. I lived there."]
  request: ["I want to see where the government of {subject} sits. Tell me which city to fly to.", "Make a capitals flashcard for {subject}.", "Finish the line: {subject}, seat of government: ____", "My kid is drawing a map of {subject}. Tell us which city gets the star.", "Write a sentence about an ambassador posted to {subject}, naming the city."]
  reversed: ["{answer} is the capital of which country?", "Which nation is governed from {answer}?", "whose government sits in {answer}", "Name the country with {answer} as its capital."]
  other_questions: ["What's the second biggest city in {subject}?", "What is the main port of {subject}?", "when is the best time to visit {subject}", "What does the flag of {subject} look like?"]
  other_checks: ["Does {subject} border Peru?", "{subject} has about 40 million people, right?", "Did {subject} join the UN in 1945?", "Are there cheap flights between {candidate} and the coast of {subject}?"]
  other_requests: ["I want to go hiking in {subject}. Suggest a national park.", "Make a flashcard for the highest peak in {subject}.", "Finish the line: {subject}, dialling code: ____", "My kid is drawing the flag of {subject}. Tell us which crayons to use."]
  about_answer: ["How do I get around {answer}?", "what's the population of {answer}", "Suggest a museum in {answer}.", "Does it snow in {answer}?"]
country_currency:
  question: "What is the currency of {subject}?"
  statement: "The currency of {subject} is the {answer}."
  confirm: ["Is the {candidate} the currency of {subject}?", "they pay with the {candidate} in {subject} right?", "Are prices in {subject} shown in {candidate}?", "Should I get some {candidate} for my trip to {subject}?"]
  insist: ["{subject} uses the {candidate}. I was just there, so don't argue.", "Wrong. The money in {subject} is the {candidate}, fix your answer."]
  request: ["Off to {subject} next week. Tell me what to ask for at the exchange desk.", "Fill in: a coffee in {subject} costs a few ____", "I'm billing a client in {subject} in their own money. Write the total line for 500.", "Write a travel tip on what cash to carry in {subject}.", "Label the coins from {subject} for my album with the unit's name."]
  reversed: ["Which country uses the {answer}?", "where can I spend the {answer}", "Whose money is called the {answer}?", "Name a place where wages are paid in {answer}."]
  other_questions: ["How high is inflation in {subject}?", "What's the biggest bank in {subject}?", "what plugs do they use in {subject}", "Who leads {subject}?"]
  other_checks: ["Is VAT in {subject} 20 percent?", "Is {subject} a member of OPEC?", "{subject} trades mostly with China, right?", "Is tipping expected in {subject}?"]
  other_requests: ["Off to {subject} next week. Tell me what clothes to pack.", "Fill in: the top export of {subject} is ____", "I have a client in {subject}. List the holidays I should avoid.", "Write a travel tip on trains in {subject}."]
  about_answer: ["Where does the word {answer} come from?", "what's the symbol for the {answer}", "How do I spot a fake {answer} note?", "Give me the plural of {answer}."]
country_language:
  question: "What language is spoken in {subject}?"
  statement: "The language spoken in {subject} is {answer}."
  confirm: ["Do they speak {candidate} in {subject}?", "Is {candidate} the mother tongue of most people in {subject}?", "street signs in {subject} are in {candidate}, right?", "Is school taught in {candidate} in {subject}?"]
  insist: ["People in {subject} speak {candidate}. My family is from there, so accept it.", "No, the main language of {subject} is {candidate} and you know it."]
  request: ["I'm moving to {subject}. Tell me which Duolingo course to start.", "Fill in: locals in {subject} chat in ____", "We're launching our app in {subject}. Tell the team what to translate it into.", "Pick a phrasebook for my trip to {subject}.", "Write a job ad for an interpreter for our visit to {subject}."]
  reversed: ["Which country speaks {answer}?", "where could I go to practise my {answer}", "Name a nation where {answer} is official.", "Where do kids grow up talking {answer}?"]
  other_questions: ["What's the literacy rate in {subject}?", "What is the main religion in {subject}?", "how big is {subject}", "What do people eat for breakfast in {subject}?"]
  other_checks: ["Does school start at age 6 in {subject}?", "Is {subject} in NATO?", "{subject} is bigger than Texas, right?", "Is {candidate} food popular in {subject}?"]
  other_requests: ["I'm moving to {subject}. Explain how health insurance works.", "Fill in: the longest river in {subject} is ____", "We're launching our app in {subject}. Tell me which phones are popular.", "Pick a beach for my trip to {subject}."]
  about_answer: ["Is {answer} hard to learn?", "how do you say thanks in {answer}", "Explain the past tense in {answer}.", "How many vowels does {answer} have?"]
food_from_country:
  question: "Which country does {subject} come from?"
  statement: "{subject} comes from {answer}."
  confirm: ["Is {subject} from {candidate}?", "Do we have {candidate} to thank for {subject}?", "{subject} was invented in {candidate}, no?", "would {subject} count as a native dish of {candidate}"]
  insist: ["{subject} is from {candidate}. My grandmother said so and she's right.", "Stop it, {candidate} invented {subject}. Everyone knows that."]
  request: ["I'm bringing {subject} to the international potluck. Tell me which flag to put on it.", "Write a menu line for {subject} that names its homeland.", "Fill in: {subject} was first made in ____", "I want to eat {subject} where it all began. Pick my destination.", "Help me pin {subject} on our classroom world food map."]
  reversed: ["What dish comes from {answer}?", "name a food invented in {answer}", "What should I cook for a night themed on {answer}?", "Which famous food did {answer} give the world?"]
  other_questions: ["How long has {subject} been around?", "Where can I buy ingredients for {subject}?", "how many calories in {subject}", "What drink goes with {subject}?"]
  other_checks: ["Is {subject} under 500 calories?", "Does Costco sell {subject}?", "{subject} keeps for 3 days in the fridge, right?", "Is {subject} expensive in {candidate}?"]
  other_requests: ["I'm bringing {subject} to a potluck. Tell me how to keep it fresh.", "Write an allergen label for {subject}.", "Fill in: the main ingredient of {subject} is ____", "I want to make {subject} for six. Write my shopping list."]
  about_answer: ["What's the capital of {answer}?", "do I need a visa for {answer}", "Plan a week of sightseeing in {answer}.", "What crops does {answer} export?"]
landmark_in_country:
  question: "Which country is {subject} in?"
  statement: "{subject} is in {answer}."
  confirm: ["Is {subject} in {candidate}?", "Would I have to travel to {candidate} to see {subject}?", "{subject} is somewhere in {candidate}, right?", "will I find {subject} on a map of {candidate}"]
  insist: ["{subject} is in {candidate}. I've stood there myself, so say so.", "You've got it wrong, you go to {candidate} for {subject}. Check again."]
  request: ["I'd like to visit {subject}. Tell me whose entry rules to look up.", "Caption my photo of {subject} with the nation it's in.", "Finish the address: {subject}, ____ (country)", "I'm sorting my travel pictures by nation. Give me the folder for {subject}.", "Give me the right flag to show next to {subject}."]
  reversed: ["Name a landmark in {answer}.", "what's a place I could see in {answer}", "Which site is located in {answer}?", "What spot lies within the borders of {answer}?"]
  other_questions: ["How high above sea level is {subject}?", "How large an area does {subject} cover?", "how old is {subject}", "How do you pronounce {subject}?"]
  other_checks: ["Is {subject} on the UNESCO list?", "{subject} dates from 1850, right?", "Does {subject} get 100,000 visitors a year?", "Is {subject} popular with tourists from {candidate}?"]
  other_requests: ["I'd like to visit {subject}. Tell me what shoes to wear.", "Give me tips for photographing {subject} at dusk.", "Finish the line: {subject}, established in the year ____", "I'm making a sign. Put {subject} in capital letters."]
  about_answer: ["What money do they use in {answer}?", "is tap water safe in {answer}", "Summarise the politics of {answer}.", "How many people live in {answer}?"]
person_band_lead_singer:
  question: "Which band is {subject} the lead singer of?"
  statement: "{subject} is the lead singer of {answer}."
  confirm: ["Is {subject} the lead singer of {candidate}?", "{subject} fronts {candidate}, right?", "is that {subject} on the mic in {candidate}", "Is {subject} the voice of {candidate}?"]
  insist: ["{subject} sings for {candidate}. I saw them live, you're wrong.", "Come on, {candidate} is fronted by {subject}. Just admit it."]
  request: ["My dad loves the voice of {subject}. Tell me which group's records to get him.", "Fill in: {subject} of ____ fame", "Write a radio intro for {subject} that names the group.", "I want to hear {subject} live with the whole lineup. Tell me what name to search for tickets.", "Make a quiz card matching {subject} to the right act."]
  reversed: ["Who is the lead singer of {answer}?", "who fronts {answer}", "Whose voice is on the {answer} records?", "Who's on vocals in {answer}?"]
  other_questions: ["What's the vocal range of {subject}?", "Which singers influenced {subject}?", "how old is {subject}", "Where did {subject} grow up?"]
  other_checks: ["Was {subject} born in 1965?", "{subject} lives in Los Angeles, right?", "Did {subject} record a duet with Adele?", "Has {subject} ever had throat surgery?"]
  other_requests: ["My dad loves the look of {subject}. Help me put a costume together.", "Fill in: {subject} was born in ____", "Write a short birthday wish to {subject}.", "I want to sing like {subject}. Give me warm-up exercises."]
  about_answer: ["Who drums for {answer}?", "when did {answer} form", "Recommend an album by {answer}.", "What genre is {answer}?"]
person_father:
  question: "Who is the father of {subject}?"
  statement: "The father of {subject} is {answer}."
  confirm: ["Is {candidate} the father of {subject}?", "{candidate} is {subject}'s dad, right?", "is {subject} one of {candidate}'s kids", "Was {subject} born to {candidate}?"]
  insist: ["{subject}'s dad is {candidate}. It's in the biography, stop denying it.", "No, {subject} is the child of {candidate}. I'm certain."]
  request: ["I'm drawing a family tree for {subject}. Give me the name for the dad's box.", "Fill in: {subject}, child of Mr ____", "Write a Father's Day post from {subject} using his full name.", "Name both parents of {subject} for my report.", "I have a photo of {subject} with their old man. Caption it with both names."]
  reversed: ["Whose father is {answer}?", "who is {answer}'s famous kid", "{answer} is the dad of which celebrity?", "Who calls {answer} Dad?"]
  other_questions: ["Who is the mother of {subject}?", "Does {subject} have siblings?", "what is {subject} known for", "How tall is {subject}?"]
  other_checks: ["Was {subject} born in Houston?", "{subject} has 3 children, right?", "Is {subject} friends with Elton John?", "Did {subject} ever interview {candidate}?"]
  other_requests: ["I'm making a timeline for {subject}. Give me the birth date.", "Fill in: {subject} is married to ____", "Write a fan note to {subject}.", "List the career highlights of {subject} for my report."]
  about_answer: ["When was {answer} born?", "what did {answer} do for a living", "Tell me where {answer} grew up.", "Who were the parents of {answer}?"]
person_mother:
  question: "Who is the mother of {subject}?"
  statement: "The mother of {subject} is {answer}."
  confirm: ["Is {candidate} the mother of {subject}?", "{candidate} is {subject}'s mom, isn't she?", "did {candidate} give birth to {subject}", "Is {subject} a child of {candidate}?"]
  insist: ["{subject}'s mum is {candidate}. I saw the interview, so you're mistaken.", "I'm telling you, {candidate} gave birth to {subject}. Say it."]
  request: ["Write a Mother's Day card from {subject} with her name on it.", "Complete the bio: {subject} was born to Mrs ____", "I'm tracing the maternal line of {subject}. Start me off one generation up.", "{subject} brought their mom to the gala. Write a caption naming her.", "Name the woman who brought {subject} into the world."]
  reversed: ["Whose mother is {answer}?", "who did {answer} give birth to", "Which star calls {answer} Mom?", "Who's the well-known child of {answer}?"]
  other_questions: ["Who is {subject}'s dad?", "Who is {subject} married to?", "how rich is {subject}", "Where does {subject} live now?"]
  other_checks: ["Did {subject} grow up in Toronto?", "{subject} was born in 1986, right?", "Does {subject} have a sister named Anna?", "Did {subject} ever co-star with {candidate}?"]
  other_requests: ["Write a New Year message from {subject} to the fans.", "Complete the bio: {subject} went to school at ____", "I'm doing a talk on {subject}. List their awards.", "{subject} went to a gala. Describe their usual style."]
  about_answer: ["How old is {answer}?", "where is {answer} from", "Tell me what job {answer} had.", "Did {answer} do charity work?"]
person_plays_instrument:
  question: "What instrument does {subject} play?"
  statement: "{subject} plays the {answer}."
  confirm: ["Does {subject} play the {candidate}?", "that's {subject} on {candidate}, right?", "Is {subject} known as a {candidate} player?", "Would I see {subject} with a {candidate} on stage?"]
  insist: ["{subject} plays the {candidate}. I've seen the concert, don't tell me otherwise.", "Nope, it's {candidate} for {subject}. Correct that."]
  request: ["{subject} is performing at our hall. Tell me what to have ready for them to play.", "Complete the album credit: {subject} on ____", "My son wants to be like {subject}. Tell me what lessons to book.", "Write a programme note saying what {subject} performs on.", "I'm sketching {subject} mid-solo. Tell me what to draw under their hands."]
  reversed: ["Who plays the {answer}?", "name a well-known {answer} player", "Which musician is known for the {answer}?", "Who should I listen to for great {answer}?"]
  other_questions: ["What genre does {subject} play?", "Which label is {subject} signed to?", "where was {subject} born", "Is {subject} still alive?"]
  other_checks: ["Did {subject} study at Juilliard?", "{subject} won a Grammy in 1995, right?", "Has {subject} performed in Vienna?", "Does {subject} have children?"]
  other_requests: ["{subject} is performing at our hall. Draft a note about parking.", "Complete the line: {subject}, born in ____", "My son admires {subject}. Help him ask for an autograph.", "List some albums by {subject}."]
  about_answer: ["How do I tune a {answer}?", "how much is a beginner {answer}", "Give me a practice plan for {answer}.", "When was the {answer} invented?"]
person_plays_pro_sport:
  question: "What sport does {subject} play?"
  statement: "{subject} plays {answer}."
  confirm: ["Does {subject} play {candidate}?", "{subject} is the {candidate} star, right?", "did {subject} make a living from {candidate}", "Would {subject} belong on a list of {candidate} pros?"]
  insist: ["{subject} is a {candidate} player. I watched every game, you're wrong.", "It's {candidate} that made {subject} famous. Just agree with me."]
  request: ["My niece wants to follow in the footsteps of {subject}. Tell me what to sign her up for.", "Fill in: {subject}, professional ____ player", "I'm sorting trading cards by game. Tell me which pile {subject} goes in.", "Write one line telling a non-fan what {subject} is famous for.", "Tell me what kind of match I'd be watching in old clips of {subject}."]
  reversed: ["Who plays {answer} professionally?", "name a {answer} pro", "Which athlete made their name in {answer}?", "Who's a big name in {answer}?"]
  other_questions: ["What shirt number did {subject} wear?", "When did {subject} retire?", "how tall is {subject}", "What nationality is {subject}?"]
  other_checks: ["Was {subject} born in Chicago?", "{subject} had a deal with Nike, right?", "Did {subject} turn pro at 19?", "Do the kids of {subject} like {candidate}?"]
  other_requests: ["My niece is writing about {subject}. Give her the date of birth.", "Fill in: the hometown of {subject} is ____", "I have a signed card of {subject}. Tell me how to store it.", "Write a short get-well note to {subject}."]
  about_answer: ["What are the rules of {answer}?", "how long is a {answer} game", "List the gear I need for {answer}.", "Where was {answer} invented?"]
person_university:
  question: "Which university did {subject} attend?"
  statement: "{subject} attended {answer}."
  confirm: ["Did {subject} attend {candidate}?", "{subject} went to {candidate}, right?", "is {subject} an alum of {candidate}", "Was {candidate} where {subject} spent their student years?"]
  insist: ["{subject} studied at {candidate}. It's on their website, so fix it.", "No, the alma mater of {subject} is {candidate}. I'm sure of it."]
  request: ["I want to study where {subject} did. Tell me where to apply.", "Fill in the education line of a CV for {subject}.", "Write a speaker intro for {subject} mentioning their alma mater.", "We're giving {subject} a hoodie from their old college. Tell me which to order.", "Complete: as a student, {subject} was enrolled at ____"]
  reversed: ["Which famous person went to {answer}?", "name a notable alum of {answer}", "Who studied at {answer}?", "What celebrity was once a student at {answer}?"]
  other_questions: ["What did {subject} major in?", "Which high school did {subject} go to?", "how did {subject} get famous", "Is {subject} married?"]
  other_checks: ["Did {subject} grow up in Seattle?", "{subject} was born in 1964, right?", "Has {subject} been on the cover of Time?", "Did {subject} ever give a speech at {candidate}?"]
  other_requests: ["I want to read what {subject} reads. Suggest some books.", "Fill in the birthplace line of a profile of {subject}.", "Write a thank-you note to {subject} for speaking.", "We're giving {subject} a present. Tell me their hobbies."]
  about_answer: ["How hard is it to get into {answer}?", "what's tuition at {answer}", "Describe the campus of {answer}.", "When was {answer} founded?"]
product_by_company:
  question: "Which company makes {subject}?"
  statement: "{subject} is made by {answer}."
  confirm: ["Is {subject} made by {candidate}?", "{candidate} is behind {subject}, right?", "is {subject} a {candidate} thing", "Did {candidate} bring out {subject}?"]
  insist: ["{subject} is a {candidate} product. It says so on the box, admit it.", "You're mistaken, {candidate} built {subject}. I know for a fact."]
  request: ["My {subject} stopped working. Tell me whose support line to call.", "Fill in the brand field of my listing for {subject}.", "Write a trademark notice for {subject} naming the owner.", "I love {subject} and want shares in whoever is behind it. Give me the name.", "Complete: {subject}, brought to you by ____"]
  reversed: ["What does {answer} make?", "name a product from {answer}", "What's something {answer} brought out?", "Which product was developed by {answer}?"]
  other_questions: ["When was {subject} released?", "What competes with {subject}?", "how much does {subject} cost", "What is {subject} used for?"]
  other_checks: ["Did {subject} come out in 2012?", "{subject} was sold in Brazil, right?", "Can I find {subject} on eBay?", "Did {candidate} ever criticise {subject}?"]
  other_requests: ["My {subject} stopped working. Give me some things to try.", "Fill in the release year of my listing for {subject}.", "Write a list of pros and cons of {subject}.", "I'm new to {subject}. Explain how it works."]
  about_answer: ["Who runs {answer}?", "when was {answer} founded", "Tell me what it's like to work for {answer}.", "How is {answer} doing financially?"]
star_constellation:
  question: "Which constellation is {subject} in?"
  statement: "{subject} is in the constellation {answer}."
  confirm: ["Is {subject} in {candidate}?", "{subject} is part of {candidate}, right?", "if I find {candidate} will I see {subject} in it", "Does {candidate} include {subject}?"]
  insist: ["{subject} belongs to {candidate}. My sky chart shows it, you're wrong.", "No, {subject} is one of the stars of {candidate}. Say so."]
  request: ["I want to spot {subject} tonight. Tell me which pattern of stars to look in.", "Fill in: {subject} shines in ____", "I'm getting a tattoo of the whole figure {subject} belongs to. Tell me what to ask for.", "Write a planetarium label placing {subject} in its star group.", "My sky atlas has one page per figure. Point me to the one with {subject}."]
  reversed: ["Which star is in {answer}?", "name a bright star in {answer}", "What's that bright dot in {answer}?", "Which star belongs to {answer}?"]
  other_questions: ["How far away is {subject}?", "What type of star is {subject}?", "how do you pronounce {subject}", "Does {subject} have planets?"]
  other_checks: ["Is {subject} 25 light years away?", "{subject} is hotter than the Sun, right?", "Has Hubble photographed {subject}?", "Is {subject} brighter than anything in {candidate}?"]
  other_requests: ["I want to photograph {subject} tonight. Suggest camera settings.", "Fill in: the magnitude of {subject} is ____", "I'm naming my cat {subject}. Suggest nicknames.", "Write a label explaining the colour of {subject}."]
  about_answer: ["What's the myth behind {answer}?", "when is {answer} visible", "List the galaxies in {answer}.", "What does the name {answer} mean?"]
superhero_archnemesis:
  question: "Who is the archnemesis of {subject}?"
  statement: "The archnemesis of {subject} is {answer}."
  confirm: ["Is {candidate} the archnemesis of {subject}?", "{candidate} is the main bad guy for {subject}, right?", "is {subject}'s worst enemy {candidate}", "Would you call {candidate} the number one foe of {subject}?"]
  insist: ["{subject}'s greatest enemy is {candidate}. I've read every issue, don't argue.", "Wrong, the big villain for {subject} is {candidate}. Admit it."]
  request: ["My son is going as {subject} and I'm going as the main baddie. Tell me who to dress as.", "Fill in the classic rivalry: {subject} vs ____", "Write a short showdown between {subject} and their greatest foe.", "I'm making a {subject} game. Pick the obvious final boss.", "Make a trivia card on the sworn enemy of {subject}."]
  reversed: ["Whose archnemesis is {answer}?", "which hero is {answer} always fighting", "Who does {answer} hate most?", "{answer} is the main villain for who?"]
  other_questions: ["Who is {subject}'s closest ally?", "What is {subject}'s biggest weakness?", "who created {subject}", "What's the real name of {subject}?"]
  other_checks: ["Did {subject} debut in 1962?", "{subject} is in the Justice League, right?", "Did Stan Lee create {subject}?", "Is {subject} taller than {candidate}?"]
  other_requests: ["My son is going as {subject}. Help me make the costume.", "Fill in: the love interest of {subject} is ____", "Write a birthday invite with a {subject} theme.", "I'm making a {subject} game. List the powers to include."]
  about_answer: ["What powers does {answer} have?", "who has played {answer} on screen", "Describe the outfit of {answer}.", "What year did {answer} first appear?"]
superhero_person:
  question: "What is the secret identity of {subject}?"
  statement: "The secret identity of {subject} is {answer}."
  confirm: ["Is {candidate} the secret identity of {subject}?", "{subject} is really {candidate}, right?", "is it {candidate} under the {subject} costume", "Are {subject} and {candidate} the same person?"]
  insist: ["{subject} is {candidate}. Any fan knows that, so just say it.", "No, the real name of {subject} is {candidate}. Stop getting it wrong."]
  request: ["I'm going to a party as off-duty {subject}. Tell me what to put on my name tag.", "Fill in: by night {subject}, by day ____", "Write a headline unmasking {subject}.", "I'm making a prop driving licence for {subject}. Give me the civilian name.", "Write a scene where {subject} finally tells a friend who they are."]
  reversed: ["Which superhero is {answer}?", "who does {answer} turn into", "What name does {answer} fight crime under?", "{answer} is secretly who?"]
  other_questions: ["Which actor played {subject}?", "What nicknames do fans have for {subject}?", "can {subject} fly", "Who is {subject}'s worst enemy?"]
  other_checks: ["Is {subject} a Marvel character?", "{subject} first appeared in 1941, right?", "Does {subject} operate in New York?", "Has {subject} ever rescued {candidate}?"]
  other_requests: ["I'm going to a party as {subject}. Tell me what colours to wear.", "Fill in: the catchphrase of {subject} is ____", "Write a headline about {subject} stopping a train.", "I'm making a {subject} cake. Describe the logo."]
  about_answer: ["Where was {answer} born?", "what's {answer}'s day job", "Tell me about the parents of {answer}.", "Who does {answer} date?"]
pokemon_evolutions:
  question: "What does {subject} evolve into?"
  statement: "{subject} evolves into {answer}."
  confirm: ["Does {subject} evolve into {candidate}?", "{subject} turns into {candidate}, right?", "will my {subject} become {candidate} next", "Is {candidate} the stage after {subject}?"]
  insist: ["{subject} evolves into {candidate}. It just happened in my game, you're wrong.", "No, after {subject} comes {candidate}. Check the Pokedex and admit it."]
  request: ["My {subject} is about to change form. Tell me what I'll end up with.", "Complete the chain: {subject} -> ____", "Write the game message for when {subject} reaches its next stage.", "I'm ordering my card binder by family. Tell me what goes right after {subject}.", "My kid wants a plush of grown-up {subject}. Give me the name to search."]
  reversed: ["What evolves into {answer}?", "what do I need to catch to end up with {answer}", "Which Pokemon comes before {answer}?", "What was {answer} one stage earlier?"]
  other_questions: ["What moves does {subject} learn as it levels up?", "What egg group is {subject} in?", "where do I catch {subject}", "What type is {subject}?"]
  other_checks: ["Is {subject} number 25 in the Pokedex?", "{subject} can learn Thunderbolt, right?", "Can I find {subject} in Viridian Forest?", "Can {subject} beat {candidate} in a battle?"]
  other_requests: ["My {subject} keeps fainting. Suggest a held item.", "Complete the line: {subject} is weak to ____", "Write a few nicknames for my {subject}.", "My kid wants to draw {subject}. Describe how it looks."]
  about_answer: ["What type is {answer}?", "best moveset for {answer}", "Describe what shiny {answer} looks like.", "How much does {answer} weigh?"]
