// The controls of the interactive page: evidence, the target, the side panel, the URL, zoom and search.
// Names are inserted only as text, never as HTML. beliefs.js does the inference.

const MAX_RANKED = 5; // rows in a ranking; more would push the rest of the panel out of view
const MIN_READABLE_ZOOM = 0.3, MIN_TAPPABLE_ZOOM = 0.6, REVEAL_ZOOM = 0.85; // higher shows larger cards, but fewer
const NEGLIGIBLE = 1e-12; // a smaller difference is rounding error
const TIME_SLICE_MS = 25; // longer finishes the rankings sooner, but delays a click
const MIN_DRAG_PIXELS = 6; // lower mistakes a shaky click for a drag, and higher a short drag for a click
const byId = (id) => document.getElementById(id);
const [view, board] = [byId("view"), byId("board")];
const cards = variables.map((_, variable) => byId(`node-${variable}`));
const controls = cards.map((card) => [...card.querySelectorAll(".state")]);

let evidence = new Map(), target = null, current = null, zoom = 1, latestUpdate = 0, arrangedWidth = null, dragDistance = 0;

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
  const name = Object.assign(createElement("span", "label", label), { title: label });
  const fill = createElement("span", "fill");
  fill.style.width = `${100 * fraction}%`;
  return createElement(tag, "row", name, createElement("span", "bar", fill), createElement("span", "percent", number));
}

function describeObservation([variable, code]) {
  const { name, states } = variables[variable];
  return code === SOFT ? `soft evidence on ${name}` : `${name} = ${states[code]}`;
}

function getStatus(variable) {
  if (variables[variable].isForced) return "forced";
  if (!evidence.has(variable)) return "";
  if (evidence.get(variable) === SOFT) return "soft evidence";
  return plan.decisions.includes(variable) ? "chosen" : "observed";
}

function reportProblem(problem) {
  Object.assign(byId("problem"), { textContent: problem, hidden: !problem });
}

// Evidence and posteriors

// Shows the posteriors given new evidence. If it is impossible, reports that and returns false.
function setEvidence(newEvidence) {
  const next = infer(newEvidence);
  if (!next) {
    const open = plan.decisions.some((decision) => !newEvidence.has(decision)) ? " while decisions follow their best policy" : "";
    reportProblem(`Impossible${open}: ${[...newEvidence].map(describeObservation).join(", ")}. The beliefs shown are the last possible ones.`);
    return false;
  }
  reportProblem("");
  showPosteriors(next, current ?? next);
  [evidence, current] = [newEvidence, next];
  showEvidence();
  return true;
}

function toggleState(variable, code) {
  const newEvidence = new Map(evidence);
  if (newEvidence.get(variable) === code) newEvidence.delete(variable);
  else newEvidence.set(variable, code);
  if (setEvidence(newEvidence)) setTarget(target);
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
  next.expectations.forEach((value, index) => (byId(`node-${firstUtilitySlot + index}`).lastChild.textContent = formatUtility(value)));
  if (plan.utilities.length) {
    byId("utility").textContent = formatUtility(sum(next.expectations));
    byId("utility").dataset.utility = sum(next.expectations);
  }
}

function showEvidence() {
  cards.forEach((card, variable) => {
    if (card.dataset.mark !== getStatus(variable)) card.dataset.mark = getStatus(variable);
    for (const control of controls[variable]) {
      control.setAttribute("aria-pressed", evidence.get(variable) === Number(control.value));
    }
  });
  byId("findings").replaceChildren(...[...evidence].map((observation) =>
    Object.assign(createElement("button", "", describeObservation(observation)),
      { title: "Clear", onclick: () => toggleState(...observation) })));
  byId("clear").hidden = !evidence.size;
  byId("hint").hidden = evidence.size > 0;
}

// The target

function setTarget(variable) {
  target = variable;
  byId("target").value = target ?? "";
  cards.forEach((card, index) => {
    card.classList.toggle("target", index === target);
    card.firstElementChild.setAttribute("aria-pressed", index === target);
  });
  for (const edge of board.querySelectorAll(".edge")) {
    edge.classList.toggle("near", [edge.dataset.tail, edge.dataset.head].includes(String(target)));
  }
  byId("answer").replaceChildren(...(controls[target] ?? []).map(({ dataset, lastChild }) =>
    createRow("div", dataset.state, dataset.probability, lastChild.textContent)));
  writeFragment();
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
      for (const id of ["options", "weightiest", "next-test"]) showRows(id, []);
      await new Promise((resume) => setTimeout(resume));
      if (update !== latestUpdate) return;
      deadline = performance.now() + TIME_SLICE_MS;
    }
    job();
  }
  const tests = variables.map(({ name }, variable) => ({ label: name, value: bits[variable] }))
    .filter((_, variable) => variable !== target && !plan.decisions.includes(variable));
  showRows("options", createComparison(options, formatUtility));
  showRanking("weightiest", impacts, formatPercent);
  showRanking("next-test", tests, (value) => `${value < 0.001 ? value.toExponential(0) : value.toFixed(3)} bit`);
}

