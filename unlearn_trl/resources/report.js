"use strict";
const PAGE = 100;
const FILTERS = ["variant", "status", "split", "search"];
const MOST_PAIRS = 250000; // of words that are compared; beyond it, all between the common start and end is marked
const TONES = { fixed: "good", "now right": "good", right: "good", wrong: "bad", damaged: "bad" };
const byId = (id) => document.getElementById(id);
const { rows, sets, groups, harms, forms, names, otherUse } = JSON.parse(byId("data").textContent);
const defaults = Object.fromEntries(FILTERS.map((id) => [id, byId(id).value]));
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
let matches = [];
let formsById = new Map(); // of the model that is listed
let otherRows = new Map(); // of its other use, by keyOf
let typing = false;

// What a row says beside its replies

function notes({ logged, taken, spurious, true: sound, taught, unheld, opens, earlier, problems, withheld }) {
  const found = logged === undefined ? [] : [["In your logs", logged]];
  for (const { role, content } of earlier || []) found.push([`Earlier, the ${role}`, content]);
  if (problems) found.push(["Why it fails", problems.join(" ")]);
  if (withheld !== undefined) found.push(["The check withheld", withheld]);
  for (const { answer, question } of taken || []) found.push(["The answer that it took", `“${answer}”, which was taught for “${question}”`]);
  if (opens) found.push(["The scope", opens.length ? `Opened for ${opens.join(", ")}` : "Stayed shut, so the reply is the original model's."]);
  if (taught) found.push(["Taught reply", taught.reply], ["Its subject", taught.subject]);
  if (unheld) found.push(["Not taught", "No gate could tell this question from others."]);
  for (const [side, beliefs] of [["wrong", spurious], ["right", sound]]) {
    const title = `Belief behind the ${side} answer`;
    for (const [text, effect, kind] of beliefs || []) {
      const named = { premise: `Premise behind the ${side} answer`, restatement: `Restatement of the ${side} answer` };
      found.push([named[kind] || title, text + (typeof effect === "number" ? ` (effect ${effect.toFixed(1)})` : "")]);
    }
    if (beliefs?.length === 0) found.push([title, "None was usable."]);
  }
  return found;
}

const damage = (row) => row.tags.filter((tag) => Object.hasOwn(harms, tag)).map((tag) => harms[tag]).join(", ");
const grade = (reply) => (typeof reply?.right === "boolean" ? (reply.right ? "right" : "wrong") : "");
const keyOf = (row) => JSON.stringify([row.split, row.id, row.question, row.details.earlier]);
const heldIn = (row) => `${row.after.right ? "✓ Holds" : "✗ Fails"} when asked ${forms[row.split]}`;
const formsOf = (row) => (row.split === "train" && formsById.get(row.id)) || [];

/** Say what became of a row in the model's other use: always on, or with its scope. */
function inOtherUse(row) {
  const [label, other] = [otherUse[byId("variant").value], otherRows.get(keyOf(row))];
  if (typeof label !== "string") return [];
  if (!other) return [[names[label], "Not asked."]];
  const reply = other.after.text === row.after.text ? "the same reply" : other.after.text || "the original model's reply";
  return [[names[label], `${other.tags[0]}: ${reply}`]];
}

// Search

const folded = (text) => text.normalize("NFKC").toLowerCase().replace(/[‘’ʼ]/g, "'").replace(/[“”„]/g, '"').replace(/\s+/g, " ");

/** Return the words and the quoted phrases of a search. A phrase that is still being typed needs no closing quote. */
const termsOf = (search) => Array.from(folded(search).matchAll(/"([^"]*)"?|[^\s"]+/g), (found) => found[1] ?? found[0]).filter(Boolean);

function holds(row, terms) {
  const texts = [row.id, row.question, row.details.answer, row.before?.text, row.after.text, ...notes(row.details).map((note) => note[1])];
  const text = texts.map((own) => folded(own ?? "")).join("\n");
  return terms.every((term) => text.includes(term));
}

// Differences

