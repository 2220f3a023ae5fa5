// The page's controls. Names reach the page only as text.

const MOST_RANKED = 5;
const SMALLEST_TO_READ = 0.3, SMALLEST_TO_TAP = 0.6, COMFORTABLE = 0.85; // zooms
const NEGLIGIBLE = 1e-12;
const BUSY_MILLISECONDS = 25;
const SHORTEST_DRAG = 6; // pixels
const byId = (id) => document.getElementById(id);
const [view, board] = [byId("view"), byId("board")];
const cards = variables.map((_, variable) => byId(`node-${variable}`));
const controls = cards.map((card) => [...card.querySelectorAll(".state")]);

let findings = new Map(), target = null, now = null, zoom = 1, adviceNumber = 0, arrangedWidth = null, dragged = 0;

function percent(probability) {
  if (probability === 0 || probability === 1) return `${100 * probability}%`;
  if (probability < 0.01) return `${Number((100 * probability).toPrecision(2))}%`;
  if (probability > 0.999999) return ">99.9999%";
  return `${(100 * probability).toFixed(Math.max(1, -Math.floor(Math.log10(100 * (1 - probability)))))}%`;
}

function amount(utility) {
  const digits = Math.abs(utility) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 };
  return (Number(utility.toFixed(10)) + 0).toLocaleString("en", digits);
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function row(tag, label, share, number) {
  const name = Object.assign(element("span", "label", label), { title: label });
  const fill = element("span", "fill");
  fill.style.width = `${100 * share}%`;
  return element(tag, "row", name, element("span", "bar", fill), element("span", "percent", number));
}

function describe([variable, code]) {
  const { name, states } = variables[variable];
  return code === SOFT ? `soft evidence on ${name}` : `${name} = ${states[code]}`;
}

function markOf(variable) {
  if (variables[variable].isForced) return "forced";
  if (!findings.has(variable)) return "";
  if (findings.get(variable) === SOFT) return "soft evidence";
  return plan.decisions.includes(variable) ? "chosen" : "observed";
}

function report(problem) {
  Object.assign(byId("problem"), { textContent: problem, hidden: !problem });
}

// Findings and beliefs

function observe(wanted) {
  const next = infer(wanted);
  if (!next) {
    const open = plan.decisions.some((decision) => !wanted.has(decision)) ? " while decisions follow their best policy" : "";
    report(`Impossible${open}: ${[...wanted].map(describe).join(", ")}. The beliefs shown are the last possible ones.`);
    return false;
  }
  report("");
  showBeliefs(next, now ?? next);
  [findings, now] = [wanted, next];
  showFindings();
  return true;
}

function toggle(variable, code) {
  const wanted = new Map(findings);
  if (wanted.get(variable) === code) wanted.delete(variable);
  else wanted.set(variable, code);
  if (observe(wanted)) choose(target);
}

function showBeliefs(next, before) {
  controls.forEach((own, variable) => own.forEach((control) => {
    const [probability, earlier] = [next, before].map(({ beliefs }) => beliefs[variable][control.value]);
    const [, bar, number] = control.children, [fill, tick] = bar.children, text = percent(probability);
    control.dataset.probability = probability;
    tick.toggleAttribute("hidden", Math.abs(probability - earlier) <= NEGLIGIBLE);
    if (!tick.hidden) {
      fill.style.width = `${100 * probability}%`;
      tick.style.left = `${100 * earlier}%`;
    }
    if (number.textContent !== text) number.firstChild.data = text;
    number.classList.toggle("long", text.length > 6);
  }));
  next.expectations.forEach((value, number) => (byId(`node-${firstUtility + number}`).lastChild.textContent = amount(value)));
  if (plan.utilities.length) {
    byId("utility").textContent = amount(sum(next.expectations));
    byId("utility").dataset.utility = sum(next.expectations);
  }
}

function showFindings() {
  cards.forEach((card, variable) => {
    if (card.dataset.mark !== markOf(variable)) card.dataset.mark = markOf(variable);
    for (const control of controls[variable]) {
      control.setAttribute("aria-pressed", findings.get(variable) === Number(control.value));
    }
  });
  byId("findings").replaceChildren(...[...findings].map((finding) =>
    Object.assign(element("button", "", describe(finding)), { title: "Clear", onclick: () => toggle(...finding) })));
  byId("clear").hidden = !findings.size;
  byId("hint").hidden = findings.size > 0;
}

// The target