// The URL fragment stores the evidence and the target, as in #Rain=yes&=Late. No real name or state is empty, so an
// empty name marks the target, and an empty state marks soft evidence.

function writeFragment() {
  const pairs = [...evidence].map(([variable, code]) => [variables[variable].name, variables[variable].states[code] ?? ""]);
  try {
    history.replaceState(null, "", `#${new URLSearchParams([...pairs, ["", variables[target]?.name ?? ""]])}`);
  } catch {
    // A notebook's frame and a mail program's preview have no URL to change.
  }
}

function readFragment() {
  const findVariable = (name) => variables.findIndex((variable) => variable.name === name);
  const newEvidence = new Map(), unknown = [];
  let newTarget = null;
  for (const [name, state] of new URLSearchParams(location.hash.slice(1))) {
    const variable = findVariable(name), { states = [], likelihoods } = variables[variable] ?? {};
    if (!name) newTarget = findVariable(state) < 0 ? null : findVariable(state);
    else if (states.includes(state)) newEvidence.set(variable, states.indexOf(state));
    else if (likelihoods && !state) newEvidence.set(variable, SOFT);
    else unknown.push(`${name} = ${state}`);
  }
  if (unknown.length) reportProblem(`The address has findings that this network lacks: ${unknown.join(", ")}.`);
  else setEvidence(newEvidence);
  setTarget(newTarget);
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

function showAsList(isList) {
  document.body.classList.toggle("list", isList);
  byId("as-list").setAttribute("aria-pressed", isList);
  if (!isList) zoomToFit();
}

// Centres a card in the view. scrollIntoView would scroll a surrounding notebook too.
function reveal(variable) {
  if (zoom < MIN_TAPPABLE_ZOOM) zoomTo(REVEAL_ZOOM);
  const [card, frame] = [cards[variable], view].map((part) => part.getBoundingClientRect());
  view.scrollBy((card.left + card.right - frame.left - frame.right) / 2, (card.top + card.bottom - frame.top - frame.bottom) / 2);
}

// If the whole graph is too small to use, opens it as a list on a phone, and elsewhere at the target or the hub.
function arrangeView() {
  if (view.offsetWidth === arrangedWidth) return;
  arrangedWidth = view.offsetWidth;
  showAsList(false);
  if (zoom < MIN_TAPPABLE_ZOOM && matchMedia("(max-width: 720px)").matches) showAsList(true);
  else if (zoom < MIN_READABLE_ZOOM) reveal(target ?? plan.hub);
}

// Dims the cards that do not match, and reveals the best match: a whole name, else part of a name, else a state.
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
  card.firstElementChild.onclick = () => setTarget(target === variable ? null : variable);
  for (const control of controls[variable]) control.onclick = () => toggleState(variable, Number(control.value));
});
byId("target").onchange = (event) => {
  setTarget(event.target.value ? Number(event.target.value) : null);
  if (target !== null) reveal(target);
};
byId("clear").onclick = () => setEvidence(new Map()) && setTarget(target);
byId("zoom-in").onclick = () => zoomTo(zoom * 1.25);
byId("zoom-out").onclick = () => zoomTo(zoom / 1.25);
byId("zoom-fit").onclick = zoomToFit;
byId("as-list").onclick = () => showAsList(!document.body.classList.contains("list"));
byId("search").oninput = search;
byId("search").onkeydown = (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  const match = search();
  if (match === null) return;
  event.target.value = "";
  search();
  reveal(match);
  controls[match][0].focus();
};
view.addEventListener("wheel", (event) => {
  if (!event.ctrlKey) return; // a trackpad pinch also sets ctrlKey
  event.preventDefault();
  const { left, top } = view.getBoundingClientRect();
  zoomTo(zoom * Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
}, { passive: false });
byId("sheet").onpointerdown = () => (dragDistance = 0);
byId("sheet").onpointermove = (event) => {
  if (event.pointerType !== "mouse" || event.buttons !== 1) return;
  view.scrollBy(-event.movementX, -event.movementY);
  dragDistance += Math.hypot(event.movementX, event.movementY);
  // A drag that began on a state must not end as a click on it.
  if (dragDistance > MIN_DRAG_PIXELS) byId("sheet").setPointerCapture(event.pointerId);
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
window.onhashchange = readFragment;
new ResizeObserver(arrangeView).observe(view); // a notebook's frame gets its size late

setEvidence(new Map(variables.flatMap(({ given, likelihoods }, variable) => {
  if (likelihoods) return [[variable, SOFT]];
  return given === null ? [] : [[variable, given]];
})));
if (location.hash.length > 1) readFragment();
else setTarget(plan.target);
arrangeView();
