// The controls of the interactive page: evidence, the target, the side panel, the URL, zoom and search.
// Names are inserted only as text, never as HTML. beliefs.js does the inference.

const MAX_RANKED = 5; // rows in a ranking; more would push the rest of the panel out of view
const MIN_READABLE_ZOOM = 0.75; // text of about 10 pixels; higher shows fewer graphs whole, and lower allows smaller text
const NEGLIGIBLE = 1e-12; // a smaller difference is rounding error
const TIME_SLICE_MS = 25; // longer finishes the rankings sooner, but delays a click
const MIN_DRAG_PIXELS = 6; // lower mistakes a shaky click for a drag, and higher a short drag for a click
const DECIMAL = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const byId = (id) => document.getElementById(id);
const [view, board] = [byId("view"), byId("board")];
// A Map from each variable that is drawn to its card, and another to the buttons of its states.
const cards = new Map([...board.querySelectorAll(".card")].map((card) => [Number(card.dataset.index), card]));
const controls = new Map([...cards].map(([variable, card]) => [variable, [...card.querySelectorAll(".state")]]));

let evidence = new Map(), measurements = new Map(); // the text of each number that was typed, whose bin is in `evidence`
let target = null, current = null, latestUpdate = 0;
let zoom = 1, arrangedWidth = 0, dragDistance = 0, matches = [], matchIndex = -1;

function formatPercent(probability) {
  if (probability === 0 || probability === 1) return `${100 * probability}%`;
  if (probability < 0.01) return `${Number((100 * probability).toPrecision(2))}%`;
  if (probability > 0.999999) return ">99.9999%";
  return `${(100 * probability).toFixed(Math.max(1, -Math.floor(Math.log10(100 * (1 - probability)))))}%`;
}

function formatUtility(utility) {
  const digits = Math.abs(utility) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 };
  return (Number(utility.toFixed(10)) + 0).toLocaleString("en", digits);
}