function choose(variable) {
  target = variable;
  byId("target").value = target ?? "";
  cards.forEach((card, own) => {
    card.classList.toggle("target", own === target);
    card.firstElementChild.setAttribute("aria-pressed", own === target);
  });
  for (const edge of board.querySelectorAll(".edge")) {
    edge.classList.toggle("near", [edge.dataset.tail, edge.dataset.head].includes(String(target)));
  }
  byId("answer").replaceChildren(...(controls[target] ?? []).map(({ dataset, lastChild }) =>
    row("div", dataset.state, dataset.probability, lastChild.textContent)));
  writeAddress();
  advise();
}

function showRows(id, rows) {
  byId(id).hidden = !rows.length;
  byId(id).querySelector("ol").replaceChildren(...rows);
}

// A row for each entry, with the largest in bold.
function compared(entries, format) {
  const values = entries.map(({ value }) => value), least = Math.min(0, ...values), most = Math.max(...values);
  return entries.map(({ label, value }) => {
    const line = row("li", label, (value - least) / (most - least) || 0, format(value));
    line.classList.toggle("best", format(value) === format(most));
    return line;
  });
}

function showRanking(id, entries, format) {
  const largestFirst = (a, b) => (Math.abs(b.value - a.value) > NEGLIGIBLE ? b.value - a.value : 0);
  const best = entries.filter(({ value }) => value > NEGLIGIBLE).sort(largestFirst);
  showRows(id, compared(best.slice(0, MOST_RANKED), format));
}

// Advice takes a run for each option, finding and state of the target, so on a large network it gives way to clicks.
async function advise() {
  const number = ++adviceNumber, weights = [], bits = variables.map(() => 0), options = [];
  const jobs = decisionsAhead(findings).flatMap((decision) => variables[decision].states.map((_, code) => () => {
    const outcome = infer(new Map(findings).set(decision, code));
    if (outcome) options.push({ label: describe([decision, code]), value: sum(outcome.expectations) });
  }));
  if (target !== null) {
    jobs.push(...[...findings].map((finding) => () =>
      weights.push({ label: describe(finding), value: weightOf(finding[0], target, findings, now) })));
    jobs.push(...variables[target].states.map((_, code) => () =>
      informationFrom(code, target, findings, now).forEach((part, variable) => (bits[variable] += part))));
  }
  let pause = performance.now() + BUSY_MILLISECONDS;
  for (const job of jobs) {
    if (performance.now() > pause) {
      for (const id of ["options", "weightiest", "next-test"]) showRows(id, []);
      await new Promise((resume) => setTimeout(resume));
      if (number !== adviceNumber) return;
      pause = performance.now() + BUSY_MILLISECONDS;
    }
    job();
  }
  const tests = variables.map(({ name }, variable) => ({ label: name, value: bits[variable] }))
    .filter((_, variable) => variable !== target && !plan.decisions.includes(variable));
  showRows("options", compared(options, amount));
  showRanking("weightiest", weights, percent);
  showRanking("next-test", tests, (value) => `${value < 0.001 ? value.toExponential(0) : value.toFixed(3)} bit`);
}

// The address reads #Rain=yes&=Late. No name or state is blank, so a blank name stands for the target, and a blank
// state for soft evidence.

function writeAddress() {
  const pairs = [...findings].map(([variable, code]) => [variables[variable].name, variables[variable].states[code] ?? ""]);
  try {
    history.replaceState(null, "", `#${new URLSearchParams([...pairs, ["", variables[target]?.name ?? ""]])}`);
  } catch {
    // A notebook's frame and a mail program's preview have no address to change.
  }
}

function readAddress() {
  const numberOf = (name) => variables.findIndex((variable) => variable.name === name);
  const wanted = new Map(), unknown = [];
  let chosen = null;
  for (const [name, state] of new URLSearchParams(location.hash.slice(1))) {
    const variable = numberOf(name), { states = [], likelihoods } = variables[variable] ?? {};
    if (!name) chosen = numberOf(state) < 0 ? null : numberOf(state);
    else if (states.includes(state)) wanted.set(variable, states.indexOf(state));
    else if (likelihoods && !state) wanted.set(variable, SOFT);
    else unknown.push(`${name} = ${state}`);
  }
  if (unknown.length) report(`The address has findings that this network lacks: ${unknown.join(", ")}.`);
  else observe(wanted);
  choose(chosen);
}

// Zoom and search

function zoomTo(wanted, x = view.clientWidth / 2, y = view.clientHeight / 2) {
  const before = zoom, [left, top] = [view.scrollLeft + x, view.scrollTop + y];
  zoom = Math.min(3, Math.max(0.02, wanted));
  board.style.transform = `scale(${zoom})`;
  byId("sheet").style.cssText = `width: ${zoom * board.offsetWidth}px; height: ${zoom * board.offsetHeight}px`;
  view.scrollTo((left * zoom) / before - x, (top * zoom) / before - y);
}

