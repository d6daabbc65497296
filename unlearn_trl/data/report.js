"use strict";
const PAGE = 100;
const byId = (id) => document.getElementById(id);
const { variants, questions } = JSON.parse(byId("data").textContent);
let matches = [];

function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  element.className = className;
  return element;
}

const beliefs = (question, side) => after(question)[3][side] || [];
const after = (question) => question.replies[variants.indexOf(byId("variant").value)];

function outcome(question) {
  if (question.replies[0][1]) return after(question)[1] ? "kept" : "broken";
  return after(question)[1] ? "fixed" : "still wrong";
}

function searchText(question) {
  const quoted = [...question.replies, ...beliefs(question, "spurious"), ...beliefs(question, "true")];
  return [question.id, question.question, question.answer, ...quoted.map((item) => item[0])].join("\n").toLowerCase();
}

function addRow(question) {
  const row = add(byId("rows"), "tr");
  const status = add(row, "td");
  add(status, "b", outcome(question), after(question)[1] ? "good" : "bad");
  add(status, "div", question.split, "quiet");
  const asked = add(row, "td", question.question);
  add(asked, "div", `Answer: ${question.answer}`, "quiet");
  for (const [title, [text, correct, cutOff]] of [["Before", question.replies[0]], ["After", after(question)]]) {
    const cell = add(row, "td");
    cell.dataset.title = title;
    add(cell, "div", `${correct ? "✓" : "✗"} ${text}${cutOff ? " [cut off]" : ""}`, correct ? "good" : "bad");
  }
  const cell = add(row, "td");
  for (const side of ["spurious", "true"]) {
    for (const [text, effect] of beliefs(question, side)) {
      const line = add(cell, "div");
      add(line, "span", `${side} `, side === "true" ? "good" : "bad");
      add(line, "span", text);
      if (typeof effect === "number") add(line, "span", ` ${effect.toFixed(1)}`, "quiet");
    }
  }
}

function showMore() {
  const shown = byId("rows").childElementCount;
  matches.slice(shown, shown + PAGE).forEach(addRow);
  byId("more").hidden = shown + PAGE >= matches.length;
}

function filter() {
  const [search, status, split] = ["search", "status", "split"].map((id) => byId(id).value);
  matches = questions.filter(
    (q) => (!status || outcome(q) === status) && (!split || q.split === split) && (!search || searchText(q).includes(search.toLowerCase())),
  );
  byId("count").textContent = `${matches.length} of ${questions.length} questions`;
  byId("rows").replaceChildren();
  showMore();
}

for (const id of ["search", "status", "split", "variant"]) byId(id).addEventListener("input", filter);
byId("more").addEventListener("click", showMore);
filter();