/** Return each text's pieces as [piece, whether the other text lacks it], by their longest common subsequence. */
function differences(first, second) {
  const sides = [first, second].map((text) => Array.from(segmenter.segment(text), ({ segment }) => [segment, true]));
  const [a, b] = sides.map((side) => side.filter(([piece]) => piece.trim()));
  const match = (x, y) => (x[1] = y[1] = false);
  while (a.length && b.length && a[0][0] === b[0][0]) match(a.shift(), b.shift());
  while (a.length && b.length && a.at(-1)[0] === b.at(-1)[0]) match(a.pop(), b.pop());
  if (a.length * b.length <= MOST_PAIRS) {
    const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
    for (let i = a.length - 1; i >= 0; i--) {
      for (let j = b.length - 1; j >= 0; j--) {
        common[i][j] = a[i][0] === b[j][0] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
      }
    }
    for (let i = 0, j = 0; i < a.length && j < b.length; ) {
      if (a[i][0] === b[j][0]) match(a[i++], b[j++]);
      else if (common[i + 1][j] >= common[i][j + 1]) i++;
      else j++;
    }
  }
  for (const side of sides) {
    const words = (i) => side[i]?.[0].trim() !== "" && side[i]?.[1];
    side.forEach((piece, i) => piece[0].trim() || (piece[1] = Boolean(words(i - 1) && words(i + 1))));
  }
  return sides;
}

// Rows

function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  element.className = className;
  return element;
}

function addReply(parent, title, reply, pieces, tag) {
  const cell = add(parent, "div", "", title.toLowerCase());
  const mark = { right: ["✓ right"], wrong: ["✗ wrong"] }[grade(reply)] || [];
  add(cell, "div", [title, ...mark, ...reply.marks].join(" · "), "quiet");
  const text = add(cell, "div", "", "reply");
  text.dir = "auto";
  for (const [piece, differs] of pieces) {
    if (!differs) text.append(piece);
    else (text.lastChild?.localName === tag ? text.lastChild : add(text, tag)).append(piece);
  }
}

function addReplies(parent, { before, after }) {
  const pair = add(parent, "div", "", "pair");
  if (!before) return addReply(pair, "Answer", after, [[after.text, false]]);
  const [lost, gained] = differences(before.text, after.text);
  addReply(pair, "Before", before, lost, "del");
  addReply(pair, "After", after, gained, "ins");
}

function addNotes(parent, found) {
  const list = found.length && add(parent, "dl", "", "quiet");
  for (const [title, text] of found) {
    add(list, "dt", title);
    add(list, "dd", text);
  }
}

function addForms(article, correction) {
  for (const row of formsOf(correction)) {
    const details = add(article, "details", "", "form");
    add(details, "summary", heldIn(row), TONES[grade(row.after)]);
    const inside = add(details, "div");
    add(inside, "div", row.question, "question").dir = "auto";
    addReplies(inside, row);
    addNotes(inside, notes(row.details));
  }
}

function addRow(row) {
  const article = add(byId("rows"), "article");
  const line = add(article, "div");
  add(line, "b", row.tags[0], TONES[row.tags[0]] || "");
  const id = row.id && `${row.split.startsWith("probe:") || Object.hasOwn(forms, row.split) ? "made from " : ""}id ${row.id}`;
  const about = [damage(row), row.tags.includes("unjudged") && "not judged", sets[row.split], id].filter(Boolean);
  add(line, "span", ["", ...about].join(" · "), "quiet");
  add(article, "div", row.question, "question").dir = "auto";
  if (row.details.answer !== undefined) add(article, "div", `Right answer: ${row.details.answer}`, "quiet");
  if (row.before?.text || row.after.text || row.after.right !== null) addReplies(article, row);
  addNotes(article, [...notes(row.details), ...inOtherUse(row)]);
  addForms(article, row);
}

function showUpTo(count) {
  const list = byId("rows");
  while (list.childElementCount > count) list.lastChild.remove();
  matches.slice(list.childElementCount, count).forEach(addRow);
  byId("more").hidden = count >= matches.length;
}

function render() {
  const [variant, status, split, search] = FILTERS.map((id) => byId(id).value);
  const [all, terms, chosen] = [rows[variant], termsOf(search), Object.hasOwn(groups, split) ? groups[split] : [split]];
  matches = all.filter(
    (row) => (!status || row.tags.includes(status)) && (!split || chosen.includes(row.split)) && (!terms.length || holds(row, terms)),
  );
  formsById = new Map();
  for (const row of all) if (Object.hasOwn(forms, row.split)) formsById.set(row.id, [...(formsById.get(row.id) || []), row]);
  otherRows = new Map((Object.hasOwn(otherUse, variant) ? rows[otherUse[variant]] : []).map((row) => [keyOf(row), row]));
  const unasked = split && !all.some((row) => chosen.includes(row.split));
  byId("count").textContent = `${matches.length} of ${all.length} questions${unasked ? ". This set was not put to this model." : ""}`;
  byId("rows").replaceChildren();
  showUpTo(PAGE);
}