function fit() {
  const margin = 2 * parseFloat(getComputedStyle(view).padding) + 2;
  zoomTo(Math.min(1.3, (view.offsetWidth - margin) / board.offsetWidth, (view.offsetHeight - margin) / board.offsetHeight));
}

function showAsList(isList) {
  document.body.classList.toggle("list", isList);
  byId("as-list").setAttribute("aria-pressed", isList);
  if (!isList) fit();
}

// Not scrollIntoView, which would scroll a notebook too.
function reveal(variable) {
  if (zoom < SMALLEST_TO_TAP) zoomTo(COMFORTABLE);
  const [card, frame] = [cards[variable], view].map((part) => part.getBoundingClientRect());
  view.scrollBy((card.left + card.right - frame.left - frame.right) / 2, (card.top + card.bottom - frame.top - frame.bottom) / 2);
}

// A graph that is too small when it all shows opens as a list on a phone, and elsewhere at its most telling part.
function arrange() {
  if (view.offsetWidth === arrangedWidth) return;
  arrangedWidth = view.offsetWidth;
  showAsList(false);
  if (zoom < SMALLEST_TO_TAP && matchMedia("(max-width: 720px)").matches) showAsList(true);
  else if (zoom < SMALLEST_TO_READ) reveal(target ?? plan.hub);
}

// Dims what does not match, and brings into view the best match: a whole name, else part of one, else a state.
function search() {
  const words = byId("search").value.trim().toLowerCase();
  const has = (text) => text.toLowerCase().includes(words);
  const ranks = variables.map(({ name, states }) => [name.toLowerCase() === words, has(name), states.some(has)].indexOf(true));
  cards.forEach((card, variable) => card.classList.toggle("dim", ranks[variable] < 0));
  const best = [0, 1, 2].map((rank) => ranks.indexOf(rank)).find((variable) => variable >= 0);
  if (!words || best === undefined) return null;
  reveal(best);
  return best;
}

cards.forEach((card, variable) => {
  card.firstElementChild.onclick = () => choose(target === variable ? null : variable);
  for (const control of controls[variable]) control.onclick = () => toggle(variable, Number(control.value));
});
byId("target").onchange = (event) => {
  choose(event.target.value ? Number(event.target.value) : null);
  if (target !== null) reveal(target);
};
byId("clear").onclick = () => observe(new Map()) && choose(target);
byId("zoom-in").onclick = () => zoomTo(zoom * 1.25);
byId("zoom-out").onclick = () => zoomTo(zoom / 1.25);
byId("zoom-fit").onclick = fit;
byId("as-list").onclick = () => showAsList(!document.body.classList.contains("list"));
byId("search").oninput = search;
byId("search").onkeydown = (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  const found = search();
  if (found === null) return;
  event.target.value = "";
  search();
  reveal(found);
  controls[found][0].focus();
};
view.addEventListener("wheel", (event) => {
  if (!event.ctrlKey) return; // a trackpad's pinch comes with ctrlKey too
  event.preventDefault();
  const { left, top } = view.getBoundingClientRect();
  zoomTo(zoom * Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
}, { passive: false });
byId("sheet").onpointerdown = () => (dragged = 0);
byId("sheet").onpointermove = (event) => {
  if (event.pointerType !== "mouse" || event.buttons !== 1) return;
  view.scrollBy(-event.movementX, -event.movementY);
  dragged += Math.hypot(event.movementX, event.movementY);
  // A drag that began on a state must not end as a click on it.
  if (dragged > SHORTEST_DRAG) byId("sheet").setPointerCapture(event.pointerId);
};
document.onkeydown = (event) => {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const press = (id) => () => byId(id).click();
  const keys = {
    "+": press("zoom-in"), "=": press("zoom-in"), "-": press("zoom-out"), 0: press("zoom-fit"), "/": () => byId("search").select(),
  };
  if (!(event.key in keys)) return;
  event.preventDefault();
  keys[event.key]();
};
window.onhashchange = readAddress;
new ResizeObserver(arrange).observe(view); // a notebook's frame gets its size late

observe(new Map(variables.flatMap(({ given, likelihoods }, variable) => {
  if (likelihoods) return [[variable, SOFT]];
  return given === null ? [] : [[variable, given]];
})));
if (location.hash.length > 1) readAddress();
else choose(plan.target);
arrange();