function createElement(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function createRow(tag, label, fraction, number) {
  const name = createElement("span", "label", ...label.split(/(?<=_)/).flatMap((word) => [word, createElement("wbr", "")]));
  const fill = createElement("span", "fill");
  fill.style.width = `${100 * fraction}%`;
  return createElement(tag, "row", name, createElement("span", "bar", fill), createElement("span", "percent", number));
}

function describeObservation([variable, code], typed = measurements) {
  const { name, labels } = variables[variable];
  if (code === SOFT) return `soft evidence on ${name}`;
  return `${name} = ${typed.get(variable) ?? labels[code]}`;
}

function getStatus(variable) {
  const isDecision = plan.decisions.includes(variable);
  if (variables[variable].isForced) return "forced";
  if (!evidence.has(variable)) return isDecision && !listFutureDecisions(evidence).includes(variable) ? "taken" : "";
  if (evidence.get(variable) === SOFT) return "soft evidence";
  return isDecision ? "chosen" : "observed";
}

function reportProblem(problem) {
  byId("problem").hidden = !problem;
  byId("problem").firstElementChild.textContent = problem;
}

// Evidence and posteriors

function describeConflict(impossible, typed) {
  const conflict = new Map(findConflict(impossible));
  const open = plan.decisions.filter((decision) =>
    !impossible.has(decision) && [...conflict.keys()].some((variable) => countTaken(variable) > plan.decisions.indexOf(decision)));
  const observations = [...conflict].map((observation) => describeObservation(observation, typed)).join(" together with ");
  if (!open.length) return `Impossible evidence: ${observations}.`;
  const names = open.map((decision) => variables[decision].name).join(" and ");
  return `Impossible under the best policy for ${names}: ${observations}. To depart from that policy, click an option first.`;
}

// Shows the posteriors given new evidence. If it is impossible, reports that and returns false.
function setEvidence(newEvidence, typed = new Map()) {
  const next = infer(newEvidence);
  reportProblem(next ? "" : `${describeConflict(newEvidence, typed)} Nothing was changed.`);
  if (next) {
    showPosteriors(next, current ?? next);
    [evidence, measurements, current] = [newEvidence, typed, next];
  }
  showEvidence();
  return Boolean(next);
}

// Observes a state, or with a null code clears the variable. `measurement` is the number that led to the state.
function observe(variable, code, measurement) {
  const newEvidence = new Map(evidence).set(variable, code), typed = new Map(measurements).set(variable, measurement);
  if (code === null) newEvidence.delete(variable);
  if (!measurement) typed.delete(variable);
  if (setEvidence(newEvidence, typed)) setTarget(target);
}

// Returns the code of the bin that holds a number, or null for any other text. A bin includes its lower edge.
function findBin(variable, text) {
  const { cuts } = variables[variable], decimal = text.replace("−", "-");
  return cuts && DECIMAL.test(decimal) ? cuts.filter((cut) => cut <= Number(decimal)).length : null;
}

function readMeasurement(variable, input) {
  const text = input.value.trim(), code = findBin(variable, text);
  if (code !== null || !text) return observe(variable, code, text);
  reportProblem(`${variables[variable].name} needs a number such as 1234.5, with no comma or unit, not “${text}”. Nothing was changed.`);
  showEvidence();
}

function showPosteriors(next, before) {
  controls.forEach((buttons, variable) => buttons.forEach((control) => {
    const [probability, earlier] = [next, before].map(({ marginals }) => marginals[variable][control.value]);
    const [, bar, number] = control.children, [fill, tick] = bar.children, text = formatPercent(probability);
    control.dataset.probability = probability;
    tick.toggleAttribute("hidden", Math.abs(probability - earlier) <= NEGLIGIBLE);
    if (!tick.hidden) {
      fill.style.width = `${100 * probability}%`;
      tick.style.left = `${100 * earlier}%`;
    }
    if (number.textContent !== text) number.firstChild.data = text;
    number.classList.toggle("long", text.length > 6);
  }));
  for (const { dataset, lastChild } of board.querySelectorAll(".utility")) {
    lastChild.textContent = formatUtility(next.expectations[dataset.index - firstUtilitySlot]);
  }
  if (plan.utilities.length) {
    byId("utility").textContent = formatUtility(sum(next.expectations));
    byId("utility").dataset.utility = sum(next.expectations);
  }
}

function showEvidence() {
  cards.forEach((card, variable) => {
    if (card.dataset.mark !== getStatus(variable)) card.dataset.mark = getStatus(variable);
    for (const control of controls.get(variable)) {
      control.setAttribute("aria-pressed", evidence.get(variable) === Number(control.value));
    }
    if (variables[variable].cuts) card.querySelector("input").value = measurements.get(variable) ?? "";
  });
  byId("observations").replaceChildren(...[...evidence].map((observation) =>
    Object.assign(createElement("button", "", describeObservation(observation)),
      { title: "Clear", onclick: () => observe(observation[0], null) })));
  if (plan.decisions.length) byId("taken").hidden = !plan.decisions.some((decision) => getStatus(decision) === "taken");
  byId("clear").hidden = !evidence.size;
  byId("hint").hidden = evidence.size > 0;
}

// The target

// `writeHistory` is pushState for a step that Back should undo, and otherwise replaceState.
function setTarget(variable, writeHistory = history.pushState) {
  target = variable;
  byId("target").value = target ?? "";
  cards.forEach((card, index) => {
    card.classList.toggle("target", index === target);
    card.firstElementChild.setAttribute("aria-pressed", index === target);
  });
  for (const edge of board.querySelectorAll(".edge")) {
    edge.classList.toggle("near", [edge.dataset.tail, edge.dataset.head].includes(String(target)));
  }
  const { order = [], labels } = variables[target] ?? {}, posterior = current.marginals[target];
  byId("answer").replaceChildren(...order.map((code) => createRow("div", labels[code], posterior[code], formatPercent(posterior[code]))));
  writeFragment(writeHistory);
  updateRankings();
}

function showRows(id, rows) {
  byId(id).hidden = !rows.length;
  byId(id).querySelector("ol").replaceChildren(...rows);
}

// Returns a row with a bar for each entry. The largest is in bold.
function createComparison(entries, format) {
  const values = entries.map(({ value }) => value), minimum = Math.min(0, ...values), maximum = Math.max(...values);
  return entries.map(({ label, value }) => {
    const line = createRow("li", label, (value - minimum) / (maximum - minimum) || 0, format(value));
    line.classList.toggle("best", format(value) === format(maximum));
    return line;
  });
}

function showRanking(id, entries, format) {
  const largestFirst = (a, b) => (Math.abs(b.value - a.value) > NEGLIGIBLE ? b.value - a.value : 0);
  const best = entries.filter(({ value }) => value > NEGLIGIBLE).sort(largestFirst);
  showRows(id, createComparison(best.slice(0, MAX_RANKED), format));
}

// Fills the side panel with the expected utility of each option, the impact of each observation on the target, and
// each variable's mutual information with the target. Every job needs its own inference, so the loop yields to
// clicks, and stops if a newer update has begun.
async function updateRankings() {
  const update = ++latestUpdate, impacts = [], bits = variables.map(() => 0), options = [];
  const jobs = listFutureDecisions(evidence).flatMap((decision) => variables[decision].states.map((_, code) => () => {
    const outcome = infer(new Map(evidence).set(decision, code));
    if (outcome) options.push({ label: describeObservation([decision, code]), value: sum(outcome.expectations) });
  }));
  if (target !== null) {
    jobs.push(...[...evidence].map((observation) => () =>
      impacts.push({ label: describeObservation(observation), value: measureImpact(observation[0], target, evidence, current) })));
    jobs.push(...variables[target].states.map((_, code) => () =>
      computeInformationTerms(code, target, evidence, current).forEach((part, variable) => (bits[variable] += part))));
  }
  let deadline = performance.now() + TIME_SLICE_MS;
  for (const job of jobs) {
    if (performance.now() > deadline) {
      for (const id of ["options", "impact", "next-test"]) showRows(id, []);
      await new Promise((resume) => setTimeout(resume));
      if (update !== latestUpdate) return;
      deadline = performance.now() + TIME_SLICE_MS;
    }
    job();
  }
  const tests = variables.map(({ name }, variable) => ({ label: name, value: bits[variable] }))
    .filter((_, variable) => variable !== target && !plan.decisions.includes(variable));
  showRows("options", createComparison(options, formatUtility));
  showRanking("impact", impacts, formatPercent);
  showRanking("next-test", tests, (value) => `${value < 0.001 ? value.toExponential(0) : value.toFixed(3)} bit`);
}

// The URL fragment stores the evidence and the target, as in #Rain=yes&=Late. No real name or state is empty, so an
// empty name marks the target, and an empty state marks soft evidence.

function writeFragment(writeHistory) {
  const pairs = [...evidence].map(([variable, code]) =>
    [variables[variable].name, measurements.get(variable) ?? variables[variable].states[code] ?? ""]);
  const fragment = `#${new URLSearchParams([...pairs, ["", variables[target]?.name ?? ""]])}`;
  try {
    if (fragment !== location.hash) writeHistory.call(history, null, "", fragment);
  } catch {
    // A notebook's frame and a mail program's preview have no URL to change.
  }
}

// Shows all of the fragment that can be used, and reports the rest.
function readFragment() {
  const findVariable = (name) => variables.findIndex((variable) => variable.name === name);
  const newEvidence = new Map(), typed = new Map(), unknown = [];
  let newTarget = null;
  for (const [name, state] of new URLSearchParams(location.hash.slice(1))) {
    const variable = findVariable(name || state), { states, likelihoods } = variables[variable] ?? {};
    if (variable < 0) unknown.push([name, state].filter(Boolean).join(" = "));
    else if (!name) newTarget = variable;
    else if (states.includes(state)) newEvidence.set(variable, states.indexOf(state));
    else if (likelihoods && !state) newEvidence.set(variable, SOFT);
    else if (findBin(variable, state) === null) unknown.push(`${name} = ${state}`);
    else {
      newEvidence.set(variable, findBin(variable, state));
      typed.set(variable, state);
    }
  }
  const lacking = unknown.filter(Boolean).join(", ");
  const problems = lacking ? [`The URL names variables or states that are not in this network: ${lacking}. They were left out.`] : [];
  while (!setEvidence(newEvidence, typed)) {
    const [variable] = findConflict(newEvidence).at(-1);
    problems.push(`${describeConflict(newEvidence, typed)} ${variables[variable].name} was left out.`);
    newEvidence.delete(variable);
    typed.delete(variable);
  }
  reportProblem(problems.join(" "));
  setTarget(newTarget, history.replaceState);
}

// Zoom and search

function zoomTo(level, x = view.clientWidth / 2, y = view.clientHeight / 2) {
  const before = zoom, [left, top] = [view.scrollLeft + x, view.scrollTop + y];
  zoom = Math.min(3, Math.max(0.02, level));
  board.style.transform = `scale(${zoom})`;
  byId("sheet").style.cssText = `width: ${zoom * board.offsetWidth}px; height: ${zoom * board.offsetHeight}px`;
  view.scrollTo((left * zoom) / before - x, (top * zoom) / before - y);
}

function zoomToFit() {
  const margin = 2 * parseFloat(getComputedStyle(view).padding) + 2;
  zoomTo(Math.min(1.3, (view.offsetWidth - margin) / board.offsetWidth, (view.offsetHeight - margin) / board.offsetHeight));
}

const isList = () => byId("as-list").getAttribute("aria-pressed") === "true";

function showAsList(asList) {
  byId("list-style").media = asList ? "all" : byId("list-style").dataset.media;
  byId("as-list").setAttribute("aria-pressed", asList);
}

// Centres a card or a state in the view. scrollIntoView would scroll a surrounding notebook too.
function reveal(element) {
  if (zoom < MIN_READABLE_ZOOM && !isList()) zoomTo(1);
  const [part, frame] = [element, view].map((each) => each.getBoundingClientRect());
  view.scrollBy((part.left + part.right - frame.left - frame.right) / 2, part.top - frame.top - Math.max(8, (frame.height - part.height) / 2));
}

// Shows the whole graph if it is then readable, and otherwise the part around the target or the hub.
function showGraph() {
  showAsList(false);
  zoomToFit();
  if (zoom < MIN_READABLE_ZOOM) reveal(cards.get(target) ?? cards.get(plan.hub) ?? board);
}

// On a phone, a graph that does not fit opens as a list. Later changes of size leave a list as it is.
function arrangeView() {
  if (view.offsetWidth === arrangedWidth || isList() || matchMedia("print").matches) return;
  const isOpeningOnPhone = !arrangedWidth && matchMedia("(max-width: 720px), (max-height: 480px)").matches;
  arrangedWidth = view.offsetWidth;
  zoomToFit();
  if (isOpeningOnPhone && zoom < MIN_READABLE_ZOOM) showAsList(true);
  else showGraph();
}

// Returns the buttons that match, best first: whole names, whole states, parts of names, parts of states, and then
// pairs such as "rain yes". A name that matches gives the button of its first state.
function findMatches(query) {
  const ranked = [[], [], [], [], []], words = query.split(/[\s=]+/);
  controls.forEach((buttons, variable) => {
    const name = variables[variable].name.toLowerCase();
    if (name.includes(query)) ranked[name === query ? 0 : 2].push(buttons[0]);
    for (const control of buttons) {
      const texts = [control.dataset.state, control.firstChild.textContent].map((text) => text.toLowerCase());
      const hasWords = words.some((word) => name.includes(word)) && words.some((word) => texts[0].split(" ").includes(word));
      if (texts.some((text) => text.includes(query))) ranked[texts.includes(query) ? 1 : 3].push(control);
      else if (hasWords && words.every((word) => `${name} ${texts[0]}`.includes(word))) ranked[4].push(control);
    }
  });
  return [...new Set(ranked.flat())];
}

// Counts the matches, and dims the other cards until one is visited.
function showMatches() {
  const count = matches.length, found = new Set(matches.map((control) => control.parentNode));
  cards.forEach((card) => card.classList.toggle("dim", count > 0 && matchIndex < 0 && !found.has(card)));
  byId("matches").hidden = !byId("search").value.trim();
  byId("match-count").textContent = matchIndex < 0 ? `${count || "No"} match${count > 1 ? "es" : ""}` : `${matchIndex + 1} of ${count}`;
  byId("next-match").hidden = !count;
  if (count) reveal(matches[Math.max(0, matchIndex)]);
}

function search() {
  const query = byId("search").value.trim().toLowerCase();
  [matches, matchIndex] = [query ? findMatches(query) : [], -1];
  showMatches();
}

function visitMatch(step) {
  if (!matches.length) return;
  matchIndex = (Math.max(matchIndex + step, -1) + matches.length) % matches.length;
  showMatches();
  matches[matchIndex].focus();
}

cards.forEach((card, variable) => {
  card.firstElementChild.onclick = () => setTarget(target === variable ? null : variable);
  card.onchange = (event) => readMeasurement(variable, event.target);
  for (const control of controls.get(variable)) {
    const code = Number(control.value);
    control.onclick = () => observe(variable, evidence.get(variable) === code ? null : code);
  }
});
byId("target").onchange = (event) => {
  setTarget(event.target.value ? Number(event.target.value) : null);
  if (cards.has(target)) reveal(cards.get(target));
};
byId("clear").onclick = () => setEvidence(new Map()) && setTarget(target);
// An observation's button vanishes when it is pressed, and the keyboard would lose its place.
byId("evidence").onclick = () => byId("evidence").focus({ preventScroll: true });
byId("close").onclick = () => reportProblem("");
byId("zoom-in").onclick = () => zoomTo(zoom * 1.25);
byId("zoom-out").onclick = () => zoomTo(zoom / 1.25);
byId("zoom-fit").onclick = zoomToFit;
byId("as-list").onclick = () => (isList() ? showGraph() : showAsList(true));
byId("search").oninput = search;
byId("next-match").onclick = () => visitMatch(1);
view.addEventListener("wheel", (event) => {
  if (!event.ctrlKey) return; // a trackpad pinch also sets ctrlKey
  event.preventDefault();
  const { left, top } = view.getBoundingClientRect();
  zoomTo(zoom * Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
}, { passive: false });
byId("sheet").onpointerdown = () => (dragDistance = 0);
byId("sheet").onpointermove = (event) => {
  if (event.pointerType !== "mouse" || event.buttons !== 1 || event.target.matches("input")) return;
  view.scrollBy(-event.movementX, -event.movementY);
  dragDistance += Math.hypot(event.movementX, event.movementY);
  // A drag that began on a state must not end as a click on it.
  if (dragDistance > MIN_DRAG_PIXELS) byId("sheet").setPointerCapture(event.pointerId);
};
document.onkeydown = (event) => {
  if (event.key === "Enter" && [byId("search"), matches[matchIndex]].includes(event.target)) {
    event.preventDefault();
    visitMatch(event.shiftKey ? -1 : 1);
  }
  if (event.key === "Escape") {
    reportProblem("");
    byId("search").value = "";
    search();
  }
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const press = (id) => () => byId(id).click();
  const keys = {
    "+": press("zoom-in"), "=": press("zoom-in"), "-": press("zoom-out"), 0: press("zoom-fit"), "/": () => byId("search").select(),
  };
  if (!(event.key in keys)) return;
  event.preventDefault();
  keys[event.key]();
};
window.onpopstate = readFragment;
new ResizeObserver(arrangeView).observe(view); // a notebook's frame gets its size late

setEvidence(new Map(variables.flatMap(({ given, likelihoods }, variable) => {
  if (likelihoods) return [[variable, SOFT]];
  return given === null ? [] : [[variable, given]];
})));
if (location.hash.length > 1) readFragment();
else setTarget(plan.target, history.replaceState);
arrangeView();