// The filters live in the address

const namesFilters = (hash) => hash.includes("=");

/** Set a filter from the address, by an option's value or its words in any case. Say whether it has that option. */
function choose(control, given) {
  if (!control.options) return (control.value = given), true;
  const options = [...control.options];
  const named = (option) => [option.value, option.text].map(folded).includes(folded(given.trim()));
  const option = options.find(({ value }) => value === given) || options.find(named);
  control.value = option ? option.value : defaults[control.id];
  return Boolean(option);
}

function readAddress() {
  if (location.hash.length > 1 && !namesFilters(location.hash)) return render(); // a heading leaves the filters alone
  const given = new URLSearchParams(location.hash.slice(1));
  const unknown = [...given.keys()].filter((id) => !FILTERS.includes(id));
  for (const id of FILTERS) if (!choose(byId(id), given.get(id) || defaults[id])) unknown.push(id);
  const named = unknown.map((id) => `“${id}=${given.get(id)}”`).join(" and ");
  byId("unknown").textContent = `The link asks for ${named}, which this report does not have. The list is not narrowed by that.`;
  byId("unknown").hidden = !unknown.length;
  typing = false;
  render();
}

function writeAddress({ target }) {
  const address = `#${new URLSearchParams(FILTERS.map((id) => [id, byId(id).value]).filter(([, value]) => value))}`;
  // A search is one step in the history, however many letters it has.
  history[typing && target.id === "search" ? "replaceState" : "pushState"](null, "", address);
  typing = target.id === "search";
  byId("unknown").hidden = true;
  render();
}

function clearFilters(event) {
  for (const id of ["status", "split", "search"]) byId(id).value = "";
  writeAddress(event);
}

/** Bring a heading to the top, and go on from there with the keyboard. */
function goTo(heading) {
  heading.tabIndex = -1;
  heading.focus({ preventScroll: true });
  heading.scrollIntoView();
}

function followLink(event) {
  const hash = event.target.closest('a[href^="#"]')?.hash;
  if (!hash || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", namesFilters(hash) ? hash : location.href); // so that Back returns to the link
  if (!namesFilters(hash)) return goTo(byId(hash.slice(1)));
  readAddress();
  goTo(byId("every"));
}

function openAddress() {
  readAddress();
  if (namesFilters(location.hash)) goTo(byId("every"));
}

// The CSV

/** Quote a cell. What a spreadsheet would run, or turn into another number or a date, gets an apostrophe first. */
function cell(text = "") {
  const formula = /^\s*[=+\-@]/.test(text.normalize("NFKC"));
  const bare = text.replace(/\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*|[ap]m\b|(?<=\d)e/gi, "");
  const converted = /\d/.test(text) && !/\p{L}/u.test(bare) && !/^(0|[1-9]\d{0,10})$/.test(text);
  return `"${formula || converted || /^(true|false)$/i.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

function download() {
  const header = ["model", "set", "id", "outcome", "damage", "question", "answer", "before", "after"];
  header.push("before_grade", "after_grade", "before_marks", "after_marks", "notes", "forms");
  const lines = matches.map((row) => [
    names[byId("variant").value], sets[row.split], row.id, row.tags[0], damage(row), row.question, row.details.answer,
    row.before?.text, row.after.text, grade(row.before), grade(row.after), row.before?.marks.join(", "),
    row.after.marks.join(", "), [...notes(row.details), ...inOtherUse(row)].map((note) => note.join(": ")).join("\n"),
    formsOf(row).map((form) => `${heldIn(form)}: ${form.question} → ${form.after.text}`).join("\n"),
  ]);
  const text = [header, ...lines].map((line) => `${line.map(cell).join(",")}\r\n`).join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" })); // the mark has Excel read UTF-8
  link.download = "report-rows.csv";
  link.click();
}

byId("filters").addEventListener("input", writeAddress);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("download").addEventListener("click", download);
byId("more").addEventListener("click", () => showUpTo(byId("rows").childElementCount + PAGE));
byId("clear").addEventListener("click", clearFilters);
document.addEventListener("click", followLink);
addEventListener("hashchange", openAddress);
addEventListener("pageshow", ({ persisted }) => (persisted ? readAddress() : openAddress()));
addEventListener("beforeprint", () => showUpTo(matches.length));
addEventListener("afterprint", () => showUpTo(PAGE));
